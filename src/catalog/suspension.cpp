#include "catalog/suspension.hpp"

#include "analysis/definition/expand_views.hpp"
#include "analysis/definition/union_rule.hpp"
#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/lineage.hpp"
#include "catalog/operand_types.hpp"
#include "pg/errors.hpp"
#include "pg/objects.hpp"
#include "pg/query.hpp"
#include "pg/reshape.hpp"
#include "pg/rights.hpp"
#include "pg/view_text.hpp"

namespace livemv {
namespace {

enum Argument { token_at, text_at, original_at, owes_rows_at, held_by_at, reads_at };

// Invalid where the extension is not installed.
Oid rows_function() {
  const auto extension = find_extension();
  if (!extension) return InvalidOid;
  const std::array<Oid, 6> types{TEXTOID, TEXTOID,          TEXTOID,
                                 BOOLOID, REGCLASSARRAYOID, REGCLASSARRAYOID};
  return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("suspended_rows"),
                         PointerGetDatum(buildoidvector(types.data(), types.size())),
                         ObjectIdGetDatum(extension->schema));
}

Const* text_constant(const char* text) {
  return makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(text), false, false);
}

// Unlike one constant array, a constant for each relation makes the rule depend on it.
ArrayExpr* relation_array(const Set<Oid>& relations) {
  auto* array = makeNode(ArrayExpr);
  array->array_typeid = REGCLASSARRAYOID;
  array->element_typeid = REGCLASSOID;
  array->location = -1;
  for (const Oid relid : relations) {
    array->elements = lappend(array->elements, makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid),
                                                         ObjectIdGetDatum(relid), false, true));
  }
  return array;
}

FuncExpr* rows_call(const Suspension& suspension) {
  List* arguments =
      list_of(text_constant(suspension.token), text_constant(stored_text(suspension)),
              text_constant(suspension.original), makeBoolConst(suspension.owes_rows, false),
              relation_array(suspension.held_by), relation_array(suspension.reads));
  FuncExpr* call = makeFuncExpr(extension_function("suspended_rows"), RECORDOID, arguments,
                                InvalidOid, DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL);
  call->funcretset = true;
  return call;
}

void define_column(RangeTblFunction* function, const char* name, const Var* column) {
  function->funccolnames = lappend(function->funccolnames, makeString(pstrdup(name)));
  function->funccoltypes = lappend_oid(function->funccoltypes, column->vartype);
  function->funccoltypmods = lappend_int(function->funccoltypmods, column->vartypmod);
  function->funccolcollations = lappend_oid(function->funccolcollations, column->varcollid);
  ++function->funccolcount;
}

Query* suspended_query(TupleDesc columns, const Suspension& suspension) {
  Query* query = make_select();
  auto* function = makeNode(RangeTblFunction);
  function->funcexpr = as_node(rows_call(suspension));
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    Var* var =
        makeVar(1, column->attnum, column->atttypid, column->atttypmod, column->attcollation, 0);
    define_column(function, NameStr(column->attname), var);
    add_output(query, var, NameStr(column->attname));
  }
  // SQL has no empty list of column definitions.
  if (columns->natts == 0) define_column(function, "unused", makeVar(1, 1, BOOLOID, -1, 0, 0));

  auto* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_FUNCTION;
  entry->functions = list_of(function);
  entry->alias = makeAlias("suspended", NIL);
  entry->eref = makeAlias("suspended", copy(function->funccolnames));
  entry->inFromCl = true;
  add_from(query, entry);
  return query;
}

// Anybody can write a view that calls the function, with any arguments.
bool is_constant(const Node* node) {
  if (const auto* array = as<ArrayExpr>(node)) {
    for (const Node* element : each<Node>(array->elements)) {
      if (!IsA(element, Const) || !is_constant(element)) return false;
    }
    return true;
  }
  const auto* constant = as<Const>(node);
  return constant != nullptr && !constant->constisnull && constant->consttype != REGCLASSARRAYOID;
}

// NIL unless the query has the shape of a suspended_query.
const List* arguments_in(const Query* query) {
  const List* from = query->jointree->fromlist;
  const auto* reference = list_length(from) == 1 ? as<RangeTblRef>(linitial(from)) : nullptr;
  if (reference == nullptr) return NIL;
  const List* functions = rte_at(query, reference->rtindex)->functions;
  if (list_length(functions) != 1) return NIL;
  const auto* call = as<FuncExpr>(nth<RangeTblFunction>(functions, 0)->funcexpr);
  if (call == nullptr || call->funcid != rows_function()) return NIL;
  for (const Node* argument : each<Node>(call->args)) {
    if (!is_constant(argument)) return NIL;
  }
  return call->args;
}

Set<Oid> relations_of(const ArrayExpr* array) {
  Set<Oid> relations;
  for (const Const* element : each<Const>(array->elements)) {
    relations.insert(DatumGetObjectId(element->constvalue));
  }
  return relations;
}

bool calls_rows_function(Oid rule, Oid function) {
  bool calls = false;
  scan_rows<FormData_pg_depend>(
      DependRelationId, DependDependerIndexId,
      {{Anum_pg_depend_classid, RewriteRelationId}, {Anum_pg_depend_objid, rule}},
      [&](const FormData_pg_depend& row) {
        calls |= row.refclassid == ProcedureRelationId && row.refobjid == function;
      });
  return calls;
}

// The inverse of stored_text.
void read_stored_text(const char* stored, Suspension& suspension) {
  suspension.text = stored;
  const char* end = strstr(stored, " */ ");
  if (!std::string_view(stored).starts_with("/*") || end == nullptr) return;
  suspension.text = end + strlen(" */ ");
  char* next = nullptr;
  for (const char* at = stored + strlen("/*"); at < end; at = next) {
    const auto type = static_cast<Oid>(strtoul(at, &next, 10));
    if (next == at) break;
    suspension.operand_types.push_back(type);
  }
}

void add_sources_holding(Oid relid, Set<Oid>& seen, Set<Oid>& sources) {
  check_stack_depth();
  if (!seen.insert(relid).second) return;
  if (const auto suspension = find_suspension(relid)) {
    sources.insert(suspension->held_by.begin(), suspension->held_by.end());
  }
  for (const Oid read : relations_read_by(relid)) add_sources_holding(read, seen, sources);
}

}  // namespace

Suspension suspension_of(Oid view, const Query* definition) {
  uint64 token = 0;
  if (!pg_strong_random(&token, sizeof(token))) elog(ERROR, "could not generate a random number");
  Suspension suspension;
  suspension.token = psprintf("%016llx", static_cast<unsigned long long>(token));
  suspension.text = portable_text(with_open_types(definition), owner_of_relation(view));
  suspension.operand_types = operand_types(parse_suspended(view, suspension));
  for (const Oid relid : relations_in(definition)) suspension.reads.insert(relid);
  return suspension;
}

const char* stored_text(const Suspension& suspension) {
  if (suspension.operand_types.empty()) return suspension.text;
  StringInfo types = makeStringInfo();
  for (const Oid type : suspension.operand_types) appendStringInfo(types, " %u", type);
  return psprintf("/*%s */ %s", types->data, suspension.text);
}

std::optional<Suspension> find_suspension(Oid view) {
  const Oid rule = get_rewrite_oid(view, ViewSelectRuleName, true);
  if (!OidIsValid(rule) || !calls_rows_function(rule, rows_function())) return std::nullopt;
  const List* arguments = arguments_in(stored_query(view));
  if (arguments == NIL) return std::nullopt;
  const auto value = [&](Argument at) { return nth<Const>(arguments, at)->constvalue; };
  Suspension suspension;
  suspension.token = TextDatumGetCString(value(token_at));
  read_stored_text(TextDatumGetCString(value(text_at)), suspension);
  suspension.original = TextDatumGetCString(value(original_at));
  suspension.owes_rows = DatumGetBool(value(owes_rows_at));
  suspension.held_by = relations_of(nth<ArrayExpr>(arguments, held_by_at));
  suspension.reads = relations_of(nth<ArrayExpr>(arguments, reads_at));
  return suspension;
}

Set<Oid> suspended_views() {
  Set<Oid> views;
  const Oid function = rows_function();
  if (!OidIsValid(function)) return views;
  scan_rows<FormData_pg_depend>(
      DependRelationId, DependReferenceIndexId,
      {{Anum_pg_depend_refclassid, ProcedureRelationId}, {Anum_pg_depend_refobjid, function}},
      [&](const FormData_pg_depend& row) {
        if (row.classid == RewriteRelationId) views.insert(relation_of(row.classid, row.objid));
      });
  return views;
}

void store_suspension(Oid view, const Suspension& suspension) {
  replace_view_query(view, suspended_query(columns_of_view(view), suspension));
}

Query* parse_suspended(Oid view, const Suspension& suspension) {
  const auto parse = [&](const char* text) {
    return with_members_types(parse_portable_text(text, owner_of_relation(view)));
  };
  Query* query = nullptr;
  if (*suspension.original != '\0' && !IsInParallelMode()) {
    for (const char* text : {suspension.text, suspension.original}) {
      if (attempt([&] { query = parse(text); }) == nullptr) return query;
    }
  }
  return parse(suspension.text);
}

Query* parse_to_run(Oid view, const Suspension& suspension) {
  Query* query = parse_suspended(view, suspension);
  if (!suspension.operand_types.empty()) require_operand_types(query, suspension.operand_types);
  return query;
}

bool is_suspended(const Definition& definition) {
  return !definition.functions.empty() &&
         std::ranges::count(definition.functions, rows_function()) > 0;
}

Set<Oid> sources_holding(Oid view) {
  Set<Oid> seen;
  Set<Oid> sources;
  if (!suspended_views().empty()) add_sources_holding(view, seen, sources);
  return sources;
}

}  // namespace livemv
