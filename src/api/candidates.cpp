// update_candidates, refresh_candidate, invalidate_candidate and candidates.
#include "catalog/candidates.hpp"

#include "capture/freshness.hpp"
#include "pg/nodes.hpp"
#include "pg/rights.hpp"
#include "rewrite/view_index.hpp"

using namespace livemv;

namespace {

// Invalid for a name that no relation has, or could have.
Oid view_argument(FunctionCallInfo fcinfo) {
  if (get_fn_expr_argtype(fcinfo->flinfo, 0) == REGCLASSOID) return PG_GETARG_OID(0);
  List* parts = NIL;
  if (!SplitIdentifierString(text_to_cstring(PG_GETARG_TEXT_PP(0)), '.', &parts)) return InvalidOid;
  if (list_length(parts) == 3 &&
      strcmp(nth<char>(parts, 0), get_database_name(MyDatabaseId)) == 0) {
    parts = list_delete_first(parts);
  }
  if (parts == NIL || list_length(parts) > 2) return InvalidOid;
  char* schema = list_length(parts) == 2 ? nth<char>(parts, 0) : nullptr;
  return RangeVarGetRelid(makeRangeVar(schema, static_cast<char*>(llast(parts)), -1), NoLock, true);
}

// The live view that the argument names, or null. The set is locked if there is one.
const LiveView* view_to_change(FunctionCallInfo fcinfo, const char* function) {
  AcceptInvalidationMessages();
  const Oid relid = view_argument(fcinfo);
  if (!OidIsValid(relid) || find_live_view(relid) == nullptr) return nullptr;
  must_own_relation(relid);
  PreventCommandIfReadOnly(function);
  lock_candidates();
  return find_live_view(relid);
}

// Returns whether the view is now a candidate.
bool analyze_again(const LiveView& view) {
  if (!view.options.rewrite) return false;
  const char* failure = analysis_failure(view);
  if (failure == nullptr) {
    readmit_candidate(view);
    return true;
  }
  warn_of_removal(view, failure);
  withdraw_candidate(view);
  return false;
}

const char* readiness(const LiveView& view) {
  if (!ConditionalLockRelationOid(view.relid, AccessShareLock)) return "building";
  const LiveView* locked = find_live_view(view.relid);
  const char* state = "stale";
  if (locked != nullptr && !locked->populated) {
    state = "unpopulated";
  } else if (locked != nullptr &&
             freshness(*locked, GetActiveSnapshot()).standing == Standing::fresh) {
    state = "ready";
  }
  UnlockRelationOid(view.relid, AccessShareLock);
  return state;
}

Datum sources_of(const LiveView& view) {
  Vector<Datum> sources;
  for (const Source& source : view.definition->sources) {
    const Datum relid = ObjectIdGetDatum(source.relid);
    if (std::ranges::count(sources, relid) == 0) sources.push_back(relid);
  }
  return PointerGetDatum(construct_array(sources.data(), static_cast<int>(sources.size()),
                                         REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT));
}

bool reads(const LiveView& view, Oid relid) {
  return std::ranges::count(view.definition->relations, relid) > 0 ||
         std::ranges::any_of(view.definition->sources, [&](const Source& source) {
           return source.relid == relid || std::ranges::count(source.tables, relid) > 0;
         });
}

}  // namespace

// Like VACUUM, it leaves alone what the caller does not own.
LIVEMV_FUNCTION(livemv_update_candidates) {
  PreventCommandIfReadOnly("livemv.update_candidates()");
  AcceptInvalidationMessages();
  const auto owned = [](Oid view) { return acts_as_owner(GetUserId(), view); };
  const Vector<Oid> known = all_live_views();
  if (!known.empty() && std::ranges::none_of(known, owned)) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("must be owner of a live view to update the candidates"));
  }
  if (!known.empty()) lock_candidates();
  for (const Oid relid : all_live_views()) {
    CHECK_FOR_INTERRUPTS();
    const LiveView* view = owned(relid) ? find_live_view(relid) : nullptr;
    if (view != nullptr) analyze_again(*view);
  }
  PG_RETURN_INT32(static_cast<int32>(candidate_set().members.size()));
}

LIVEMV_FUNCTION(livemv_refresh_candidate) {
  const LiveView* view = view_to_change(fcinfo, "livemv.refresh_candidate()");
  PG_RETURN_BOOL(view != nullptr && analyze_again(*view));
}

LIVEMV_FUNCTION(livemv_invalidate_candidate) {
  const LiveView* view = view_to_change(fcinfo, "livemv.invalidate_candidate()");
  PG_RETURN_BOOL(view != nullptr && withdraw_candidate(*view));
}

LIVEMV_FUNCTION(livemv_candidates) {
  InitMaterializedSRF(fcinfo, 0);
  const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  AcceptInvalidationMessages();
  for (const Candidate& candidate : candidate_set().members) {
    CHECK_FOR_INTERRUPTS();
    const LiveView* view = find_live_view(candidate.relid);
    if (view == nullptr || (!PG_ARGISNULL(0) && !reads(*view, PG_GETARG_OID(0)))) continue;
    std::array values{ObjectIdGetDatum(view->relid), sources_of(*view),
                      CStringGetTextDatum(readiness(*view))};
    std::array<bool, values.size()> nulls{};
    tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
  }
  return 0;
}
