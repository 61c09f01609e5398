// The event triggers. They load the library where it is not preloaded, in time for its hook to see
// the command, and note what that hook is not told.
#include "analysis/definition/function_body.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "api/entry.hpp"
#include "capture/feed.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/settings.hpp"
#include "commands/lifecycle.hpp"
#include "commands/refresh.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/follow.hpp"
#include "ddl/guard.hpp"
#include "ddl/partitions.hpp"
#include "ddl/table_rules.hpp"
#include "ddl/unseen_writes.hpp"
#include "maintain/maintain.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

// The command that may have loaded the library, until another one starts.
const Node* first_command = nullptr;

Oid relation_named(const RangeVar* name) { return RangeVarGetRelid(name, NoLock, true); }

// The object access hook hears nothing of grants, of row-level security, or of a concurrent
// detach's first half.
void note_altered(const Node* statement) {
  if (const auto* alter = as<AlterTableStmt>(statement)) {
    ddl_events().relations.insert(relation_named(alter->relation));
  } else if (const auto* grant = as<GrantStmt>(statement)) {
    if (grant->objtype != OBJECT_TABLE || grant->targtype != ACL_TARGET_OBJECT) return;
    for (const auto* name : each<RangeVar>(grant->objects)) {
      ddl_events().relations.insert(relation_named(name));
    }
  }
}

void before_command(const Node* statement) {
  static bool is_first = true;
  first_command = std::exchange(is_first, false) ? statement : nullptr;
  guard_statement(statement);
  ddl_events().departing.clear();  // of a command that failed
  if (IsA(statement, IndexStmt)) ddl_events().created.clear();
  note_altered(statement);
}

void after_create_index(const IndexStmt& statement) {
  const Oid table = relation_named(statement.relation);
  if (!OidIsValid(table)) return;
  if (statement.unique) ddl_events().relations.insert(table);

  const auto options = find_options_index(table);
  if (options && ddl_events().created.contains(options->index)) {
    claim_id(table);
    // A restore's view is not populated, and must come back whatever has become of its definition.
    if (const LiveView* view = find_live_view(table);
        view != nullptr && view->populated && !view->is_table())
      require_acceptable(table, *view->definition, view->options);
    ddl_events().relations.insert(table);
    CacheInvalidateRelcacheByRelid(table);
  }
}

// The library was loaded too late to take the command over, so the server ran it its own way.
void after_missed_refresh(const RefreshMatViewStmt& statement) {
  const Oid named = relation_named(statement.relation);
  const Oid view = defined_by(named);
  if (view != named) empty_holder(named);
  if (find_live_view(view) != nullptr && !statement.skipData) {
    revive(view);
    refresh_live_view(view, statement.concurrent ? Method::merge : Method::swap);
    if (view == named) restart_feed(*find_live_view(view));
  }
  outdate_readers(view);
}

// A connection that has compiled a function keeps the type that %TYPE then stood for, and would
// compute a view's rows with that.
void after_alter_table(const AlterTableStmt& statement) {
  bool retypes = false;
  for (const auto* command : each<AlterTableCmd>(statement.cmds)) {
    retypes |= command->subtype == AT_AlterColumnType;
  }
  if (!retypes) return;
  const Oid row_type = get_rel_type_id(relation_named(statement.relation));
  Set<Oid> functions;
  for (const Oid relid : enrolled_views()) {
    const LiveView* view = find_live_view(relid);
    if (view == nullptr || std::ranges::count(view->definition->types, row_type) == 0) continue;
    functions.insert(view->definition->functions.begin(), view->definition->functions.end());
    ddl_events().relations.insert(relid);
  }
  for (const Oid function : functions) {
    if (may_borrow_type(function)) recompile_function(function);
  }
}

void revisit_all_views() {
  for (const Oid view : enrolled_views()) {
    ddl_events().relations.insert(view);
    CacheInvalidateRelcacheByRelid(view);
  }
}

void after_command(const Node* statement) {
  CommandCounterIncrement();
  follow_departures();
  notice_unseen_writes();
  note_altered(statement);
  if (const auto* index = as<IndexStmt>(statement)) after_create_index(*index);
  if (const auto* alter = as<AlterTableStmt>(statement)) {
    with_borrowed_views([&] { after_alter_table(*alter); });
  }
  if (const auto* refresh = as<RefreshMatViewStmt>(statement)) {
    if (statement == first_command && !settings::preloaded()) after_missed_refresh(*refresh);
  }
  if (const auto* update = as<AlterExtensionStmt>(statement)) {
    if (strcmp(update->extname, "livemv") == 0) revisit_all_views();
  }
  if (IsA(statement, CreateExtensionStmt)) {
    if (changes_capture(reinterpret_cast<const CreateExtensionStmt*>(statement)->extname))
      revisit_all_views();
  }
  follow_ddl();
}

}  // namespace

LIVEMV_ENTRY(livemv_follow_ddl) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("livemv.follow_ddl() must be called as an event trigger"));
  }
  if (IsBinaryUpgrade || !find_extension()) PG_RETURN_VOID();

  const auto* data = reinterpret_cast<EventTriggerData*>(fcinfo->context);
  const std::string_view event = data->event;
  if (event == "ddl_command_start") {
    before_command(data->parsetree);
  } else if (event == "table_rewrite") {
    ddl_events().rewritten.insert(
        DatumGetObjectId(OidFunctionCall0(F_PG_EVENT_TRIGGER_TABLE_REWRITE_OID)));
  } else {
    after_command(data->parsetree);
  }
  PG_RETURN_VOID();
}

}  // namespace livemv
