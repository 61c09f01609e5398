// The first rows of each partition. Only those are stored, so a change is compared with the last
// of them, the cutoff:
//
//   SELECT ... ORDER BY score DESC LIMIT 3      stored: 90, 80, 70
//
//   +60    nothing: it comes after the cutoff
//   +85    90, 85, 80
//   -90    80, 70 and one more, which the input's index gives
//
// Where few rows are kept, they are all read. Where many are, they have an index, the last one
// holds their number in an extra column, and only as many are read from the end as there are
// changes.
#include "analysis/form/expression.hpp"
#include "maintain/compile/compiler.hpp"
#include "maintain/stages/slices.hpp"
#include "maintain/storage/ordered_scan.hpp"
#include "maintain/storage/row_order.hpp"
#include "pg/expressions.hpp"

namespace livemv {
namespace {

// Follows the rows of one partition in their order, and says which are kept.
struct Cut {
  bool takes(bool is_peer) {
    const int64 number = how.ranking == FirstRows::dense_rank ? groups : rows;
    const bool is_tie = is_peer && how.ranking != FirstRows::row_number;
    if (!is_tie && number >= how.count) return false;
    ++rows;
    groups += is_peer ? 0 : 1;
    return true;
  }
  bool is_full() const {
    return (how.ranking == FirstRows::dense_rank ? groups : rows) >= how.count;
  }

  const FirstRows& how;
  int64 rows = 0;
  int64 groups = 0;
};

bool keeps_count(const FirstRows& how) {
  return how.count > few_first_rows && how.ranking != FirstRows::dense_rank &&
         !how.ordering.order.empty();
}

// What the runs of one stage share.
struct FirstRowsRules {
  FirstRowsRules(const FirstRows& spec, TupleDesc input)
      : how(spec),
        columns(input),
        order(input, all_keys(how.ordering)),
        partition(input, columns_of(how.ordering.partition), ColumnKey::By::equality) {}

  size_t key_count() const { return how.ordering.partition.size(); }

  const FirstRows& how;
  TupleDesc columns;  // of the input
  RowOrder order;
  RowKey partition;
};

// Takes a partition's rows in their order, and adds those that are kept to the stage's delta.
class Keeper {
 public:
  Keeper(const StageRun& run, const FirstRowsRules& rules)
      : run_(run), rules_(rules), last_(rules.columns, rules.columns->natts) {}

  void start(int64 earlier_rows) { cut_.emplace(Cut{rules_.how, earlier_rows}); }

  bool offer(Row row) {
    if (!cut_->takes(last_ && rules_.order.same(*last_, row))) return false;
    if (last_) emit(*last_, std::nullopt, 1);
    last_.hold(row);
    return true;
  }

  bool has_left_partition(Row row) const {
    return !last_ || !rules_.order.same(*last_, row, rules_.key_count());
  }

  void finish() {
    if (last_) emit(*last_, cut_->rows, 1);
    last_.clear();
  }

  void emit(Row row, std::optional<int64> count, int64 weight) const {
    const int width = rules_.columns->natts;
    const RowBuffer stored(width + 1);
    stored.fill(row, width);
    stored.set(width, Int64GetDatum(count.value_or(0)), !count);
    run_.delta.add(stored, weight);
  }

 private:
  const StageRun& run_;
  const FirstRowsRules& rules_;
  std::optional<Cut> cut_;
  HeldRow last_;
};

// The queries that give a partition's first rows: all, or those from a value of the first sort key.
struct Refills {
  SliceQuery all;
  std::optional<SliceQuery> rest;
};

// One partition's turn.
class PartitionTurn {
 public:
  PartitionTurn(const StageRun& run, const FirstRowsRules& rules, const Refills& refills, Row first)
      : run_(run),
        rules_(rules),
        refills_(refills),
        place_(copy_row(rules.columns, first, width_, context_)),
        keeper_(run, rules) {}

  // Takes the partition's changes off the front of `sorted`. Returns whether it read the input.
  bool run(SortedRows& sorted) {
    read_stored(0);
    for (; sorted.has_row() && rules_.order.same(place_, sorted.row(), rules_.key_count());
         sorted.advance()) {
      if (!fits() || (was_full_ && rules_.order.compare(sorted.row(), cutoff_) > 0)) continue;
      changes_.push_back(
          {copy_row(rules_.columns, sorted.row(), width_, context_), sorted.weight()});
      (sorted.weight() > 0 ? additions_ : removals_) += std::abs(sorted.weight());
    }
    if (fits() && changes_.empty()) return false;
    // One of the rows that are read must stay, to hold the count. Ties may all be cut at once.
    if (fits() && scan_)
      read_stored(additions_ + removals_ + std::max<int64>(count_ - rules_.how.count, 0));
    if (!fits()) return refill_all(), true;
    merge();
    if (!was_full_ || is_full()) return keep(), false;
    if (!refill_rest()) refill_all();
    return true;
  }

 private:
  struct Entry {
    Row row;
    int64 copies;
    bool is_stored = false;
  };

  // Whether the turn can go on in memory. Each removal is looked for among all of the entries.
  bool fits() {
    return fits_ = fits_ && MemoryContextMemAllocated(context_, false) < work_mem_bytes() &&
                   static_cast<double>(removals_) * static_cast<double>(entries_.size()) < 1e7;
  }

  void scan_partition(RowSink sink) const {
    const bool is_all = run_.stage.key.empty() && !run_.stage.key_is_unique;
    is_all ? run_.stored.scan(sink) : run_.stored.scan_slice(place_, sink);
  }

  void add_stored(Row row) {
    if (fits())
      entries_.push_back(
          {copy_row(run_.stage.columns, row, run_.stage.columns->natts, context_), 1, true});
  }

  void sort(Vector<Entry>& entries) const {
    std::ranges::sort(entries, [&](const Entry& left, const Entry& right) {
      const int order = rules_.order.compare(left.row, right.row);
      return order != 0 ? order < 0 : left.is_stored && !right.is_stored;
    });
  }

  // Reads more than `least` rows from the end. Where rows may be cut or refilled, it goes on to the
  // first that has the same value in the first sort key.
  void read_stored(int64 least) {
    if (!keeps_count(rules_.how)) {
      scan_partition([&](Row row, int64 /*weight*/) { add_stored(row); });
      sort(entries_);
      was_full_ = is_full();
      if (was_full_) cutoff_ = entries_.back().row;
      return;
    }
    if (!scan_)
      scan_.emplace(run_.stored, *run_.stage.kind->traits.ordered_by, rules_.partition, place_,
                    OrderedScan::From::end);
    const bool may_cut = least > 0 && count_ + additions_ >= rules_.how.count;
    while (fits() && (std::ssize(entries_) <= least || may_cut)) {
      const std::optional<Row> row = scan_->next();
      if (!row || (std::ssize(entries_) > least &&
                   !rules_.order.same(*row, entries_.back().row, rules_.key_count() + 1))) {
        break;
      }
      add_stored(*row);
    }
    if (entries_.empty()) return;
    cutoff_ = entries_.front().row;
    count_ = DatumGetInt64(cutoff_.values[width_]);
    was_full_ = count_ >= rules_.how.count;
    earlier_ = count_ - std::ssize(entries_);
  }

  // A change that comes before the rows that were read needs no comparing. A removal that ties with
  // the cutoff may be of a row that is not stored.
  void merge() {
    const bool has_all = earlier_ == 0;
    const size_t stored = entries_.size();
    if (!has_all) first_read_ = entries_.back().row;
    for (Entry change : changes_) {
      CHECK_FOR_INTERRUPTS();
      for (size_t i = 0; i < stored && change.copies < 0; ++i) {
        if (entries_[i].copies == 0 ||
            !same_images(rules_.columns, 0, width_, entries_[i].row, change.row))
          continue;
        entries_[i].copies = 0;
        ++change.copies;
      }
      const int order =
          has_all ? 0 : rules_.order.compare(change.row, first_read_, rules_.key_count() + 1);
      const bool may_cut = count_ + additions_ >= rules_.how.count;
      const bool is_earlier =
          may_cut ? order < 0
                  : !has_all &&
                        (change.copies < 0 || rules_.order.compare(change.row, first_read_) < 0);
      if (is_earlier) {
        earlier_changes_.push_back(change);
        earlier_ += change.copies;
      } else if (change.copies > 0) {
        entries_.push_back(change);
      }
    }
    sort(entries_);
  }

  bool is_full() const {
    Cut cut{rules_.how, earlier_};
    const Entry* previous = nullptr;
    for (const Entry& entry : entries_) {
      for (int64 i = 0; i < entry.copies && !cut.is_full(); ++i, previous = &entry)
        cut.takes(previous != nullptr && rules_.order.same(previous->row, entry.row));
    }
    return cut.is_full();
  }

  // Takes away the rows that were read, and applies the changes before them.
  void start_keeping() {
    for (const Entry& entry : entries_) {
      if (entry.is_stored) run_.delta.add(entry.row, -1);
    }
    for (const Entry& change : earlier_changes_)
      keeper_.emit(change.row, std::nullopt, change.copies);
    keeper_.start(earlier_);
  }

  void keep() {
    start_keeping();
    Scratch scratch(few_rows);
    bool more = true;
    for (const Entry& entry : entries_) {
      for (int64 i = 0; more && i < entry.copies; ++i)
        scratch.run([&] { more = keeper_.offer(entry.row); });
    }
    keeper_.finish();
  }

  void read_input(const SliceQuery& query, FunctionRef<bool(Row)> visit,
                  ParamExternData first) const {
    const RowBuffer key(static_cast<int>(rules_.key_count()));
    for (int i = 0; i < std::ssize(run_.stage.key); ++i) key.set(i, place_, run_.stage.key[i]);
    query.run(run_, key, visit, first);
  }

  // Fails if the rows run out, since those that are NULL in the first sort key may be missing.
  bool refill_rest() {
    if (earlier_ == 0 || first_read_.values == nullptr) return false;
    const int column = rules_.how.ordering.order.front().column;
    if (first_read_.nulls[column]) return false;
    Cut cut{rules_.how, earlier_};
    Vector<Row> found;
    read_input(*refills_.rest,
               [&](Row row) {
                 if (!cut.takes(!found.empty() && rules_.order.same(found.back(), row)))
                   return false;
                 found.push_back(copy_row(rules_.columns, row, width_, context_));
                 return fits();
               },
               {first_read_.values[column], false, PARAM_FLAG_CONST,
                TupleDescAttr(rules_.columns, column)->atttypid});
    if (!cut.is_full() || !fits()) return false;
    for (Entry& entry : entries_) entry.copies = 0;
    for (const Row row : found) entries_.push_back({row, 1});
    return keep(), true;
  }

  void refill_all() {
    scan_.reset();
    scan_partition(run_.delta.sink());
    keeper_.start(0);
    read_input(refills_.all, [&](Row row) { return keeper_.offer(row); },
               {0, true, PARAM_FLAG_CONST, INT8OID});
    keeper_.finish();
  }

  const StageRun& run_;
  const FirstRowsRules& rules_;
  const Refills& refills_;
  const int width_ = rules_.columns->natts;
  MemoryContext context_ = CurrentMemoryContext;
  Row place_;
  Keeper keeper_;
  std::optional<OrderedScan> scan_;

  Vector<Entry> entries_;  // the stored rows that were read, and then the additions among them
  bool fits_ = true;
  bool was_full_ = false;
  Row cutoff_{};
  Vector<Entry> changes_;
  int64 additions_ = 0;
  int64 removals_ = 0;

  // These are for a stage that keeps count.
  int64 count_ = 0;
  Row first_read_{};
  int64 earlier_ = 0;  // the rows before that one
  Vector<Entry> earlier_changes_;
};

// With `from`, only the rows that do not come before $1 in the first sort key.
Query* first_rows_query(const Program& program, const FirstRows& how, bool from = false) {
  Query* query = select_all(program.leaf_for(how.input));
  query->sortClause = sort_clauses(query, how.ordering.order);
  if (from) {
    const OrderKey& key = how.ordering.order.front();
    const Var* column = column_of(query, 1, static_cast<AttrNumber>(key.column + 1));
    const bool falls = is_descending(program.stage(how.input).columns, key);
    add_condition(
        query,
        make_comparison(column, falls ? BTLessEqualStrategyNumber : BTGreaterEqualStrategyNumber,
                        parameter_like(column, 1)));
  }
  // The planner takes a LIMIT that it cannot know for a small share of the rows. It is NULL.
  query->limitCount = make_bigint(how.count);
  if (how.ranking == FirstRows::dense_rank)
    query->limitCount = parameter_like(query->limitCount, 1);
  if (how.ranking == FirstRows::rank && query->sortClause != NIL)
    query->limitOption = LIMIT_OPTION_WITH_TIES;
  if (how.ranking == FirstRows::rank && query->sortClause == NIL) query->limitCount = nullptr;
  return query;
}

StageTraits first_rows_traits(const FirstRows& how, int width) {
  StageTraits traits{.id = KindId::first_rows,
                     .equals_queries = false,
                     .runs_slices = !how.ordering.partition.empty(),
                     .rows_per_key = how.count,
                     .key_is_exact = how.count == 1 && how.ranking == FirstRows::row_number,
                     .cost_per_change = 1};
  traits.layout = {columns_of(how.ordering.partition), columns_of(how.ordering.order)};
  if (keeps_count(how)) {
    traits.ordered_by = how.ordering;
    traits.ordered_by->order.push_back(by_int8(width));
  }
  return traits;
}

class FirstRowsStage final : public StageKind {
 public:
  FirstRowsStage(const Program& program, const FirstRows& how, const Query* refill)
      : StageKind(first_rows_traits(how, program.stage(how.input).columns->natts)),
        how_(how),
        refill_(refill),
        refills_{{program, refill, columns_of(how.ordering.partition)}} {
    if (keeps_count(how))
      refills_.rest.emplace(program, first_rows_query(program, how, true),
                            columns_of(how.ordering.partition));
  }

  void change(const StageRun& run) override {
    const FirstRowsRules& rules = this->rules(run);
    SortedRows sorted(rules.columns, rules.columns->natts, rules.order);
    run.evaluation.delta(how_.input).scan([&](Row row, int64 weight) { sorted.add(row, weight); });
    sorted.sort();
    Scratch scratch;
    SliceBudget budget(run);
    for (uint64 refills = 0; sorted.has_row() && budget.admits(refills_.all, refills);)
      scratch.run([&] {
        refills += PartitionTurn(run, rules, refills_, sorted.row()).run(sorted) ? 1 : 0;
      });
  }

  // The stage's query gives the input in order.
  void recompute(const StageRun& run) override {
    Keeper keeper(run, rules(run));
    run.evaluation.run_whole(run.id, [&](Row row, int64 /*weight*/) {
      if (keeper.has_left_partition(row)) {
        keeper.finish();
        keeper.start(0);
      }
      keeper.offer(row);
    });
    keeper.finish();
  }

  DeltaFilter filter_for_queries(const Stage& stage, const DeltaFilter& wanted) const override {
    return wanted.on_key(stage);
  }

  Explanation explain(const Program&, const Stage&, InputId) const override {
    return {Explanation::ordered,
            "a change is compared with the first rows, whose place is refilled if one leaves",
            nullptr,
            {refill_},
            keeps_count(how_) ? 2 : static_cast<double>(how_.count)};
  }

 private:
  const FirstRowsRules& rules(const StageRun& run) {
    const InContext scope(run.evaluation.prepared().context);
    return rules_ ? *rules_
                  : rules_.emplace(how_, run.evaluation.program().stage(how_.input).columns);
  }

  FirstRows how_;
  const Query* refill_;
  Refills refills_;
  std::optional<FirstRowsRules> rules_;
};

}  // namespace

Stage first_rows_stage(const Program& program, const FirstRows& how) {
  TupleDesc input = program.stage(how.input).columns;
  Query* refill = first_rows_query(program, how);
  Query* all = copy(refill);
  if (!how.ordering.partition.empty() || how.ranking == FirstRows::dense_rank) {
    all->sortClause = sort_clauses(all, all_keys(how.ordering));
    all->limitCount = nullptr;
    all->limitOption = LIMIT_OPTION_COUNT;
  }
  auto* kind = create<FirstRowsStage>(program, how, refill);
  return {kind,
          {all},
          keeps_count(how) ? with_columns(input, {INT8OID}) : input,
          columns_of(how.ordering.partition),
          kind->traits.key_is_exact};
}

}  // namespace livemv
