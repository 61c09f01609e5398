#include "shards/commands.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "catalog/options_index.hpp"
#include "catalog/wake.hpp"
#include "pg/catalogs.hpp"
#include "pg/code_guard.hpp"
#include "pg/scoped.hpp"
#include "shards/coordinator.hpp"

namespace livemv {
namespace {

struct DroppedView {
  Oid schema;
  NameData name;
  const char* enrollment;
};
Vector<DroppedView>* dropped = nullptr;  // by the running top-level command, in TopTransactionContext
TimestampTz dropped_in = 0;  // when that began

void revive_if_recreated(const CreateTableAsStmt& creation) {
  const auto row = relation_row(RangeVarGetRelid(creation.into->rel, NoLock, true));
  if (!row || row->relkind != RELKIND_MATVIEW || find_options_index(row->oid)) return;
  for (const DroppedView& view : *dropped) {
    std::optional<Enrollment> enrollment = decode(view.enrollment);
    if (!enrollment || view.schema != row->relnamespace || strcmp(NameStr(view.name), NameStr(row->relname)) != 0) continue;
    enrollment->id = unused_id();
    without_others_code([&] { store_enrollment(row->oid, *enrollment); });
    return wake_worker();
  }
}

bool may_change_views(const Node* statement) {
  constexpr std::array kinds{T_AlterObjectSchemaStmt, T_AlterTableStmt, T_CreateTableAsStmt, T_DropStmt,
                             T_GrantStmt, T_RefreshMatViewStmt, T_RenameStmt};
  return std::ranges::count(kinds, nodeTag(statement)) > 0;
}

}  // namespace

void run_beside_shards(PlannedStmt* plan, ProcessUtilityContext context, NextUtility next) {
  if (!is_citus_preloaded() || !may_change_views(plan->utilityStmt)) return next(plan);
  if (context == PROCESS_UTILITY_TOPLEVEL) {
    keeping_nodes_in_step([&] { next(plan); });
    if (dropped != nullptr) dropped->clear();
    return;
  }
  next(plan);
  const auto* creation = as<CreateTableAsStmt>(plan->utilityStmt);
  if (creation != nullptr && dropped != nullptr && dropped_in == GetCurrentStatementStartTimestamp())
    revive_if_recreated(*creation);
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
