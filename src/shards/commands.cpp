#include "shards/commands.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "catalog/extension.hpp"
#include "catalog/options_index.hpp"
#include "catalog/wake.hpp"
#include "pg/catalogs.hpp"
#include "pg/code_guard.hpp"
#include "pg/scoped.hpp"
#include "pg/view_rule.hpp"
#include "shards/coordinator.hpp"
#include "shards/node.hpp"

namespace livemv {
namespace {

struct DroppedView {
  Oid schema;
  NameData name;
  const char* enrollment;
};
Vector<DroppedView>* dropped =
    nullptr;                 // by the running top-level command, in TopTransactionContext
TimestampTz dropped_in = 0;  // when that began

// The enrollment of the view that this command creates again, if it does.
std::optional<Enrollment> earlier_life_of(const CreateTableAsStmt& creation) {
  if (creation.objtype != OBJECT_MATVIEW || dropped == nullptr ||
      dropped_in != GetCurrentStatementStartTimestamp())
    return std::nullopt;
  const Oid schema = RangeVarGetCreationNamespace(creation.into->rel);
  for (const DroppedView& view : *dropped) {
    if (view.schema == schema && strcmp(NameStr(view.name), creation.into->rel->relname) == 0)
      return decode(view.enrollment);
  }
  return std::nullopt;
}

// Citus converts co-located tables one by one, and cannot compute a view that joins them in
// between. So a view whose stored rows nobody is served comes back empty, and stale.
void create_again(PlannedStmt* plan, Enrollment enrollment, NextUtility next) {
  plan = copy(plan);
  IntoClause* into = cast<CreateTableAsStmt>(plan->utilityStmt)->into;
  const Options& options = enrollment.options;
  const bool is_left_empty = !into->skipData && options.maintenance != Maintenance::manual &&
                             !options.refresh_every && options.on_stale != OnStale::serve;
  into->skipData |= is_left_empty;
  const bool existed = OidIsValid(RangeVarGetRelid(into->rel, NoLock, true));
  next(plan);
  const Oid view = RangeVarGetRelid(into->rel, NoLock, false);
  if (existed || find_options_index(view)) return;
  enrollment.id = unused_id();
  without_others_code([&] { store_enrollment(view, enrollment); });
  if (is_left_empty) mark_populated(view);
  wake_worker();
}

bool may_change_views(const Node* statement) {
  constexpr std::array kinds{
      T_AlterObjectSchemaStmt, T_AlterTableStmt, T_CreateTableAsStmt, T_DropStmt, T_GrantStmt,
      T_RefreshMatViewStmt,    T_RenameStmt};
  return std::ranges::count(kinds, nodeTag(statement)) > 0;
}

}  // namespace

void run_beside_shards(PlannedStmt* plan, ProcessUtilityContext context, NextUtility next) {
  if (!is_citus_preloaded() || !may_change_views(plan->utilityStmt)) return next(plan);
  if (const auto* alteration = as<AlterTableStmt>(plan->utilityStmt);
      alteration != nullptr && find_extension())
    without_others_code([&] { make_way_for(*alteration); });
  if (context == PROCESS_UTILITY_TOPLEVEL) {
    keeping_nodes_in_step([&] { next(plan); });
    if (dropped != nullptr) dropped->clear();
    return;
  }
  if (IsA(plan->utilityStmt, GrantStmt))
    return keeping_nodes_in_step([&] { next(plan); }, Filling::after_commit);
  const auto* creation = as<CreateTableAsStmt>(plan->utilityStmt);
  const std::optional<Enrollment> earlier =
      creation != nullptr ? earlier_life_of(*creation) : std::nullopt;
  earlier ? create_again(plan, *earlier, next) : next(plan);
}

void remember_if_options_index(Oid relid) {
  const auto stored = is_citus_preloaded() ? read_options_index(relid) : std::nullopt;
  const auto row = stored ? relation_row(stored->view) : std::nullopt;
  if (!stored || !row || stored->enrollment.copied != 0) return;
  const InContext in_transaction(TopTransactionContext);
  if (dropped == nullptr) {
    auto* forget = create<MemoryContextCallback>();
    forget->func = [](void*) { dropped = nullptr; };
    MemoryContextRegisterResetCallback(TopTransactionContext, forget);
    dropped = create<Vector<DroppedView>>();
  }
  if (dropped_in != GetCurrentStatementStartTimestamp()) dropped->clear();
  dropped_in = GetCurrentStatementStartTimestamp();
  dropped->push_back({row->relnamespace, row->relname, encode(stored->enrollment)});
}

}  // namespace livemv
