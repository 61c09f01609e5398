// Say `report` is a superuser's view on `app.t`, whose owner then runs
//
//   CREATE INDEX ON app.t (k) WHERE k > app.ten();
//
// and writes a row. The commit plans a fold as the superuser, and the planner calls ten() to
// simplify the predicate. The hook finds that the query does not name ten(), and that its owner is
// no superuser. So the call runs as that owner, however the planner came upon it. No hook guards
// the executor, so an index whose predicate would still call such a function is left out of the
// plan.
#include "pg/code_guard.hpp"

#include "pg/catalogs.hpp"
#include "pg/names.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"
#include "pg/sql_json.hpp"

namespace livemv {
namespace {

struct Identity {
  Oid role = InvalidOid;
  int security = 0;
  bool operator==(const Identity&) const = default;
};

struct Planning {
  Set<Oid> named;            // the users' functions in the query, and in those that it may inline
  bool has_domains = false;  // whether the query may check a value against a user's domain
  Set<Oid> table_owners;     // of the tables that the query names
  Set<Oid> opened;           // the tables that the planner has looked at
  Map<Oid, const char*> search_paths;  // for each role that a function has run as
  bool has_guarded = false;            // whether it has met a function that must run as its owner
  MemoryContext context = CurrentMemoryContext;
};

// What the running code is there for. Outside livemv all of it is unset.
struct Purpose {
  Identity forbids_others;  // under this identity
  Oid borrower = InvalidOid;
  Planning* planning = nullptr;  // unset again inside a function that the planner calls
};

Purpose purpose;
bool forbids_reads = false;
bool has_unsound_caches = false;  // since an error ended a planning that had guarded a function
PGFunction diverted = nullptr;    // the code of the call that is about to start

Identity current_identity() { return {GetUserId(), security_context()}; }

// Only a superuser can add a function in C. An aggregate is called internal whoever made it.
const FormData_pg_proc* users_function(Oid function) {
  HeapTuple row = is_built_in(function) ? nullptr : cached_row(PROCOID, function);
  if (row == nullptr) return nullptr;
  const auto* form = form_of<FormData_pg_proc>(row);
  const bool is_native = form->prolang == INTERNALlanguageId || form->prolang == ClanguageId;
  return is_native && form->prokind != PROKIND_AGGREGATE ? nullptr : form;
}

// The query that the planner may put in the place of a call, as raw text or parsed. Null if the
// function is never inlined.
Node* inlinable_body(HeapTuple row) {
  const auto* function = form_of<FormData_pg_proc>(row);
  if (function->prolang != SQLlanguageId || function->prosecdef ||
      !heap_attisnull(row, Anum_pg_proc_proconfig, nullptr)) {
    return nullptr;
  }
  if (char* parsed = text_column(PROCOID, row, Anum_pg_proc_prosqlbody)) {
    return as_node(stringToNode(parsed));
  }
  const List* statements = pg_parse_query(text_column(PROCOID, row, Anum_pg_proc_prosrc));
  RawStmt* only = list_length(statements) == 1 ? linitial_node(RawStmt, statements) : nullptr;
  return only != nullptr && IsA(only->stmt, SelectStmt) ? as_node(only) : nullptr;
}

void survey(const void* tree, Planning& planning);

void survey_call(Node* call, Oid function, Planning& planning) {
  if (users_function(function) == nullptr || !planning.named.insert(function).second) return;
  HeapTuple row = required_row(PROCOID, function);
  if (char* defaults = text_column(PROCOID, row, Anum_pg_proc_proargdefaults)) {
    survey(stringToNode(defaults), planning);
  }
  const void* body = inlinable_body(row);
  if (body != nullptr && IsA(body, RawStmt)) {
    if (!IsA(call, FuncExpr) && !IsA(call, OpExpr)) return;
    body = pg_analyze_and_rewrite_withcb(
        reinterpret_cast<RawStmt*>(as_node(body)), text_column(PROCOID, row, Anum_pg_proc_prosrc),
        reinterpret_cast<ParserSetupHook>(sql_fn_parser_setup),
        prepare_sql_fn_parse_info(row, call, exprInputCollation(call)), nullptr);
  }
  survey(body, planning);
}

void survey(const void* tree, Planning& planning) {
  check_stack_depth();
  any_node(tree, [&](Node* node, int) {
    const auto* entry = as<RangeTblEntry>(node);
    if (entry != nullptr && entry->rtekind == RTE_RELATION) {
      planning.table_owners.insert(owner_of_relation(entry->relid));
    }
    planning.has_domains |= !is_built_in(checked_type(node));
    return calls_function(
        node, [&](Oid function) { return survey_call(node, function, planning), false; });
  });
}

bool must_run_as_owner(Oid function) {
  return !purpose.planning->named.contains(function) && !is_trusted_function(function, GetUserId());
}

// The server looks a range type's subtype_diff up once for each connection, which may be long
// before the planner calls it.
bool is_kept_by_type(Oid function) {
  if (is_built_in(function) || get_func_rettype(function) != FLOAT8OID ||
      get_func_nargs(function) != 2 || users_function(function) == nullptr) {
    return false;
  }
  bool found = false;
  scan_rows<FormData_pg_depend>(
      DependRelationId, DependReferenceIndexId,
      {{Anum_pg_depend_refclassid, ProcedureRelationId}, {Anum_pg_depend_refobjid, function}},
      [&](const FormData_pg_depend& row) { found |= row.classid == TypeRelationId; });
  return found;
}

bool is_forbidden(Oid function) {
  return OidIsValid(purpose.forbids_others.role) && purpose.forbids_others == current_identity() &&
         !is_trusted_function(function, GetUserId());
}

// The owner never asked for this call, so nobody who lacks its rights may gain by it. The planner's
// role or the borrower chose the search_path. A table's owner, or the query's own code, may have
// chosen the arguments and may see the result.
void run_as_owner(Oid owner, FunctionRef<void()> call) {
  Planning& planning = *purpose.planning;
  const auto lacks_rights = [&](Oid role) { return !has_privs_of_role(role, owner); };
  const char* search_path = namespace_search_path;
  if (lacks_rights(GetUserId()) || lacks_rights(borrower())) {
    const InContext scope(planning.context);
    if (!planning.search_paths.contains(owner))
      planning.search_paths[owner] = search_path_safe_for(owner);
    search_path = planning.search_paths[owner];
  }
  const bool has_own_code = planning.has_domains || !planning.named.empty();
  const bool is_exposed = std::ranges::any_of(planning.table_owners, lacks_rights) ||
                          (has_own_code && lacks_rights(GetUserId()));
  planning.has_guarded = true;
  with_value(forbids_reads, forbids_reads || is_exposed, [&] {
    with_identity(owner,
                  security_context() | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION,
                  [&] {
                    with_settings({{"search_path", search_path}}, call);
                  });
  });
}

// Stands in for one call by the planner of a function that is named, or that must run as its owner.
Datum run_diverted(FunctionCallInfo call) {
  call->flinfo->fn_addr = diverted;
  const Oid function = call->flinfo->fn_oid;
  Datum result = 0;
  const auto run = [&] { result = FunctionCallInvoke(call); };
  if (purpose.planning->named.contains(function)) {
    with_callers_code(run);
  } else {
    run_as_owner(users_function(function)->proowner, run);
  }
  return result;
}

// The server caches these as the planner simplified them, which was without inlining a guarded
// function. Other queries would then match no index, and prune no partition. An invalidation alone
// does not reach a relation that is open.
void forget_expressions(Oid relid) {
  Relation table = table_open(relid, NoLock);
  if (table->rd_partkey != nullptr && get_partition_exprs(table->rd_partkey) != NIL) {
    MemoryContextSetParent(std::exchange(table->rd_partkeycxt, nullptr), TopTransactionContext);
    table->rd_partkey = nullptr;
  }
  for (const Oid index_id : each<Oid>(RelationGetIndexList(table))) {
    Relation index = RelationIdGetRelation(index_id);
    if (index == nullptr) continue;
    const bool has_any = index->rd_indexprs != NIL || index->rd_indpred != NIL;
    index->rd_indexprs = index->rd_indpred = NIL;
    RelationClose(index);
    if (has_any) RelationCacheInvalidateEntry(index_id);
  }
  table_close(table, NoLock);
}

}  // namespace

void without_others_code(FunctionRef<void()> work) {
  with_value(purpose, {current_identity(), purpose.borrower}, work);
}

void with_callers_code(FunctionRef<void()> work) {
  with_value(purpose, {{}, purpose.borrower}, work);
}

void with_borrowed_rights(FunctionRef<void()> work) { with_value(purpose, {{}, borrower()}, work); }

bool has_borrowed_rights() { return OidIsValid(purpose.borrower); }

bool is_code_guarded() { return OidIsValid(purpose.forbids_others.role) || has_borrowed_rights(); }

Oid borrower() { return has_borrowed_rights() ? purpose.borrower : GetUserId(); }

void guard_planning(const Query* query, bool is_ours, FunctionRef<void()> plan) {
  if (std::exchange(has_unsound_caches, false)) RelationCacheInvalidate(false);
  if (!is_ours && !has_borrowed_rights()) return plan();
  Planning planning;
  with_callers_code([&] { survey(query, planning); });
  const auto plan_and_forget = [&] {
    with_settings({}, [&] { with_value(purpose, {{}, purpose.borrower, &planning}, plan); });
    if (!planning.has_guarded) return;
    for (const Oid relid : planning.opened) forget_expressions(relid);
    planning.has_guarded = false;
  };
  with_cleanup(plan_and_forget, [&] { has_unsound_caches |= planning.has_guarded; });
}

bool is_trusted_function(Oid function, Oid role) {
  const FormData_pg_proc* row = users_function(function);
  return row == nullptr || has_privs_of_role(row->proowner, role);
}

Oid checked_type(const Node* node) {
  if (IsA(node, CoerceToDomain) || IsA(node, CoerceViaIO)) return exprType(node);
  const auto* call = as<FuncExpr>(node);
  const bool may_parse = call != nullptr && is_built_in(call->funcid) &&
                         !is_built_in(call->funcresulttype) &&
                         func_volatile(call->funcid) != PROVOLATILE_IMMUTABLE;
  if (may_parse) return call->funcresulttype;
  const auto json = sql_json_use(node);
  return json ? json->parsed : InvalidOid;
}

bool calls_function(Node* node, FunctionRef<bool(Oid)> test) {
  const auto call = [](Oid function, void* context) {
    return (*static_cast<decltype(test)*>(context))(function);
  };
  return check_functions_in_node(node, call, &test);
}

bool is_guarded_function(Oid function) {
  if (is_forbidden(function) || is_kept_by_type(function)) return true;
  if (purpose.planning == nullptr) return false;
  // What a function that can be inlined calls is among those named.
  if (purpose.planning->named.contains(function)) {
    return inlinable_body(required_row(PROCOID, function)) == nullptr;
  }
  const bool is_guarded = must_run_as_owner(function);
  purpose.planning->has_guarded |= is_guarded;
  return is_guarded;
}

void guard_call(FmgrHookEventType event, FmgrInfo* call) {
  if (call->fn_addr == run_diverted) call->fn_addr = diverted;  // an error kept it from starting
  if (event != FHET_START) return;
  if (is_forbidden(call->fn_oid)) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("livemv may not run function %s as role \"%s\"", format_procedure(call->fn_oid),
                   GetUserNameFromId(GetUserId(), false)),
            errdetail("The function's owner lacks the rights of that role."));
  }
  if (purpose.planning != nullptr &&
      (purpose.planning->named.contains(call->fn_oid) || must_run_as_owner(call->fn_oid))) {
    diverted = std::exchange(call->fn_addr, run_diverted);
  }
}

void guard_indexes(Oid relid, RelOptInfo* table) {
  if (purpose.planning == nullptr) return;
  {
    const InContext scope(purpose.planning->context);
    purpose.planning->opened.insert(relid);
  }
  const auto runs_others_code = [&](Node* node, int) {
    return calls_function(node, [](Oid function) { return must_run_as_owner(function); }) ||
           (!is_built_in(checked_type(node)) &&
            !has_privs_of_role(owner_of_relation(relid), GetUserId()));
  };
  List* kept = NIL;
  for (IndexOptInfo* index : each<IndexOptInfo>(table->indexlist)) {
    if (!any_node(index->indpred, runs_others_code)) kept = lappend(kept, index);
  }
  table->indexlist = kept;
}

void guard_reads(const List* range_table) {
  for (const RangeTblEntry* entry : each<RangeTblEntry>(forbids_reads ? range_table : NIL)) {
    if (entry->rtekind != RTE_RELATION) continue;
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("a function of an index or a constraint may not read \"%s\" here",
                   get_rel_name(entry->relid)));
  }
}

}  // namespace livemv
