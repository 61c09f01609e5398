// A join looks each side up by the columns that it compares, and a slice or a lost extreme looks
// rows up by its key. For SELECT o.shop, max(i.price) FROM orders o JOIN items i ON i.ord = o.id
// GROUP BY o.shop, those are orders (id), items (ord) and orders (shop).
#include "maintain/compile/lookups.hpp"

#include "analysis/form/join_tree.hpp"
#include "analysis/proof/monotone.hpp"
#include "analysis/time/clock_tests.hpp"
#include "maintain/storage/row_key.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

class LookupFinder {
 public:
  explicit LookupFinder(const Program& program) : program_(program) {}

  Vector<IndexLookup> run() {
    for (const Stage& stage : program_.stages) {
      const StageTraits& traits = stage.kind->traits;
      if (traits.runs_slices) add_outputs(stage.queries.front(), stage.key);
      for (const Query* query : traits.joins) add_joins(query);
      for (const Query* query : traits.joins) add_crossings(query);
    }
    return std::move(lookups_);
  }

 private:
  void add(InputId input, const Columns& columns) {
    check_stack_depth();
    if (columns.empty()) return;
    if (program_.is_source(input) || program_.is_stored(input)) {
      const IndexLookup lookup{input, columns};
      if (std::count(lookups_.begin(), lookups_.end(), lookup) == 0) lookups_.push_back(lookup);
      return;
    }
    for (const Query* branch : program_.stage(input).queries) add_outputs(branch, columns);
  }

  // Variables are grouped by their leaf and by `partner`.
  using Groups = Map<std::pair<int, int>, Columns>;

  void note(Groups& groups, const Query* query, const Var* var, int partner) const {
    if (const std::optional<InputId> input = program_.input_of(rte_at(query, var->varno))) {
      Columns& columns = groups[{var->varno, partner}];
      const int column = program_.column_at(*input, var->varattno);
      if (std::count(columns.begin(), columns.end(), column) == 0) columns.push_back(column);
    }
  }

  void add_groups(const Query* query, const Groups& groups) {
    for (const auto& [leaves, columns] : groups) {
      add(*program_.input_of(rte_at(query, leaves.first)), columns);
    }
  }

  void add_outputs(const Query* query, const Columns& outputs) {
    Groups groups;
    Vector<const Var*> ranged;  // an index has these last
    for (const int output : outputs) {
      const Node* expr = as_node(nth<TargetEntry>(query->targetList, output)->expr);
      const Var* var = ranged_column(expr);
      if (var == nullptr) continue;
      var == as<Var>(unlabelled(expr)) ? note(groups, query, var, 0) : ranged.push_back(var);
    }
    for (const Var* var : ranged) note(groups, query, var, 0);
    // An index on the first leaf is enough, because the joins lead from there to the others.
    while (groups.size() > 1) groups.erase(groups.end() - 1);
    add_groups(query, groups);
  }

  void add_joins(const Query* query) {
    Groups groups;
    for (const Node* condition : each<Node>(conditions_of(query->jointree))) {
      for_each_equated(condition, [&](const Var* column, const Node* other) {
        Relids read = tables_of(other);
        if (read != nullptr && !bms_is_member(column->varno, read))
          note(groups, query, column, bms_next_member(read, -1));
      });
    }
    add_groups(query, groups);
  }

  void add_crossings(const Query* query) {
    const List* own_level = list_of(query->targetList, query->jointree);
    for (const Node* test : each<Node>(clock_tests(own_level).value_or(NIL))) {
      const std::optional<Crossing> crossing = crossing_of(test);
      const Var* column =
          crossing && !has_sublink(own_level) ? ranged_column(crossing->value) : nullptr;
      Groups groups;
      if (column != nullptr) note(groups, query, column, 0);
      add_groups(query, groups);
    }
  }

  const Program& program_;
  Vector<IndexLookup> lookups_;
};

}  // namespace

Vector<IndexLookup> lookups_of(const Program& program) { return LookupFinder(program).run(); }

}  // namespace livemv
