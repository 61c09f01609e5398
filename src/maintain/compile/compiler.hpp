// Takes a definition apart, outermost operation first: CTEs, LIMIT, DISTINCT, a set operation,
// grouping, windows, FROM. Each step adds stages and leaves a simpler query over them, until what
// is left is linear. Queries are edited in place.
#pragma once

#include "maintain/stages/stages.hpp"
#include "pg/query.hpp"

namespace livemv {

enum class Ties;

class Compiler {
 public:
  explicit Compiler(const Definition& definition) : program_{&definition, {}} {}
  Program run();

  const Program& program() const { return program_; }
  // An entry that reads the query's rows from a stage.
  RangeTblEntry* leaf_for(Query* query) { return program_.leaf_for(stage_for(query)); }
  // A query with the same entries, junk included, for the first rows in its ORDER BY of each value
  // of some entries. Null if no stage can have that order.
  Query* first_rows_of(const Query* query, const Columns& partition, FirstRows::Ranking ranking,
                       int64 count);

 private:
  // blocks.cpp
  InputId stage_for(Query* query);  // whose columns are the query's outputs
  Query* lower(Query* query);       // to a linear query with the same outputs
  void lower_subqueries(Query* query);
  Query* lower_distinct(Query* query);
  Query* lower_from(Query* query);
  void stage_constant_items(Query* query);
  Query* split_off(Query* query);
  void push_from_down(Query* query, List* expressions);

  // ctes.cpp
  const char* lower_ctes(Query* query);  // returns why not, or null
  std::optional<InputId> lower_recursion(const CommonTableExpr* cte);

  // limits.cpp
  Query* lower_limit(Query* query);
  Query* lower_distinct_on(Query* query);
  Query* lower_by_numbers(Query* rows, List* order, int64 offset, int64 end);
  void cut_ranked_subquery(const Query* query, int rtindex);
  void keep_first_rows(Query* query, const WindowClause* window, FirstRows::Ranking ranking,
                       int64 count);

  // windows.cpp
  Query* lower_windows(Query* query);
  InputId join_partitions(InputId input, InputId all, const Columns& keys, const List* aggregates);

  // outer_joins.cpp
  void lower_joins(Query* query, Ties ties);
  void lower_left_join(Query* query, size_t position, Ties ties);
  InputId optional_stage(Query* rows, int key_count);

  // grouping.cpp
  void read_groups(Query* query);  // has it read stages in the place of its grouping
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
  // The same, with the sort references and the junk of a query whose entries the stage has.
  Query* select_like(InputId input, const Query* query) const;
  // A stage with the same rows, through which no condition reaches the rows that this one drops.
  InputId as_barrier(InputId stage);
  InputId stored_copy(InputId stage);
  const char* reason_for_floor() const;
  bool can_be_stored() const;
  void end_with(InputId top, int width);

  Program program_;
  Vector<std::pair<Query*, InputId>> compiled_;  // so that a CTE read twice is stored once
  Map<InputId, InputId> stored_;                 // the stored copies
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
// A target list, as it would be over `below` alone. It adds the outputs that this takes. The nodes
// in `kept` stay as they are.
List* read_through(Query* below, const List* target_list, const List* kept = NIL);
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
// Whether it aggregates with no GROUP BY.
bool is_single_aggregate(const Query* query);
// Whether it refers to a column or a CTE outside itself.
bool is_correlated(const Query* query);
// WITH cte SELECT * FROM cte. `reference` is any entry that reads it.
Query* select_cte(const CommonTableExpr* cte, const RangeTblEntry* reference);

// set_operations.cpp
// count > 0, for an int8.
Expr* is_positive(const Expr* count);
// Gives an arm's outputs the types of its set operation.
void convert_outputs(Query* arm, const SetOperationStmt* operation);

// input_order.cpp
// Why no step may take the block apart, or null.
const char* reason_to_keep_whole(const Query* query);
bool has_recursion(const void* tree);
// Whether a recursive term makes a row of every row, so that only its reader can stop it.
bool has_endless_recursion(const Query* query);
// Whether a user could see in the block's result in what order its rows came.
bool shows_input_order(const Query* query);
// If the block reads only a sorted subquery, gives that order to the aggregates that would show it.
void order_aggregates_as_subquery(Query* query);

// limits.cpp
// The value of a LIMIT or an OFFSET, if it is a constant.
std::optional<int64> constant_count(const Node* count);
// The columns of these keys are the query's entries.
Vector<OrderKey> order_keys(const Query* query, const List* clauses);

// windows.cpp
const WindowClause* window_of(const Query* query, const WindowFunc* call);
bool sort_alike(const WindowClause* one, const WindowClause* other);
bool covers_partition(const WindowClause* window);
// Whether the call is an aggregate of its whole partition, which a join to a group can give.
bool can_be_joined(const Query* query, const WindowFunc* call);
Aggref* as_aggregate(const WindowFunc* call);
// Adds an output that makes the call over this frame, and this ordering of the query's outputs.
void add_window_call(Query* query, const WindowFunc* call, const WindowClause* frame,
                     const Ordering& ordering);

}  // namespace livemv
