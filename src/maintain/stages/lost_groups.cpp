#include "maintain/stages/lost_groups.hpp"

#include "analysis/time/buckets.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

bool is_read_once(const Program& program, InputId input) {
  int reads = 0;
  const auto count = [&](RangeTblEntry*, InputId read) { reads += read == input ? 1 : 0; };
  for (const Stage& stage : program.stages) {
    for (const Query* query : stage.queries) program.for_each_leaf(query, count);
    program.for_each_leaf(stage.padding, count);
  }
  return reads == 1;
}

// The one column that an expression is a function of, or null.
const Var* only_column(const Node* expr) {
  const Var* first = nullptr;
  for (const Var* column : nodes_in<Var>(expr)) {
    if (first == nullptr) first = column;
    if (!equal(column, first) || column->varattno <= 0) return nullptr;
  }
  return has_sublink(expr) ? nullptr : first;
}

// Writes an output of `query` over the range's column, and returns that column; or null.
const Var* trace(const Program& program, const Query* query, const LostRange& range, Node*& expr,
                 Vector<int>& path) {
  for (const Var* column = nullptr; (column = only_column(expr)) != nullptr;) {
    const std::optional<InputId> input = program.input_of(rte_at(query, column->varno));
    if (!input || !is_read_once(program, *input)) break;
    if (program.is_source(*input)) {
      const bool is_key =
          program.source(*input).relid == range.table && column->varattno == range.attno;
      return is_key ? column : nullptr;
    }
    const Stage& stage = program.stage(*input);
    if (program.is_stored(*input) || stage.queries.size() != 1 || stage.padding != nullptr) break;
    path.push_back(column->varno);
    query = stage.queries.front();
    const Expr* meaning = nth<TargetEntry>(query->targetList, column->varattno - 1)->expr;
    expr = replace_nodes(
        expr, [&](Node* node, int) { return IsA(node, Var) ? copy(as_node(meaning)) : nullptr; });
  }
  return nullptr;
}

// The bounds as conditions on the key's value, which is the first column of a row. NIL if either
// one cuts a bucket.
List* bounds_on_key(const Node* key, const List* bounds) {
  Node* value = as_node(makeVar(1, 1, exprType(key), exprTypmod(key), exprCollation(key), 0));
  const Bucket bucket{key, value, pg_get_timezone_name(session_timezone)};
  const auto same = [](const Node* one, const Node* other) { return equal(one, other); };
  List* tests = NIL;
  for (const Node* bound : each<Node>(bounds)) {
    Node* test = IsA(key, Var)
                     ? replace_nodes(
                           bound, [&](Node* node, int) { return IsA(node, Var) ? value : nullptr; })
                     : over_bucket(bound, bucket, same);
    if (test == nullptr) return NIL;
    tests = lappend(tests, test);
  }
  return tests;
}

double estimated_rows(Relation table) {
  BlockNumber pages = 0;
  double rows = 0;
  double all_visible = 0;
  table_relation_estimate_size(table, nullptr, &pages, &rows, &all_visible);
  return rows;
}

}  // namespace

std::optional<LostGroups> LostGroups::of(const Program& program, InputId stage,
                                         const LostRange& range) {
  const Stage& grouped = program.stage(stage);
  if (!grouped.kind->traits.drops_lost_groups) return std::nullopt;
  const Query* query = grouped.queries.front();
  for (const int key : grouped.key) {
    LostGroups groups;
    Node* expr = as_node(nth<TargetEntry>(query->targetList, key)->expr);
    const Var* column = trace(program, query, range, expr, groups.path_);
    if (column == nullptr) continue;
    groups.bounds_ = range.bounds_on(column);
    List* tests = bounds_on_key(fold_expression(expr), groups.bounds_);
    if (tests == NIL) continue;
    TupleDesc shape = CreateTemplateTupleDesc(1);
    TupleDescCopyEntry(shape, 1, grouped.columns, static_cast<AttrNumber>(key + 1));
    groups.key_ = key;
    groups.test_ = ExecInitQual(as<List>(expression_planner(as_expr(tests))), nullptr);
    groups.context_ = CreateStandaloneExprContext();
    groups.context_->ecxt_scantuple = MakeSingleTupleTableSlot(shape, &TTSOpsVirtual);
    return groups;
  }
  return std::nullopt;
}

bool LostGroups::contains(Row row) const {
  store_row(context_->ecxt_scantuple, Row{row.values + key_, row.nulls + key_});
  return ExecQualAndReset(test_, context_);
}

void LostGroups::read(const StageRun& run, FunctionRef<void(Row)> visit) const {
  Query* query = run.evaluation.instantiate(run.stage.queries.front());
  Query* level = query;
  for (const int rtindex : path_) level = rte_at(level, rtindex)->subquery;
  add_condition(level, all_of(copy(bounds_)));
  run.evaluation.run({plan_query(query)}, nullptr, [&](Row row) { return visit(row), true; });
}

bool is_cheaper_unread(const LiveView& view, const LostRange& range, Relation partition) {
  bool is_cheaper = false;
  as_owner(view, [&] {
    const Prepared& prepared = prepared_for(view);
    const Program& program = prepared.program;
    for (InputId id = program.source_count(); id < program.input_count(); ++id) {
      if (LostGroups::of(program, id, range)) {
        StoredRows groups(prepared.inputs[id], AccessShareLock);
        is_cheaper = estimated_rows(groups.table()) < estimated_rows(partition);
      }
    }
  });
  return is_cheaper;
}

}  // namespace livemv
