#include "shards/node.hpp"

#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/wake.hpp"
#include "commands/lifecycle.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/follow.hpp"
#include "ddl/source_capture.hpp"
#include "locking/view_locks.hpp"
#include "pg/locks.hpp"
#include "pg/objects.hpp"
#include "pg/query.hpp"
#include "pg/reshape.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"
#include "pg/view_rule.hpp"
#include "pg/view_text.hpp"
#include "shards/citus.hpp"

namespace livemv {
namespace {

// The caller's own transaction may hold a shard, through another connection.
constexpr int lock_milliseconds = 1000;

Oid store() { return find_extension().value_or(Extension{}).store; }

uint64 hash_text(const char* text, uint64 seed) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(text),
                             static_cast<int>(strlen(text)), seed);
}

const char* prefix_for(uint64 id) {
  return psprintf("%s%016llx_", shard_view_name.data(), static_cast<unsigned long long>(id));
}

Map<Oid, uint64> shard_views(const char* prefix) {
  Map<Oid, uint64> ids;
  scan_relations_named(prefix, [&](const FormData_pg_class& row) {
    if (row.relnamespace == store() && row.relkind == RELKIND_MATVIEW)
      ids[row.oid] = strtoull(NameStr(row.relname) + shard_view_name.size(), nullptr, 16);
  });
  return ids;
}

// The caller's own transaction may have read the shards. So their triggers go only if that takes no
// wait, and otherwise when the background worker next calls.
void drop_views(const Vector<Oid>& views) {
  lock_against_writers([&] {
    Vector<WantedLock> locks;
    for (const Oid view : views) {
      for (const Oid table : tables_read_by(view)) locks.push_back({table, ShareLock});
      locks.push_back({view, AccessExclusiveLock});
    }
    return locks;
  });
  for (const Oid view : views) {
    if (relation_row(view)) drop_object(RelationRelationId, view);
  }
  follow_ddl();
}

void drop_own_views(const Vector<Oid>& views) {
  for (const Oid view : views) must_own_relation(view);
  drop_views(views);
}

bool is_copy(Oid relid) {
  return find_options_index(relid).value_or(OptionsIndex{}).enrollment.copied != 0;
}

void keep_copy(const ShardedView& view, Enrollment enrollment, Oid owner) {
  for (const Oid found : views_with_id(enrollment.id)) {
    must_own_relation(found);
    const uint64 copied = find_options_index(found).value_or(OptionsIndex{}).enrollment.copied;
    if (copied == 0 || copied == view.hash()) return;  // the coordinator has the original
    drop_own_views({found});
  }
  // A view of this name that has had another id gives way.
  const Oid schema = get_namespace_oid(view.schema, false);
  if (const Oid namesake = get_relname_relid(view.name, schema); is_copy(namesake))
    drop_own_views({namesake});
  LookupCreationNamespace(view.schema);  // it checks the right to create there

  const Oid copy = define_materialized_view(view.name, schema, owner,
                                            parse_portable_text(view.definition, owner));
  enrollment.copied = view.hash();
  enrollment.options.on_stale.reset();
  enrollment.options.max_staleness.reset();
  store_enrollment(copy, enrollment);
}

// Null if this node lacks one of its shards.
Query* parse_fragment(const char* text, Oid owner) {
  Query* query = nullptr;
  ErrorData* error = attempt([&] { query = parse_portable_text(text, owner); });
  if (error != nullptr && error->sqlerrcode != ERRCODE_UNDEFINED_TABLE) ReThrowError(error);
  // Citus names a column for its aggregate.
  for (TargetEntry* output : each<TargetEntry>(query != nullptr ? outputs_of(query) : NIL))
    output->resname = psprintf("c%d", output->resno);
  return query;
}

Vector<Oid> keep_shard_views(const ShardedView& view, const Enrollment& original, Oid owner) {
  Map<Oid, uint64> unwanted = shard_views(prefix_for(original.id));
  const uint64 seed = hash_text(encode({.options = original.options}), owner);
  Vector<Oid> made;
  for (const char* fragment : view.fragments) {
    CHECK_FOR_INTERRUPTS();
    const char* name = psprintf("%s%016llx", prefix_for(original.id),
                                static_cast<unsigned long long>(hash_text(fragment, seed)));
    if (const Oid found = get_relname_relid(name, store()); OidIsValid(found)) {
      unwanted.erase(found);
    } else if (const Query* query = parse_fragment(fragment, owner)) {
      const Oid relid = made.emplace_back(define_materialized_view(name, store(), owner, query));
      Enrollment enrollment{unused_id(), original.options};
      const Definition& definition = *analyze_view(relid);
      require_acceptable(relid, definition, enrollment.options);
      pin_settings(enrollment, definition);
      store_enrollment(relid, enrollment);
    }
  }
  Vector<Oid> going;
  for (const auto& [relid, id] : unwanted) going.push_back(relid);
  drop_own_views(going);
  return made;
}

}  // namespace

uint64 ShardedView::hash() const {
  uint64 hash = 0;
  for (const char* text : {enrollment, owner, schema, name, definition})
    hash = hash_text(text, hash);
  return hash | 1;
}

const char* shard_view_prefix(uint64 id) {
  return psprintf("%s.%s", get_namespace_name(store()), prefix_for(id));
}

Vector<Oid> keep_on_node(const ShardedView& view) {
  const std::optional<Enrollment> enrollment = decode(view.enrollment);
  if (!enrollment)
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the view's options are malformed"));
  const Oid owner = get_role_oid(view.owner, false);
  if (!has_privs_of_role(GetUserId(), owner))
    aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_MATVIEW, view.name);
  Vector<Oid> made;
  with_lock_timeout(lock_milliseconds, [&] {
    keep_copy(view, *enrollment, owner);
    share_on_node(enrollment->id, view.readers, true);
    made = keep_shard_views(view, *enrollment, owner);
    follow_ddl();
  });
  wake_worker();
  return made;
}

void share_on_node(uint64 id, const Readers& readers, bool grants) {
  for (const Oid view : views_with_id(id)) {
    if (!is_copy(view)) continue;
    must_own_relation(view);
    revoke_from_others(view, readers);
    if (grants) grant_to(view, readers);
  }
}

void drop_on_node(const Set<uint64>& ids, bool others) {
  Map<Oid, uint64> kept = shard_views(shard_view_name.data());
  for (const Oid relid : enrolled_views()) {
    const auto stored = find_options_index(relid);
    if (stored && stored->enrollment.copied != 0) kept[relid] = stored->enrollment.id;
  }
  Vector<Oid> going;
  for (const auto& [relid, id] : kept) {
    if (ids.contains(id) != others) going.push_back(relid);
  }
  with_lock_timeout(lock_milliseconds, [&] {
    drop_own_views(going);
    if (!others || !superuser()) return;
    // A view that has gone may have left its triggers.
    for (const TextRow& row :
         ask("SELECT DISTINCT tgrelid FROM pg_trigger WHERE tgfoid = 'livemv.capture'::regproc")) {
      if (has_unused_triggers(atooid(row[0]))) ddl_events().abandoned.insert(atooid(row[0]));
    }
    follow_ddl();
  });
}

void make_way_for(const AlterTableStmt& command) {
  const Oid table = RangeVarGetRelid(command.relation, NoLock, true);
  Vector<AttrNumber> columns;
  for (const AlterTableCmd* step : each<AlterTableCmd>(OidIsValid(table) ? command.cmds : NIL)) {
    if (step->subtype != AT_AlterColumnType && step->subtype != AT_DropColumn) continue;
    if (const AttrNumber attno = get_attnum(table, step->name); attno > 0) columns.push_back(attno);
  }
  if (columns.empty() || !acts_as_owner(GetUserId(), table)) return;
  Vector<Oid> going;
  for (const Oid view : views_using(table, columns)) {
    if (is_shard_view(view) || is_copy(view)) going.push_back(view);
  }
  if (!going.empty()) drop_views(going);
}

}  // namespace livemv
