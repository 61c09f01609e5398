// A reader of the union may go on to write a member, so the locks are taken together, and in the
// order that holds up its readers last:
//   1. the members that come or go, against their writers;
//   2. the live views' refresh locks. Writers of other sources then log their changes and never
//      fold under the old rule, so they need not be waited for, unless a branch comes or goes;
//   3. the union itself.
#include "commands/union_change.hpp"

#include "analysis/definition/inheritance.hpp"
#include "analysis/definition/pool.hpp"
#include "capture/outdate.hpp"
#include "catalog/dependents.hpp"
#include "catalog/maintained_table.hpp"
#include "ddl/ddl_events.hpp"
#include "ddl/follow.hpp"
#include "ddl/source_capture.hpp"
#include "locking/source_locks.hpp"
#include "maintain/commit/membership.hpp"
#include "maintain/prepared.hpp"
#include "pg/catalogs.hpp"
#include "pg/errors.hpp"
#include "pg/objects.hpp"
#include "pg/view_rule.hpp"

namespace livemv {
namespace {

// Returns the live views on the union that are populated and have a journal, by depth and then OID.
Vector<const LiveView*> running_views_on(Oid view) {
  Vector<const LiveView*> readers;
  for (const Oid relid : live_views_reading(view)) {
    const LiveView* reader = find_live_view(relid);
    if (reader != nullptr && reader->can.is_running) {
      readers.push_back(reader);
    }
  }
  std::ranges::sort(readers, {},
                    [](const LiveView* reader) { return std::pair(reader->depth, reader->relid); });
  return readers;
}

// The locks that keep members, and what they read, from changing. Tables need one only if a live
// view is to follow them.
class MemberLocks {
 public:
  void add(Oid relid, const Vector<const LiveView*>& readers, bool is_new) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    const char kind = get_rel_relkind(relid);
    if (kind == RELKIND_VIEW) {
      if (!views_.insert(relid).second) return;
      wanted.push_back({relid, AccessShareLock});
      for (const Oid read : relations_named_by_view(relid)) {
        add(read, readers, is_new);
      }
    } else if (readers.empty() || is_built_in(relid)) {
      return;
    } else if (kind == RELKIND_MATVIEW) {
      add_table(relid, ShareLock);
    } else if (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) {
      for (const LiveView* reader : readers) {
        if (is_new) require_trigger_rights(relid, reader->owner);
      }
      for (const Oid table : family_of(relid, true).tables) add_table(table, ShareRowExclusiveLock);
    }
  }

  Vector<WantedLock> wanted;
  Set<Oid> tables;

 private:
  void add_table(Oid relid, LOCKMODE mode) {
    if (tables.insert(relid).second) wanted.push_back({relid, mode});
  }

  Set<Oid> views_;
};

class MemberChange {
 public:
  MemberChange(Oid view, const Set<Oid>& come, const Set<Oid>& gone)
      : view_(view), come_(come), gone_(gone) {}

  void run(const UnionRule& rule) {
    lock_against_writers([&] { return wanted_locks(); });
    prepare_tables();

    const Vector<const LiveView*> readers = running_views_on(view_);
    Set<Oid> folded;
    for (const LiveView* reader : readers) {
      if (moves_branch_ && succeeds(*reader, [&] { return fold_everything(*reader); })) {
        folded.insert(reader->relid);
      }
    }

    store_view_rule(view_, union_query(view_, rule));
    for (const LiveView* reader : readers) CacheInvalidateRelcacheByRelid(reader->relid);
    CommandCounterIncrement();

    Set<Oid> outdated;
    for (const LiveView* reader : readers) {
      if (!carry(*reader, folded.contains(reader->relid))) outdated.insert(reader->relid);
    }
    // The notes say that a view was replaced. Following them would lock all the sources of its
    // readers, so narrower notes take their place.
    discard_ddl_events();
    ddl_events().relations = outdated;
    ddl_events().relinked = leaving_.tables;
    for (const Oid relid : outdated) outdate(relid, "the members of a union have changed");
  }

 private:
  Vector<WantedLock> wanted_locks() {
    const Vector<const LiveView*> readers = running_views_on(view_);
    joining_ = {};
    leaving_ = {};
    for (const Oid member : come_) joining_.add(member, readers, true);
    for (const Oid member : gone_) leaving_.add(member, readers, false);
    Vector<WantedLock> locks = joining_.wanted;
    locks.insert(locks.end(), leaving_.wanted.begin(), leaving_.wanted.end());
    moves_branch_ = !std::ranges::all_of(come_, is_wholly_pooled) ||
                    !std::ranges::all_of(gone_, is_wholly_pooled);
    for (const LiveView* reader : readers) {
      if (moves_branch_) want_sources(*analyze_view(reader->relid), ShareRowExclusiveLock, locks);
    }
    for (const LiveView* reader : readers) {
      locks.push_back({reader->relid, RowExclusiveLock});
      locks.push_back({reader->relid, refresh_mode});
    }
    locks.push_back({view_, AccessExclusiveLock});
    return locks;
  }

  void prepare_tables() const {
    for (const Set<Oid>* tables : {&joining_.tables, &leaving_.tables}) {
      for (const Oid relid : *tables) {
        Relation table = try_relation_open(relid, NoLock);
        if (table == nullptr) continue;
        // If a running statement is writing the table, only a part of its changes would be
        // captured.
        CheckTableNotInUse(table, "change the unions of");
        const bool is_captured = table->rd_rel->relkind == RELKIND_RELATION &&
                                 table->rd_rel->relpersistence != RELPERSISTENCE_TEMP;
        CacheInvalidateRelcache(table);
        relation_close(table, NoLock);
        if (is_captured && tables == &joining_.tables) install_triggers(relid, Repair::missing);
      }
    }
  }

  // Work that fails is undone, and leaves the view to be recomputed.
  static bool succeeds(const LiveView& reader, FunctionRef<bool()> work) {
    bool done = false;
    const ErrorData* error = attempt([&] { done = work(); });
    if (error == nullptr) return done;
    if (error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ||
        error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE) {
      ReThrowError(const_cast<ErrorData*>(error));
    }
    discard_prepared(reader);
    if (const LiveView* now = find_live_view(reader.relid)) discard_prepared(*now);
    ereport(DEBUG1, errmsg_internal("livemv: recomputing %s after an error: %s", reader.name,
                                    unpack_sql_state(error->sqlerrcode)));
    return false;
  }

  static bool carry(const LiveView& before, bool folded) {
    const bool carried = succeeds(before, [&] {
      if (const LiveView* after = find_live_view(before.relid)) pin_new_settings(*after);
      return follow_members(before, folded);
    });
    const LiveView* after = find_live_view(before.relid);
    if (after != nullptr && after->problem != nullptr && before.problem == nullptr) {
      ereport(WARNING, errmsg("live view %s cannot follow the union's members", after->name),
              errdetail("It stays stale: %s", after->problem));
    }
    return carried;
  }

  Oid view_;
  const Set<Oid>& come_;
  const Set<Oid>& gone_;
  MemberLocks joining_;
  MemberLocks leaving_;
  bool moves_branch_ = false;
};

}  // namespace

void change_members(Oid view, const UnionRule& rule, const Set<Oid>& come, const Set<Oid>& gone) {
  follow_ddl();
  with_borrowed_views([&] { MemberChange(view, come, gone).run(rule); });
  follow_ddl();
}

}  // namespace livemv
