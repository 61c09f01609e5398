// The compiler's way in, and what its steps share. A definition that cannot be taken apart at all,
// or whose stages could not be stored, becomes a single stage: the floor.
#include "maintain/compile/compiler.hpp"

#include "analysis/form/barrier.hpp"
#include "analysis/form/expression.hpp"
#include "pg/clauses.hpp"
#include "pg/expressions.hpp"

namespace livemv {
namespace {

// A stage's hidden columns would show in such a reference.
bool reads_whole_subquery_row(const Query* query) {
  return any_node(query, [](Node* node, int /*depth*/) {
    const Query* level = as<Query>(node);
    return level != nullptr && any_node(level, [&](Node* inner, int depth) {
             const Var* var = as<Var>(inner);
             if (var == nullptr || var->varattno != 0 ||
                 static_cast<int>(var->varlevelsup) != depth) {
               return false;
             }
             const RTEKind kind = rte_at(level, var->varno)->rtekind;
             return kind == RTE_SUBQUERY || kind == RTE_JOIN || kind == RTE_CTE;
           });
  });
}

}  // namespace

const char* Compiler::reason_for_floor() const {
  const Definition& definition = *program_.definition;
  if (definition.unstable != nullptr) return definition.unstable;
  if (definition.has_foreign_table) return psprintf("it reads %s", definition.kind_of_unseen());
  for (const Source& source : definition.sources) {
    if (source.opaque)
      return psprintf("it reads a system column or a whole row of %s", get_rel_name(source.relid));
  }
  if (reads_whole_subquery_row(definition.query)) return "it reads a whole row of a subquery";
  if (has_endless_recursion(definition.query)) return "its recursive term has no condition";
  return nullptr;
}

bool Compiler::can_be_stored() const {
  for (InputId input = program_.source_count(); input < program_.input_count(); ++input) {
    TupleDesc columns = program_.stage(input).columns;
    if (columns->natts > MaxHeapAttributeNumber) return false;
    for (int i = 0; program_.is_stored(input) && i < columns->natts; ++i) {
      if (get_typtype(TupleDescAttr(columns, i)->atttypid) == TYPTYPE_PSEUDO) return false;
    }
  }
  return true;
}

Program Compiler::run() {
  const Query* definition = program_.definition->input_query();
  const int width = list_length(outputs_of(definition));
  const char* reason = reason_for_floor();
  if (reason == nullptr) {
    const InputId top = stage_for(copy(definition));
    end_with(top, width);
    if (can_be_stored()) return std::move(program_);
    reason = "a subquery has a column that no table could store";
    program_.stages.clear();
  }
  floor(copy(definition), reason);
  end_with(program_.view(), width);
  return std::move(program_);
}

// Frozen rows no longer say what the sources hold, so no stage may keep its state in them.
void Compiler::end_with(InputId top, int width) {
  const StageTraits& traits = program_.stage(top).kind->traits;
  if (top != program_.view() || !traits.equals_queries ||
      (program_.definition->keeps_frozen_rows && traits.needs_storage)) {
    add_linear({select_from(top, width)});
  }
}

InputId Compiler::add_stage(Stage stage) {
  stage.member = member_;
  return program_.add(std::move(stage));
}

Query* Compiler::keyed(Query* query, List* key, bool key_is_unique, const char* reason) {
  const int width = list_length(outputs_of(query));
  // A view that follows a schedule is only ever refreshed, for which the server's own sums do
  // better.
  if (program_.definition->unstable == nullptr && !program_.definition->has_foreign_table)
    query = cast<Query>(with_exact_floats(query));
  return select_from(add_stage(keyed_stage(program_, query, key, key_is_unique, reason)), width);
}

// The planner takes no join's key through a barrier. So one that only reads stored stages, and is
// no larger than a join of those, is stored too.
InputId Compiler::as_barrier(InputId stage) {
  bool drops = false;
  bool reads_source = false;
  for (Vector<InputId> pending{stage}; !pending.empty();) {
    CHECK_FOR_INTERRUPTS();
    const InputId input = pending.back();
    pending.pop_back();
    reads_source |= program_.is_source(input);
    if (program_.is_source(input) || program_.stage(input).kind->traits.needs_storage) continue;
    const Stage& below = program_.stage(input);
    drops |= std::ranges::any_of(below.queries, drops_rows);
    pending.insert(pending.end(), below.inputs.begin(), below.inputs.end());
  }
  if (!drops) return stage;
  program_.stages[stage - program_.source_count()].is_barrier = true;
  return reads_source ? stage : stored_copy(stage);
}

InputId Compiler::stored_copy(InputId stage) {
  const auto [stored, is_new] = stored_.try_emplace(stage);
  if (is_new)
    stored->second =
        add_stage(linear_stage(program_, {select_all(program_.leaf_for(stage))}, true));
  return stored->second;
}

Query* Compiler::select_from(InputId input, int width) const {
  Query* query = select_all(program_.leaf_for(input));
  query->targetList = list_truncate(query->targetList, width);
  return query;
}

Query* Compiler::select_like(InputId input, const Query* query) const {
  Query* outer = select_from(input, list_length(query->targetList));
  for (TargetEntry* output : each<TargetEntry>(outer->targetList)) {
    const auto* original = nth<TargetEntry>(query->targetList, output->resno - 1);
    output->ressortgroupref = original->ressortgroupref;
    output->resjunk = original->resjunk;
  }
  return outer;
}

Program compile(const Definition& definition) { return Compiler(definition).run(); }

TupleDesc output_columns(const Query* query) {
  const List* outputs = outputs_of(query);
  TupleDesc columns = CreateTemplateTupleDesc(list_length(outputs));
  for (const TargetEntry* output : each<TargetEntry>(outputs)) {
    Node* expr = as_node(output->expr);
    describe_column(columns, output->resno - 1, output->resname ? output->resname : "?column?",
                    exprType(expr), exprTypmod(expr), exprCollation(expr));
  }
  return columns;
}

void expose_junk(Query* query) {
  for (TargetEntry* entry : each<TargetEntry>(query->targetList)) entry->resjunk = false;
}

int find_or_add_output(Query* query, const void* expr) {
  Assert(list_length(outputs_of(query)) == list_length(query->targetList));
  const TargetEntry* found = tlist_member(as_expr(expr), query->targetList);
  return (found != nullptr ? found : add_output(query, copy(as_node(expr))))->resno - 1;
}

Node* read_as_output(Query* below, const void* expr, int depth) {
  Node* local = as_node(copy(as_node(expr)));
  if (Var* var = as<Var>(local)) var->varlevelsup = 0;
  const int position = find_or_add_output(below, local);
  Var* column = makeVarFromTargetEntry(1, nth<TargetEntry>(below->targetList, position));
  column->varlevelsup = depth;
  return as_node(column);
}

List* read_through(Query* below, const List* target_list, const List* kept) {
  return as<List>(replace_nodes(target_list, [&](Node* node, int depth) -> Node* {
    if (depth == 0 && list_member(kept, node)) return node;
    const bool is_output = IsA(node, Var)
                               ? level_of(node) == depth
                               : depth == 0 && !IsA(node, Const) &&
                                     tlist_member(as_expr(node), below->targetList) != nullptr;
    return is_output ? read_as_output(below, node, depth) : nullptr;
  }));
}

void group_by_outputs(Query* query, int count) {
  query->groupClause = NIL;
  for (int i = 0; i < count; ++i) add_group_key(query, nth<TargetEntry>(query->targetList, i));
}

Query* rows_of(const Query* query) {
  Query* rows = make_select();
  rows->rtable = copy(query->rtable);
  rows->jointree = copy(query->jointree);
  return rows;
}

void read_only(Query* query, RangeTblEntry* leaf) {
  query->rtable = NIL;
  query->jointree = makeFromExpr(NIL, nullptr);
  add_from(query, leaf);
}

bool is_grouped(const Query* query) {
  return has_grouping(query) || any_node(query->targetList, [](Node* node, int depth) {
           return depth == 0 && IsA(node, Aggref);
         });
}

bool is_single_aggregate(const Query* query) {
  return is_grouped(query) && query->groupClause == NIL && query->groupingSets == NIL;
}

bool is_correlated(const Query* query) {
  return any_node(query, [](Node* node, int depth) {
    const RangeTblEntry* entry = as<RangeTblEntry>(node);
    const bool is_cte = entry != nullptr && entry->rtekind == RTE_CTE;
    return (is_cte ? static_cast<int>(entry->ctelevelsup) : level_of(node)) > depth;
  });
}

Query* select_cte(const CommonTableExpr* cte, const RangeTblEntry* reference) {
  Query* query = make_select();
  RangeTblEntry* entry = copy(reference);
  add_from(query, entry);
  entry->self_reference = false;
  entry->ctelevelsup = 0;
  for (const Expr* column : each<Expr>(expand_columns(entry))) add_output(query, column);
  query->cteList = list_of(copy(cte));
  nth<CommonTableExpr>(query->cteList, 0)->cterefcount = 1;
  query->hasRecursive = cte->cterecursive;
  return query;
}

bool is_plain(const Query* query) {
  return !is_grouped(query) && query->windowClause == NIL && !query->hasDistinctOn &&
         query->setOperations == nullptr && !has_limit(query) &&
         !expression_returns_set(as_node(query->targetList));
}

}  // namespace livemv
