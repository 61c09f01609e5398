#include "rewrite/gate/conditions.hpp"

#include "analysis/definition/effects.hpp"
#include "analysis/time/clock_tests.hpp"
#include "analysis/time/zones.hpp"
#include "capture/source_keys.hpp"
#include "capture/writes_under_way.hpp"
#include "catalog/settings.hpp"
#include "catalog/trust.hpp"
#include "pg/catalogs.hpp"
#include "pg/locks.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"
#include "rewrite/plan/statement.hpp"

namespace livemv {
namespace {

// Whether the names in the function's body are looked up as it runs, by its caller's search_path.
bool follows_search_path(Oid function) {
  HeapTuple row = cached_row(PROCOID, function);
  if (row == nullptr) return false;
  const Oid language = form_of<FormData_pg_proc>(row)->prolang;
  if (language == INTERNALlanguageId || language == ClanguageId ||
      !heap_attisnull(row, Anum_pg_proc_prosqlbody, nullptr)) {
    return false;
  }
  bool is_null = false;
  const Datum settings = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proconfig, &is_null);
  for (const DefElem* setting : each<DefElem>(is_null ? NIL : untransformRelOptions(settings))) {
    if (strcmp(setting->defname, "search_path") == 0) return false;
  }
  return true;
}

const char* why_search_path_differs(const LiveView& view) {
  const Vector<Oid>& functions = view.definition->functions;
  if (functions.empty() || view.search_path == nullptr ||
      strcmp(safe_search_path(), view.search_path) == 0) {
    return nullptr;
  }
  const auto function = std::ranges::find_if(functions, follows_search_path);
  if (function == functions.end()) return nullptr;
  return psprintf("search_path is not \"%s\", to which the view is pinned, and %s() sets none",
                  view.search_path, get_func_name(*function));
}

// Comparing two zones takes a thousand steps, so the last answer is kept.
bool is_session_zone(const char* name) {
  static std::pair<const pg_tz*, const pg_tz*> compared;
  static bool are_same = false;
  const std::pair<const pg_tz*, const pg_tz*> zones{rules_of_setting(name), session_timezone};
  if (zones != compared) {
    are_same = Zone::of_session(name).has_rules_of(
        Zone::of_session(pg_get_timezone_name(session_timezone)));
    compared = zones;
  }
  return are_same;
}

bool has_value(const PinnedSetting& pinned, bool is_shown) {
  const char* value = GetConfigOption(pinned.name, true, false);
  return (value != nullptr && strcmp(value, pinned.value) == 0) ||
         (!is_shown && strcmp(pinned.name, "TimeZone") == 0 && is_session_zone(pinned.value));
}

bool may_read(const List* statements, std::string_view name) {
  const Node* some_time = as_node(makeNullConst(TIMESTAMPTZOID, -1, InvalidOid));
  const auto bit = std::ranges::find(setting::names, name) - setting::names.begin();
  for (const Query* statement : each<Query>(statements)) {
    if (statement->commandType != CMD_SELECT || statement->hasModifyingCTE) return true;
    const Effects effects = find_effects(with_clock(statement, some_time));
    if (effects.unstable != nullptr || effects.refusal || (effects.settings >> bit & 1) != 0)
      return true;
  }
  return false;
}

// A constraint is validated against the latest rows, and says nothing of older ones.
bool sees_constraint(TransactionId creator, Snapshot snapshot) {
  if (TransactionIdIsCurrentTransactionId(creator)) return !IsolationUsesXactSnapshot();
  return !XidInMVCCSnapshot(creator, snapshot);
}

bool writes(const PlannedStmt* plan) {
  return plan->commandType != CMD_SELECT || plan->hasModifyingCTE || plan->rowMarks != NIL;
}

// Lists the relation, its TOAST table, and the indexes of both. No index is locked to find them.
List* with_indexes(Oid relid) {
  Relation relation = RelationIdGetRelation(relid);
  if (relation == nullptr) return NIL;
  List* relations = lcons_oid(relid, RelationGetIndexList(relation));
  const Oid toast = relation->rd_rel->reltoastrelid;
  RelationClose(relation);
  return OidIsValid(toast) ? list_concat(relations, with_indexes(toast)) : relations;
}

bool is_exact_command = false;

}  // namespace

void without_matching(FunctionRef<void()> command) { with_value(is_exact_command, true, command); }

const char* why_not_matching() {
  if (settings::rewrite() == settings::Rewrite::off) return "livemv.rewrite is off";
  // These tests cover CREATE and REFRESH MATERIALIZED VIEW, and the checks of foreign keys.
  if ((maintaining() || InSecurityRestrictedOperation() || InNoForceRLSOperation() ||
       is_exact_command) &&
      !has_context_flag(in_read_of_shards)) {
    return "the query is part of a maintenance command";
  }
  // A parallel worker cannot see the changes that its leader has yet to fold.
  if (IsInParallelMode()) return "the query runs inside a parallel operation";
  return nullptr;
}

const char* why_never_used(const LiveView& view) {
  for (const Source& source : view.definition->sources) {
    if (!is_trusted(view.owner, source.relid)) {
      return psprintf("the view's owner %s is not trusted with \"%s\"",
                      GetUserNameFromId(view.owner, false), get_rel_name(source.relid));
    }
  }
  return view.can.never_substituted;
}

const char* why_settings_differ(const LiveView& view, const List* statements) {
  for (const PinnedSetting& pinned : view.pinned) {
    if (!has_value(pinned, view.definition->names_settings) &&
        (statements == NIL || may_read(statements, pinned.name)))
      return psprintf("%s is not \"%s\", to which the view is pinned", pinned.name, pinned.value);
  }
  return why_search_path_differs(view);
}

bool adds_read_of_setting(const LiveView& view, Query* statement, Query* substitute) {
  return std::ranges::any_of(view.pinned, [&](const PinnedSetting& pinned) {
    return may_read(list_of(substitute), pinned.name) && !may_read(list_of(statement), pinned.name);
  });
}

const char* why_not_callable(const LiveView& view) {
  for (const Oid function : view.definition->functions) {
    if (SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function)) && !may_execute(function)) {
      return psprintf("permission denied for function %s", get_func_name(function));
    }
  }
  return nullptr;
}

bool is_under_policy(const Alternative& alternative, const Query* statement) {
  bool found = false;
  for_each_entry(statement, [&](const RangeTblEntry* entry) {
    for (const Oid relid : each<Oid>(entry->securityQuals != NIL ? alternative.views : NIL)) {
      const LiveView* view = find_live_view(relid);
      found = found || view == nullptr ||
              std::ranges::count(view->definition->relations, entry->relid) > 0;
    }
  });
  return found;
}

const char* why_not_now(const Alternative& alternative, const QueryDesc* query) {
  if (const char* reason = why_not_matching()) return reason;
  if (IsolationIsSerializable()) return "the transaction is SERIALIZABLE";
  // Core finds a forbidden write by the rights that a plan asks for, and this one asks for none.
  if (XactReadOnly && writes(query->plannedstmt)) return "the transaction is read-only";
  for (const Oid function : each<Oid>(alternative.functions)) {
    if (!may_execute(function)) {
      return psprintf("permission denied for function %s", get_func_name(function));
    }
  }
  if (const std::optional<Oid> table = table_with_unchecked_keys(alternative.key_checked))
    return psprintf("a foreign key of \"%s\" may still have to be checked", get_rel_name(*table));
  // A key is checked against the latest rows. One that was free there may be taken in the snapshot.
  for (const Oid table : each<Oid>(own_writes_may_break_keys() ? alternative.constrained : NIL)) {
    if (holds_lock(table, RowExclusiveLock)) {
      return psprintf("this transaction's snapshot may show a key of \"%s\" twice",
                      get_rel_name(table));
    }
  }
  for (const TransactionId creator : each<Oid>(alternative.proof_xids)) {
    if (!sees_constraint(creator, query->snapshot)) {
      return "the snapshot is older than a constraint on which the match relies";
    }
  }
  return nullptr;
}

bool try_lock_targets(const Alternative& alternative) {
  for (const RangeTblEntry* entry : each<RangeTblEntry>(alternative.plan->rtable)) {
    if (entry->rtekind == RTE_RELATION && entry->rellockmode != AccessShareLock &&
        !ConditionalLockRelationOid(entry->relid, entry->rellockmode)) {
      return false;
    }
  }
  return true;
}

List* locks_for(Oid view) {
  if (!ConditionalLockRelationOid(view, AccessShareLock)) return list_make1_oid(view);
  List* relations = with_indexes(view);
  UnlockRelationOid(view, AccessShareLock);
  return relations;
}

}  // namespace livemv
