// Takes a definition apart, outermost operation first: LIMIT, DISTINCT, a set operation, grouping,
// windows, FROM. Each step adds stages and leaves a simpler query over them, until what is left is
// linear. Queries are edited in place.
#pragma once

#include "maintain/stages/stages.hpp"
#include "pg/query.hpp"

namespace livemv {

class Compiler {
 public:
  explicit Compiler(const Definition& definition) : program_{&definition, {}} {}
  Program run();

 private:
  // blocks.cpp
  InputId stage_for(Query* query);  // whose first columns are the query's outputs
  Query* lower(Query* query);       // to a linear query with the same outputs
  void lower_subqueries(Query* query);
  Query* lower_limit(Query* query);
  Query* lower_distinct(Query* query);
  Query* lower_windows(Query* query);
  Query* lower_from(Query* query);
  void stage_constant_items(Query* query);
  Query* split_off(Query* query);
  void push_from_down(Query* query, List* expressions);

  // grouping.cpp
  Query* lower_grouping(Query* query);
  InputId group_stage(Query* grouped, bool spelled_by_first = false);

  // distinct_aggregates.cpp
  std::optional<InputId> two_level_stage(const Query* grouped);

  // set_operations.cpp
  Query* lower_set_operation(Query* query);
  Query* lower_arm(const Query* query, Node* node, const SetOperationStmt* parent);
  Query* lower_member(Query* branch, uint64 key);
  void collect_branches(const Query* query, Node* node, const SetOperationStmt* parent,
                        Vector<Query*>& branches);
  Query* lower_counted(const Query* query, const SetOperationStmt* operation);

  // full_joins.cpp
  std::optional<InputId> split_full_join(Query* query);

  // compiler.cpp
  InputId add_stage(Stage stage);
  InputId add_linear(const Vector<Query*>& branches) {
    return add_stage(linear_stage(program_, branches));
  }
  Query* keyed(Query* query, List* key, bool key_is_unique, const char* reason);
  Query* floor(Query* query, const char* reason) { return keyed(query, NIL, false, reason); }
  Query* select_from(InputId input, int width) const;
  const char* reason_for_floor() const;
  bool can_be_stored() const;

  Program program_;
  Vector<std::pair<Query*, InputId>> compiled_;  // so that a CTE read twice is stored once
  uint64 member_ = 0;                            // for the stages that are added now
};

// Helpers of the steps.

// The columns of a stage that has this query's outputs.
TupleDesc output_columns(const Query* query);
// Outputs are kept in order, and the junk entries become outputs after them.
void expose_junk(Query* query);
// The position of an output that is this expression, added if need be. There must be no junk.
int find_or_add_output(Query* query, const void* expr);
// Makes `expr` an output of `below`, and returns the Var by which a query over that alone reads it
// from `depth` levels down.
Node* read_as_output(Query* below, const void* expr, int depth);
// GROUP BY the first `count` outputs.
void group_by_outputs(Query* query, int count);
// A query with this one's FROM and WHERE, and no outputs.
Query* rows_of(const Query* query);
// Makes a stage the query's only FROM item, and drops its WHERE.
void read_only(Query* query, RangeTblEntry* leaf);
// Also where a step has added an aggregate, and hasAggs is not set yet.
bool is_grouped(const Query* query);
// Whether each of its rows comes from one row of its FROM.
bool is_plain(const Query* query);
// count > 0, for an int8.
Expr* is_positive(const Expr* count);

}  // namespace livemv
