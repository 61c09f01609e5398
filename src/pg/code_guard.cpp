// Say `report` is a superuser's view on `app.t`, whose owner then runs
//
//   CREATE INDEX ON app.t (k) WHERE k > app.ten();
//
// and writes a row. The commit plans a fold as the superuser, and the planner calls ten() to
// simplify the predicate. The hook finds that the query does not name ten(), and that an index of
// app's depends on it. So the call runs as app, as it does when the server builds that index.
#include "pg/code_guard.hpp"

#include "pg/catalogs.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

struct Identity {
  Oid role = InvalidOid;
  int security = 0;
  bool operator==(const Identity&) const = default;
};

struct Planning {
  Set<Oid> named;          // the users' functions in the query
  Set<Oid> kept_as_calls;  // indexes and tables in which a function may have gone without inlining
  Identity planner;
  const char* search_path;
  int calls = 0;  // how many are open, from one that runs as a table's owner inwards
};

// What the running code is there for. Outside livemv all of it is unset.
struct Purpose {
  Identity forbids_others;  // under this identity
  Oid borrower = InvalidOid;
  Planning* planning = nullptr;
};

Purpose purpose;

Identity current_identity() { return {GetUserId(), security_context()}; }

// Only a superuser can add a function in C.
const FormData_pg_proc* users_function(Oid function) {
  HeapTuple row = is_built_in(function) ? nullptr : cached_row(PROCOID, function);
  const auto* form = row != nullptr ? form_of<FormData_pg_proc>(row) : nullptr;
  const bool is_native =
      form == nullptr || form->prolang == INTERNALlanguageId || form->prolang == ClanguageId;
  return is_native ? nullptr : form;
}

// The index or the table that an object is, or is a part of.
Oid relation_holding(Oid catalog, Oid object) {
  if (catalog == RelationRelationId) return object;
  if (catalog == ConstraintRelationId) {
    HeapTuple row = cached_row(CONSTROID, object);
    return row != nullptr ? form_of<FormData_pg_constraint>(row)->conrelid : InvalidOid;
  }
  return catalog == StatisticExtRelationId ? StatisticsGetRelation(object, true) : InvalidOid;
}

// The owner of a table that depends on the function, and who lacks the current role's rights. The
// way may lead through operators, and through other functions' bodies and defaults.
Oid foreign_table_owner(Oid function) {
  Vector<std::pair<Oid, Oid>> used{{ProcedureRelationId, function}};
  Oid found = InvalidOid;
  for (size_t i = 0; i < used.size(); ++i) {
    CHECK_FOR_INTERRUPTS();
    scan_rows<FormData_pg_depend>(
        DependRelationId, DependReferenceIndexId,
        {{Anum_pg_depend_refclassid, used[i].first}, {Anum_pg_depend_refobjid, used[i].second}},
        [&](const FormData_pg_depend& row) {
          const std::pair user(row.classid, row.objid);
          if (row.classid == ProcedureRelationId || row.classid == OperatorRelationId) {
            if (std::ranges::count(used, user) == 0) used.push_back(user);
            return;
          }
          const Oid relid = relation_holding(row.classid, row.objid);
          const Oid owner = owner_of_relation(relid);
          if (!OidIsValid(owner) || has_privs_of_role(owner, GetUserId())) return;
          purpose.planning->kept_as_calls.insert(relid);
          found = owner;
        });
  }
  return found;
}

bool runs_for_table() { return purpose.planning != nullptr && purpose.planning->calls > 0; }

// Invalid if the function is to run as the current role.
Oid role_to_run(Oid function) {
  if (purpose.planning == nullptr || runs_for_table() || purpose.planning->named.contains(function))
    return InvalidOid;
  const FormData_pg_proc* row = users_function(function);
  return row != nullptr && !row->prosecdef ? foreign_table_owner(function) : InvalidOid;
}

bool is_forbidden(Oid function) {
  return OidIsValid(purpose.forbids_others.role) && purpose.forbids_others == current_identity() &&
         !is_trusted_function(function, GetUserId());
}

void start_call(Oid function) {
  if (is_forbidden(function)) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("livemv may not run function %s as role \"%s\"", format_procedure(function),
                   GetUserNameFromId(GetUserId(), false)),
            errdetail("The function's owner lacks the rights of that role."));
  }
  if (const Oid role = role_to_run(function); OidIsValid(role)) {
    // The planner's search_path could lead the function to the planner's code.
    if (strcmp(namespace_search_path, purpose.planning->search_path) == 0)
      change_setting("search_path", "pg_catalog, pg_temp");
    SetUserIdAndSecContext(
        role, security_context() | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  } else if (!runs_for_table()) {
    return;
  }
  ++purpose.planning->calls;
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

void guard_planning(const Query* query, FunctionRef<void()> plan) {
  if (runs_for_table()) return plan();
  Planning planning{.planner = current_identity(), .search_path = pstrdup(namespace_search_path)};
  any_function(query, [&](Oid function) {
    if (users_function(function) != nullptr) planning.named.insert(function);
    return false;
  });
  with_settings({}, [&] { with_value(purpose, {{}, purpose.borrower, &planning}, plan); });
  // Other queries must find these with their functions inlined, or they would match no index.
  for (const Oid relid : planning.kept_as_calls) RelationCacheInvalidateEntry(relid);
}

bool is_trusted_function(Oid function, Oid role) {
  const FormData_pg_proc* row = users_function(function);
  return row == nullptr || has_privs_of_role(row->proowner, role);
}

bool calls_function(Node* node, FunctionRef<bool(Oid)> test) {
  const auto call = [](Oid function, void* context) {
    return (*static_cast<decltype(test)*>(context))(function);
  };
  return check_functions_in_node(node, call, &test);
}

bool any_function(const void* tree, FunctionRef<bool(Oid)> test) {
  return any_node(tree, [&](Node* node, int /*depth*/) { return calls_function(node, test); });
}

bool is_guarded_function(Oid function) {
  return is_forbidden(function) || OidIsValid(role_to_run(function));
}

void guard_call(FmgrHookEventType event, Oid function) {
  if (event == FHET_START) return start_call(function);
  if (!runs_for_table() || --purpose.planning->calls > 0) return;
  SetUserIdAndSecContext(purpose.planning->planner.role, purpose.planning->planner.security);
  if (event == FHET_END) change_setting("search_path", purpose.planning->search_path);
}

// A function that the query names may call a table's function too, with arguments of its choice,
// and get the result. It must not learn what only the table's owner may read.
void guard_reads(const List* range_table) {
  const bool is_shared = runs_for_table() && !purpose.planning->named.empty();
  for (const RangeTblEntry* entry : each<RangeTblEntry>(is_shared ? range_table : NIL)) {
    if (entry->rtekind != RTE_RELATION) continue;
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("a function of an index or a constraint may not read \"%s\" here",
                   get_rel_name(entry->relid)));
  }
}

}  // namespace livemv
