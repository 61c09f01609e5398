// The keyed stage: probes give the affected keys, and each one's slice is recomputed and compared
// with the stored slice.
//
//   SELECT c.id, o.total FROM customers c LEFT JOIN orders o ON o.customer = c.id     key: c.id
//
// Customer 7 places a first order. The probe of `orders` gives the key 7, whose stored slice is
// (7, NULL) and whose query now gives (7, 50). The delta is -(7, NULL) +(7, 50).
#include "maintain/stages/slices.hpp"
#include "maintain/stages/stages.hpp"

namespace livemv {
namespace {

struct KeyCache {
  TupleDesc columns;
  RowKey key;
};

const KeyCache& key_cache(Prepared& prepared, InputId id) {
  void*& cache = prepared.stage_caches[id];
  if (cache != nullptr) return *static_cast<KeyCache*>(cache);
  const InContext scope(prepared.context);
  const Stage& stage = prepared.program.stage(id);
  TupleDesc columns = CreateTemplateTupleDesc(static_cast<int>(stage.key.size()));
  for (int attno = 1; attno <= columns->natts; ++attno) {
    TupleDescCopyEntry(columns, attno, stage.columns,
                       static_cast<AttrNumber>(stage.key[attno - 1] + 1));
  }
  auto* made = create<KeyCache>(
      columns, RowKey(columns, first_columns(columns->natts), ColumnKey::By::equality));
  cache = made;
  return *made;
}

// ORDER BY's verdict on two rows.
class Order {
 public:
  Order(const Keyed& how) {
    for (SortGroupClause* clause : each<SortGroupClause>(how.cutoff->order)) {
      const TargetEntry* output = get_sortgroupclause_tle(clause, how.query->targetList);
      SortSupport support = create_array<SortSupportData>(1);
      support->ssup_cxt = CurrentMemoryContext;
      support->ssup_collation = exprCollation(as_node(output->expr));
      support->ssup_nulls_first = clause->nulls_first;
      support->ssup_attno = output->resno;
      PrepareSortSupportFromOrderingOp(clause->sortop, support);
      keys_.push_back(support);
    }
  }

  bool is_after(Row row, Row other) const {
    for (SortSupport key : keys_) {
      const int i = key->ssup_attno - 1;
      const int order =
          ApplySortComparator(row.values[i], row.nulls[i], other.values[i], other.nulls[i], key);
      if (order != 0) return order > 0;
    }
    return false;
  }

 private:
  Vector<SortSupport> keys_;
};

// Under a LIMIT that is full, rows that sort after the last one kept neither enter nor leave.
bool misses_cutoff(const Stage& stage, const Keyed& how, StoredRows& stored, Delta& changes) {
  const Order order(how);
  MemoryContext context = create_context(CurrentMemoryContext, "livemv cutoff");
  std::optional<Row> last;
  int64 kept = 0;
  stored.scan([&](Row row, int64 /*weight*/) {
    ++kept;
    if (last && !order.is_after(row, *last)) return;
    MemoryContextReset(context);
    last = copy_row(stage.columns, row, stage.columns->natts, context);
  });
  const Const* count = as<Const>(eval_const_expressions(nullptr, how.cutoff->count));
  bool misses =
      last && count != nullptr && !count->constisnull && kept >= DatumGetInt64(count->constvalue);
  changes.scan([&](Row row, int64 /*weight*/) { misses = misses && order.is_after(row, *last); });
  MemoryContextDelete(context);
  return misses;
}

bool needs_recomputing(Evaluation& evaluation, const Stage& stage, StoredRows& stored) {
  const auto& how = std::get<Keyed>(stage.how);
  for (const InputId input : stage.inputs) {
    if (evaluation.change_count(input) == 0) continue;
    Delta& changes = evaluation.delta(input);
    if (changes.size() > 0 && !(how.cutoff && misses_cutoff(stage, how, stored, changes)))
      return true;
  }
  return evaluation.gave_up;
}

// Whether a key was spelled in two ways by the rows that came and by the slice that they joined.
struct Spellings {
  void compare(const KeyCache& cache, Row left, Row right) {
    for (int i = 0; i < cache.columns->natts && !differing; ++i) {
      if (cache.key.column(i).can_collide() && !same_image(cache.columns, i, left, right))
        differing = i;
    }
  }

  std::optional<int> differing;
  bool lost_a_row = false;
};

void recompute_slices(Evaluation& evaluation, InputId id, StoredRows& stored, Delta& delta) {
  const Stage& stage = evaluation.program().stage(id);
  const auto& how = std::get<Keyed>(stage.how);
  const KeyCache& cache = key_cache(evaluation.prepared(), id);
  Slices slices(evaluation, id, how.query, stage.key);

  Grouper keys(cache.columns, cache.key);
  const auto absorb = [&](Grouper::Group& group, Row row, int64 weight) {
    if (!how.merges_equal_keys) return;
    const InContext scope(keys.context());
    if (group.state == nullptr) group.state = create<Spellings>();
    auto* spellings = static_cast<Spellings*>(group.state);
    spellings->lost_a_row |= weight < 0;
    spellings->compare(cache, group.key, row);
  };
  for (const Probe& probe : how.probes) {
    linear_change(
        evaluation, probe.query, [&](Row key, int64 weight) { keys.add(key, weight, absorb); },
        probe.leaf);
    if (!slices.are_affordable(keys.size())) return;
  }

  uint64 count = 0;
  const RowBuffer keyed_row(stage.columns->natts);
  const RowBuffer stored_key(cache.columns->natts);
  keys.finish(absorb, [&](const Grouper::Group& group) {
    if (!slices.are_affordable(++count)) return;
    auto* spellings = static_cast<Spellings*>(group.state);
    for (int i = 0; i < cache.columns->natts; ++i) keyed_row.set(stage.key[i], group.key, i);
    stored.scan_slice(keyed_row, [&](Row row, int64 weight) {
      delta.add(row, weight);
      if (spellings == nullptr) return;
      for (int i = 0; i < cache.columns->natts; ++i) stored_key.set(i, row, stage.key[i]);
      spellings->compare(cache, group.key, stored_key);
    });
    slices.run(group.key, [&](Row row) { delta.add(row, 1); });
    if (spellings != nullptr && spellings->differing && !spellings->lost_a_row) {
      evaluation.note_collision(
          NameStr(TupleDescAttr(cache.columns, *spellings->differing)->attname));
    }
  });
}

}  // namespace

void keyed_change(Evaluation& evaluation, InputId id, StoredRows& stored, Delta& delta) {
  const Stage& stage = evaluation.program().stage(id);
  const auto& how = std::get<Keyed>(stage.how);
  const bool is_linear = std::all_of(stage.inputs.begin(), stage.inputs.end(), [&](InputId input) {
    return how.linear_in.contains(input) || evaluation.change_count(input) == 0;
  });
  if (is_linear) {
    linear_change(evaluation, how.query, [&](Row row, int64 weight) { delta.add(row, weight); });
  } else if (stage.key.empty()) {
    evaluation.gave_up = needs_recomputing(evaluation, stage, stored);
  } else {
    recompute_slices(evaluation, id, stored, delta);
  }
}

}  // namespace livemv
