// update_candidates, refresh_candidate, invalidate_candidate, candidates and explain_rewrite.
#include "catalog/candidates.hpp"
#include "api/entry.hpp"

#include "api/arguments.hpp"
#include "api/result.hpp"
#include "capture/freshness.hpp"
#include "maintain/maintain.hpp"
#include "pg/rights.hpp"
#include "rewrite/plan/explain_rewrite.hpp"
#include "rewrite/plan/view_index.hpp"
#include "shards/reports.hpp"

namespace livemv {
namespace {

// Returns the live view that the argument names, or null. If there is one, this locks the candidate
// set.
const LiveView* view_to_change(FunctionCallInfo fcinfo, const char* function) {
  AcceptInvalidationMessages();
  const Oid relid = relation_if_any(fcinfo);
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
             exact_freshness(*locked, GetActiveSnapshot()).standing == Standing::fresh) {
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

// Like VACUUM, this function skips the views that the caller does not own.
LIVEMV_ENTRY(livemv_update_candidates) {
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
  PG_RETURN_INT32(static_cast<int32>(all_candidates().size()));
}

LIVEMV_ENTRY(livemv_refresh_candidate) {
  const LiveView* view = view_to_change(fcinfo, "livemv.refresh_candidate()");
  PG_RETURN_BOOL(view != nullptr && analyze_again(*view));
}

LIVEMV_ENTRY(livemv_invalidate_candidate) {
  const LiveView* view = view_to_change(fcinfo, "livemv.invalidate_candidate()");
  PG_RETURN_BOOL(view != nullptr && withdraw_candidate(*view));
}

LIVEMV_ENTRY(livemv_candidates) {
  ResultRows rows(fcinfo);
  AcceptInvalidationMessages();
  for (const Oid relid : all_candidates()) {
    CHECK_FOR_INTERRUPTS();
    const LiveView* view = find_live_view(relid);
    if (view == nullptr || (!PG_ARGISNULL(0) && !reads(*view, PG_GETARG_OID(0)))) continue;
    rows.add({view->relid, sources_of(*view), readiness(*view)});
  }
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_explain_rewrite) {
  ResultRows rows(fcinfo);
  with_callers_code([&] {
    const char* statement = text_to_cstring(PG_GETARG_TEXT_PP(0));
    Vector<ViewVerdict> verdicts = explain_rewrite(statement);
    explain_on_shards(statement, verdicts);
    for (const ViewVerdict& row : verdicts) rows.add({row.view, row.used, row.reason});
  });
  PG_RETURN_VOID();
}

}  // namespace livemv
