#include "locking/source_locks.hpp"
#include "catalog/load_view.hpp"
#include "catalog/maintained_table.hpp"
#include "pg/locks.hpp"

namespace livemv {
namespace {

// Lists parents before their children, as writers lock them, and otherwise goes by OID.
Vector<Oid> in_lock_order(const Definition& definition) {
  Set<std::pair<bool, Oid>> ordered;
  for (const Source& source : definition.sources) {
    for (const Oid table : source.tables) ordered.emplace(table != source.relid, table);
  }
  for (const Oid relid : definition.relations) {
    if (get_rel_relkind(relid) == RELKIND_VIEW) ordered.emplace(false, relid);
  }
  Vector<Oid> relations;
  for (const auto& [is_child, relid] : ordered) relations.push_back(relid);
  return relations;
}

}  // namespace

WantedLock lock_on_source(Oid relid, LOCKMODE table_mode) {
  switch (get_rel_relkind(relid)) {
    case RELKIND_RELATION:
    case RELKIND_PARTITIONED_TABLE:
      return {relid, table_mode};
    case RELKIND_MATVIEW:
      return {relid, ShareLock};
    default:
      return {relid, AccessShareLock};
  }
}

void want_sources(const Definition& definition, LOCKMODE mode, Vector<WantedLock>& locks) {
  for (const Oid relid : in_lock_order(definition)) locks.push_back(lock_on_source(relid, mode));
}

// A transaction that has read a table, as CREATE MATERIALIZED VIEW has, must not queue for it
// behind a writer that goes on to truncate or alter it: the server would fail that writer at once.
void wait_for_writers_of_read_sources(Oid view) {
  Vector<Oid> read;
  for (const Oid relid : in_lock_order(*analyze_view(view))) {
    if (holds_lock(relid, AccessShareLock)) read.push_back(relid);
  }
  wait_for_writers_of(read);
}

void lock_sources(Oid view, LOCKMODE mode) {
  wait_for_writers_of_read_sources(view);
  lock_against_writers([&] {
    Vector<WantedLock> locks;
    want_sources(*analyze_view(view), mode, locks);
    return locks;
  });
}

void wait_for_writers(const Definition& definition) {
  wait_for_writers_of(in_lock_order(definition));
}

int count_writers(const Definition& definition) {
  int most = 0;
  for (const Source& source : definition.sources) {
    most = std::max(most, static_cast<int>(writers_of(source.relid).size()));
  }
  return most;
}

}  // namespace livemv
