// The compiler's way in, and what its steps share. A definition that cannot be taken apart at all,
// or whose stages could not be stored, becomes a single stage: the floor.
#include "maintain/compile/compiler.hpp"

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
             return kind == RTE_SUBQUERY || kind == RTE_JOIN;
           });
  });
}

}  // namespace

const char* Compiler::reason_for_floor() const {
  const Definition& definition = *program_.definition;
  if (definition.unstable != nullptr) return definition.unstable;
  if (definition.has_foreign_table) return psprintf("it reads %s", definition.kind_of_unseen());
  for (const Source& source : definition.sources) {
    if (source.opaque) return "it reads a system column or a whole row of a table";
  }
  if (reads_whole_subquery_row(definition.query)) return "it reads a whole row of a subquery";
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
    if (top != program_.view() || program_.stage(top).columns->natts != width) {
      add_linear({select_from(top, width)});
    }
    if (can_be_stored()) return std::move(program_);
    reason = "a subquery has a column that no table could store";
    program_.stages.clear();
  }
  floor(copy(definition), reason);
  return std::move(program_);
}

InputId Compiler::add_stage(Stage stage) {
  stage.member = member_;
  return program_.add(std::move(stage));
}

Query* Compiler::keyed(Query* query, List* key, bool key_is_unique, const char* reason) {
  const int width = list_length(outputs_of(query));
  return select_from(add_stage(keyed_stage(program_, query, key, key_is_unique, reason)), width);
}

Query* Compiler::select_from(InputId input, int width) const {
  Query* query = select_all(program_.leaf_for(input));
  query->targetList = list_truncate(query->targetList, width);
  return query;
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

bool is_plain(const Query* query) {
  return !is_grouped(query) && query->windowClause == NIL && !query->hasDistinctOn &&
         query->setOperations == nullptr && !has_limit(query) &&
         !expression_returns_set(as_node(query->targetList));
}

}  // namespace livemv
