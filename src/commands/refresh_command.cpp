// REFRESH MATERIALIZED VIEW. Core runs it, and reports what is wrong with it, unless it recomputes
// a live view or livemv.parallel_refresh is on.
#include "capture/feed.hpp"
#include "capture/outdate.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/reentry.hpp"
#include "catalog/settings.hpp"
#include "commands/refresh.hpp"
#include "ddl/guard.hpp"
#include "ddl/table_load.hpp"
#include "pg/code_guard.hpp"
#include "pg/errors.hpp"
#include "pg/nodes.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {
namespace {

Oid view_named(const RefreshMatViewStmt* command, bool missing_ok) {
  return RangeVarGetRelid(command->relation, NoLock, missing_ok);
}

bool is_ours(const RefreshMatViewStmt* command) {
  if (command->skipData || XactReadOnly || IsInParallelMode()) return false;
  const Oid view = view_named(command, true);
  if (get_rel_relkind(view) != RELKIND_MATVIEW) return false;
  return settings::parallel_refresh() || find_live_view(defined_by(view)) != nullptr;
}

// Runs the refresh, and returns the OID of the view.
Oid refresh(const RefreshMatViewStmt* command, QueryCompletion* completion) {
  // An event trigger may have run since is_ours(), so look again.
  const Oid view = defined_by(view_named(command, false));
  check_may_refresh(view);
  refuse_if_ours(view, "refresh");
  if (const auto row = relation_row(view); command->concurrent && row && !row->relispopulated) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("CONCURRENTLY cannot be used when the materialized view is not populated"));
  }
  const Refreshed result = refresh_view(view, command->concurrent ? Method::merge : Method::swap);
  if (view != view_named(command, true)) end_restore_of(view);
  if (completion != nullptr) {
    SetQueryCompletion(completion, CMDTAG_REFRESH_MATERIALIZED_VIEW, result.counts.inserted);
  }
  return view;
}

// Event triggers see one REFRESH, and none of the DDL inside it.
void refresh_as_one_command(const RefreshMatViewStmt* command, QueryCompletion* completion) {
  ObjectAddress address{RelationRelationId, InvalidOid, 0};
  without_command_collection(
      [&] { without_others_code([&] { address.objectId = refresh(command, completion); }); });
  EventTriggerCollectSimpleCommand(address, InvalidObjectAddress, as_node(command));
}

void refresh_between_event_triggers(const RefreshMatViewStmt* command,
                                    QueryCompletion* completion) {
  const bool collecting = EventTriggerBeginCompleteQuery();
  with_cleanup(
      [&] {
        EventTriggerDDLCommandStart(as_node(command));
        refresh_as_one_command(command, completion);
        EventTriggerSQLDrop(as_node(command));
        EventTriggerDDLCommandEnd(as_node(command));
      },
      [&] {
        if (collecting) EventTriggerEndCompleteQuery();
      });
  CommandCounterIncrement();
}

// Core has changed the view's rows behind capture's back, and still holds its lock.
void after_core_refresh(const RefreshMatViewStmt* command) {
  const Oid view = view_named(command, true);
  if (!OidIsValid(view)) return;
  if (!command->skipData && find_live_view(view) != nullptr) {
    outdate(view, "it became live during a plain refresh");
    restart_feed(*find_live_view(view));
  }
  outdate_readers(view);
}

}  // namespace

void run_refresh_command(PlannedStmt* statement, NextUtility next, QueryCompletion* completion) {
  const auto* command = as<RefreshMatViewStmt>(statement->utilityStmt);
  if (command != nullptr) refuse_call_in_definition("REFRESH MATERIALIZED VIEW");
  // A script that refreshes every materialized view must not empty the log, and need not fail.
  if (command != nullptr && is_log(view_named(command, true))) return;
  if (command != nullptr && is_ours(command)) {
    refresh_between_event_triggers(command, completion);
    return;
  }
  next(statement);
  if (command != nullptr) after_core_refresh(command);
}

}  // namespace livemv
