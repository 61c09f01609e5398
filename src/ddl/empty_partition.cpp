#include "ddl/empty_partition.hpp"

#include "capture/freshness.hpp"
#include "locking/fold_locks.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

List* parents_named_by(const Node* statement) {
  if (const auto* create = as<CreateStmt>(statement)) return create->inhRelations;
  const auto* alter = as<AlterTableStmt>(statement);
  const bool attaches = alter != nullptr && list_length(alter->cmds) == 1 &&
                        nth<AlterTableCmd>(alter->cmds, 0)->subtype == AT_AttachPartition;
  return attaches ? list_of(alter->relation) : NIL;
}

// Whether the table has no pages, and so is empty in every snapshot. The command holds the table's
// lock.
bool is_empty(Oid relid) {
  Relation table = try_relation_open(relid, AccessShareLock);
  if (table == nullptr) return false;
  const bool empty = RelationGetNumberOfBlocks(table) == 0;
  relation_close(table, NoLock);
  return empty;
}

}  // namespace

void note_fingerprints(const Node* statement) {
  Map<Oid, uint64>& fingerprints = ddl_events().fingerprints;
  fingerprints.clear();
  for (const auto* parent : each<RangeVar>(parents_named_by(statement))) {
    for (const Oid reader : live_views_reading(RangeVarGetRelid(parent, NoLock, true))) {
      const LiveView* view = find_live_view(reader);
      if (view == nullptr || view->problem != nullptr) continue;
      fingerprints[reader] = view->definition->fingerprint;
    }
  }
}

bool carry_over_fingerprint(const LiveView& view, const DdlEvents& notes) {
  const auto before = notes.fingerprints.find(view.relid);
  if (before == notes.fingerprints.end() || view.definition->has_foreign_table ||
      !std::ranges::all_of(notes.relinked, is_empty)) {
    return false;
  }
  // A refresh that is under way will record a fingerprint of its own.
  return try_lock_for_writer(view.relid) && carry_refresh_over(view, before->second);
}

}  // namespace livemv
