#include "maintain/storage/row_order.hpp"

#include "pg/nodes.hpp"

namespace livemv {
namespace {

const TypeCacheEntry* operators_of(TupleDesc columns, const OrderKey& key) {
  return lookup_type_cache(TupleDescAttr(columns, key.column)->atttypid,
                           TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
}

}  // namespace

Columns columns_of(const Vector<OrderKey>& keys) {
  Columns columns;
  for (const OrderKey& key : keys) columns.push_back(key.column);
  return columns;
}

bool is_descending(TupleDesc columns, const OrderKey& key) {
  return key.sort_operator == operators_of(columns, key)->gt_opr;
}

bool can_be_indexed(TupleDesc columns, const Ordering& ordering) {
  const auto is_default = [&](const OrderKey& key) {
    return OidIsValid(key.sort_operator) &&
           (key.sort_operator == operators_of(columns, key)->lt_opr || is_descending(columns, key));
  };
  return ordering.order.size() + 2 <= INDEX_MAX_KEYS &&
         std::ranges::all_of(all_keys(ordering), is_default);
}

OrderKey by_int8(int column) { return {column, Int8LessOperator, true}; }

Vector<OrderKey> all_keys(const Ordering& ordering) {
  Vector<OrderKey> keys = ordering.partition;
  keys.insert(keys.end(), ordering.order.begin(), ordering.order.end());
  return keys;
}

List* sort_clauses(Query* query, const Vector<OrderKey>& keys) {
  List* clauses = NIL;
  for (const OrderKey& key : keys) {
    SortGroupClause* clause = makeNode(SortGroupClause);
    clause->tleSortGroupRef =
        assignSortGroupRef(nth<TargetEntry>(query->targetList, key.column), query->targetList);
    bool is_reversed = false;
    clause->eqop = get_equality_op_for_ordering_op(key.sort_operator, &is_reversed);
    clause->sortop = key.sort_operator;
    clause->nulls_first = key.nulls_first;
#if PG_VERSION_NUM >= 180000
    clause->reverse_sort = is_reversed;
#endif
    clauses = lappend(clauses, clause);
  }
  return clauses;
}

RowOrder::RowOrder(TupleDesc columns, const Vector<OrderKey>& keys) : keys_(keys) {
  for (const OrderKey& key : keys) {
    SortSupport comparator = create_array<SortSupportData>(1);
    comparator->ssup_cxt = CurrentMemoryContext;
    comparator->ssup_collation = TupleDescAttr(columns, key.column)->attcollation;
    comparator->ssup_nulls_first = key.nulls_first;
    PrepareSortSupportFromOrderingOp(key.sort_operator, comparator);
    comparators_.push_back(comparator);
  }
}

int RowOrder::compare(Row left, Row right, size_t count) const {
  for (size_t i = 0; i < std::min(count, keys_.size()); ++i) {
    const int column = keys_[i].column;
    const int order =
        ApplySortComparator(left.values[column], left.nulls[column], right.values[column],
                            right.nulls[column], comparators_[i]);
    if (order != 0) return order;
  }
  return 0;
}

SortedRows::~SortedRows() {
  if (sort_ == nullptr) return;
  ExecDropSingleTupleTableSlot(out_);
  tuplesort_end(sort_);
}

void SortedRows::add(Row row, int64 weight) {
  if (sort_ != nullptr) return put(row, weight);
  if (few_.size() < few_rows) {
    const auto is_before = [&](const std::pair<Row, int64>& other) {
      const int order = order_.compare(other.first, row);
      return order != 0 ? order < 0 : other.second < weight;
    };
    few_.emplace(std::ranges::find_if(few_, is_before), copy_row(columns_, row, width_, context_),
                 weight);
    return;
  }

  const InContext scope(context_);
  TupleDesc shape = CreateTemplateTupleDesc(width_ + 1);
  for (int attno = 1; attno <= width_; ++attno) TupleDescCopyEntry(shape, attno, columns_, attno);
  describe_column(shape, width_, "weight", INT8OID);
  Vector<OrderKey> keys = order_.keys();
  keys.push_back(by_int8(width_));
  Vector<AttrNumber> attnos;
  Vector<Oid> operators;
  Vector<Oid> collations;
  Vector<bool> nulls_first;
  for (const OrderKey& key : keys) {
    attnos.push_back(static_cast<AttrNumber>(key.column + 1));
    operators.push_back(key.sort_operator);
    collations.push_back(TupleDescAttr(shape, key.column)->attcollation);
    nulls_first.push_back(key.nulls_first);
  }
  sort_ = tuplesort_begin_heap(shape, static_cast<int>(keys.size()), attnos.data(),
                               operators.data(), collations.data(), nulls_first.data(), work_mem,
                               nullptr, TUPLESORT_NONE);
  in_ = MakeSingleTupleTableSlot(shape, &TTSOpsVirtual);
  out_ = MakeSingleTupleTableSlot(shape, &TTSOpsMinimalTuple);
  for (const auto& [kept, its_weight] : few_) put(kept, its_weight);
  few_.clear();
  put(row, weight);
}

void SortedRows::put(Row row, int64 weight) {
  const RowBuffer weighted(width_ + 1);
  weighted.fill(row, width_);
  weighted.set(width_, Int64GetDatum(weight));
  store_row(in_, weighted);
  tuplesort_puttupleslot(sort_, in_);
  pfree(weighted.values);
}

void SortedRows::sort() {
  if (sort_ != nullptr) tuplesort_performsort(sort_);
  advance();
}

void SortedRows::advance() {
  CHECK_FOR_INTERRUPTS();
  row_.reset();
  if (!few_.empty()) {  // they are kept with the first one last
    row_ = few_.back().first;
    weight_ = few_.back().second;
    few_.pop_back();
  } else if (sort_ != nullptr && tuplesort_gettupleslot(sort_, true, false, out_, nullptr)) {
    row_ = row_of(out_);
    weight_ = DatumGetInt64(row_->values[width_]);
  }
}

}  // namespace livemv
