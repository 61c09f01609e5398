// A join in which many leaves have changed is taken one item at a time. With P for the join of the
// items so far, whose change dP is known, and R for the next one,
//
//   d(PR)  =  dP R' + P' dR - dP dR
//
// Each step's change is netted, so rows that cancel are not joined any further. Its rows have every
// column that the query reads, and NULL in those of the items that are still to come.
//
// The terms of one step may hold rows that never were: a parent that comes with its first child is
// padded in two of them. So what may raise an error on a padded row has a last step to itself.
#include "analysis/form/safety.hpp"
#include "maintain/compile/in_subqueries.hpp"
#include "maintain/compile/join_chain.hpp"
#include "maintain/stages/terms.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

// The conditions that may raise an error on a padded row.
List* risky_conditions(const JoinChain& chain) {
  Relids padded = nullptr;
  for (const JoinChain::Item& item : chain.items) {
    if (item.is_left) padded = bms_union(padded, tables_in(item.tree));
  }
  List* risky = NIL;
  for (Node* condition : each<Node>(chain.where)) {
    if (bms_overlap(tables_of(condition), padded) && may_raise(condition))
      risky = lappend(risky, condition);
  }
  return risky;
}

}  // namespace

class WideJoin {
 public:
  explicit WideJoin(const Query* query)
      : query_(query),
        columns_(columns_read(query)),
        shape_(ExecTypeFromExprList(columns_)),
        image_(shape_, first_columns(shape_->natts), ColumnKey::By::image) {
    const JoinChain chain(copy(query));
    Relids joined = nullptr;
    while (steps_.size() < chain.items.size()) {
      const int item = next_item(chain, joined);
      const Bitmapset* before = joined;
      joined = bms_union(joined, tables_in(chain.items[item].tree));
      steps_.push_back({item, bms_difference(joined, before), before});
    }
    const bool pads = std::ranges::any_of(chain.items, &JoinChain::Item::is_left);
    if (pads && (risky_conditions(chain) != NIL || may_raise(query->targetList)))
      steps_.push_back({no_item, nullptr, joined});
  }

  bool guards_padded_rows() const { return steps_.back().item == no_item; }

  void change(Evaluation& evaluation, const Vector<ChangedLeaf>& changed, RowSink sink) const {
    evaluation.gave_up |= shape_->natts >= MaxHeapAttributeNumber;
    std::array<std::optional<Delta>, 2> deltas;
    std::array<MemoryContext, 2> contexts{create_context(CurrentMemoryContext, "livemv step"),
                                          create_context(CurrentMemoryContext, "livemv step")};
    for (size_t i = 0; i < steps_.size() && !evaluation.gave_up; ++i) {
      std::optional<Delta>& before = deltas[(i + 1) % 2];
      std::optional<Delta>& after = deltas[i % 2];
      after.reset();
      MemoryContextReset(contexts[i % 2]);
      const InContext scope(contexts[i % 2]);
      const auto collect = after.emplace(shape_, image_).sink();
      const RowSink into = is_last(steps_[i]) ? sink : RowSink(collect);
      const auto leaf = std::ranges::find_if(changed, [&](const ChangedLeaf& one) {
        return bms_is_member(one.rtindex, steps_[i].tables);
      });
      Delta* so_far = before && before->size() > 0 ? &*before : nullptr;
      if (so_far != nullptr) run_term(evaluation, steps_[i], so_far, nullptr, into);
      if (leaf != changed.end()) run_term(evaluation, steps_[i], nullptr, &*leaf, into);
      if (leaf != changed.end() && so_far != nullptr)
        run_term(evaluation, steps_[i], so_far, &*leaf, into);
      after->seal();
    }
    for (std::optional<Delta>& delta : deltas) delta.reset();
    for (MemoryContext context : contexts) MemoryContextDelete(context);
  }

 private:
  static constexpr int no_item = -1;
  struct Step {
    int item;  // of the query's JoinChain
    const Bitmapset* tables;
    const Bitmapset* before;
  };

  static Var* at_own_level(const Var* var) {
    Var* own = copy(var);
    own->varlevelsup = 0;
    return own;
  }

  // Without the keys of optional stages, which would keep two padded rows from cancelling.
  static List* columns_read(const Query* query) {
    List* columns = NIL;
    for_each_var(query,
                 [&](Var* var) { columns = list_append_unique(columns, at_own_level(var)); });
    const JoinChain chain(copy(query));
    for (const JoinChain::Item& item : chain.items) {
      const RangeTblEntry* entry = item.is_left ? chain.entry_of(item) : nullptr;
      if (entry == nullptr || entry->rtekind != RTE_NAMEDTUPLESTORE) continue;
      for_each_var(item.on, [&](Var* var) {
        if (bms_is_member(var->varno, tables_in(item.tree)))
          columns = list_delete(columns, at_own_level(var));
      });
    }
    return columns;
  }

  // It is one that a condition ties to those before it, if there is any.
  static int next_item(const JoinChain& chain, const Bitmapset* joined) {
    int first = -1;
    for (int i = 0; i < std::ssize(chain.items); ++i) {
      const JoinChain::Item& item = chain.items[i];
      Relids own = tables_in(item.tree);
      if (bms_overlap(own, joined) || !bms_is_subset(chain.needs(item), joined) ||
          (item.is_left && joined == nullptr)) {
        continue;
      }
      if (item.is_left || chain.needs(item) != nullptr) return i;
      for (const Node* condition : each<Node>(chain.where)) {
        bool ties = false;
        for_each_equated(condition, [&](const Var* column, const Node* other) {
          ties |= bms_overlap(tables_of(other), bms_is_member(column->varno, own) ? joined : own) &&
                  bms_is_subset(tables_of(condition), bms_union(own, joined)) &&
                  bms_overlap(tables_of(condition), joined);
        });
        if (ties) return i;
      }
      if (first < 0) first = i;
    }
    return first;
  }

  bool is_last(const Step& step) const { return &step == &steps_.back(); }

  // With `so_far` it reads that in the place of the items before, and with `leaf` that one's delta.
  Query* term(Evaluation& evaluation, const Step& step, const NamedDelta* so_far,
              const ChangedLeaf* leaf) const {
    JoinChain chain(evaluation.instantiate(query_, Moment::before));
    Query* query = chain.query;
    Relids joined = bms_union(step.before, step.tables);
    List* risky = risky_conditions(chain);
    const Vector<JoinChain::Item> all = std::exchange(chain.items, {});
    const int wide = so_far != nullptr ? chain.insert(0, so_far->entry()) : 0;
    for (const Step* other = so_far != nullptr ? &step : steps_.data(); other <= &step; ++other) {
      if (other->item != no_item) chain.items.push_back(all[other->item]);
    }

    List* conditions = step.item == no_item ? risky : NIL;
    for (Node* condition : each<Node>(list_difference_ptr(chain.where, risky))) {
      Relids read = tables_of(condition);
      const bool is_due = so_far == nullptr || bms_overlap(read, step.tables);
      if (is_due && bms_is_subset(read, joined)) conditions = lappend(conditions, condition);
    }
    chain.where = conditions;
    if (leaf != nullptr) {
      *rte_at(query, leaf->rtindex) =
          *rte_at(with_deltas(evaluation, query_, Moment::before, {leaf, 1}), leaf->rtindex);
      chain.make_inner(chain.items.size() - 1);
    }
    if (!is_last(step)) {
      query->targetList = NIL;
      for (const Var* column : each<Var>(columns_))
        add_output(query,
                   bms_is_member(column->varno, joined) ? as_node(column) : make_null_like(column));
    }
    if (so_far != nullptr) add_output(query, weight_of(query, wide));
    if (leaf != nullptr) add_output(query, weight_of(query, leaf->rtindex));
    chain.store([&](const Var* var) -> Node* {
      if (so_far == nullptr || !bms_is_member(var->varno, step.before)) return nullptr;
      int position = 0;
      while (!equal(list_nth(columns_, position), at_own_level(var))) ++position;
      return as_node(column_of(query, wide, static_cast<AttrNumber>(position + 1)));
    });
    return with_indexable_membership(query);
  }

  void run_term(Evaluation& evaluation, const Step& step, Delta* so_far, const ChangedLeaf* leaf,
                RowSink sink) const {
    PlanKey key{&step};
    Vector<NamedDelta> deltas;
    if (so_far != nullptr) deltas.push_back({"livemv join", so_far});
    if (leaf != nullptr) deltas.push_back(leaf->delta);
    key.variant[0] = so_far != nullptr ? 1 + size_class(so_far->size()) : 0;
    key.variant[1] = leaf != nullptr ? 1 + size_class(leaf->delta.rows->size()) : 0;
    const KeptPlan plan = evaluation.plan(key, [&] {
      return term(evaluation, step, so_far != nullptr ? deltas.data() : nullptr, leaf);
    });
    run_weighted(evaluation, plan, {deltas.data(), deltas.size()},
                 is_last(step) ? list_length(query_->targetList) : shape_->natts, sink);
  }

  const Query* query_;
  List* columns_;
  TupleDesc shape_;
  RowKey image_;
  Vector<Step> steps_;
};

static const WideJoin& wide_join_of(Prepared& prepared, const Query* query) {
  if (!prepared.wide_joins.contains(query)) {
    const InContext scope(prepared.context);
    prepared.wide_joins.emplace(query, create<WideJoin>(query));
  }
  return *prepared.wide_joins.at(query);
}

bool may_fail_on_padded_rows(Evaluation& evaluation, const Query* query) {
  return wide_join_of(evaluation.prepared(), query).guards_padded_rows();
}

void wide_join_change(Evaluation& evaluation, const Query* query,
                      const Vector<ChangedLeaf>& changed, RowSink sink) {
  wide_join_of(evaluation.prepared(), query).change(evaluation, changed, sink);
}

}  // namespace livemv
