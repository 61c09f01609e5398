#include "capture/log_trim.hpp"
#include "capture/freshness.hpp"
#include "capture/log.hpp"
#include "catalog/settings.hpp"

namespace livemv {
namespace {

// So many rows of other views are not worth stepping over.
constexpr int many_rows = 64;

// The worker goes on to read nothing in a snapshot older than the active one.
bool has_one_snapshot() { return MyBackendType == B_BG_WORKER && !IsolationUsesXactSnapshot(); }

// Tells which log rows are needed no more.
class Audiences {
 public:
  // A recomputation removes the markers that it can lock, and only then takes its snapshot. So a
  // view needs no committed row for as long as this transaction holds one of its markers.
  explicit Audiences(bool holds_markers) : holds_markers_(holds_markers) {}

  // Views are mostly folded in order, so the last is the likeliest to need the row.
  bool have_passed(const LogRow& row, Oid except = InvalidOid) {
    return std::all_of(row.audience.rbegin(), row.audience.rend(), [&](const Listener& listener) {
      return listener.view == except || position_of(listener.view).sees(row.xid);
    });
  }

 private:
  const LogPosition& position_of(Oid relid) {
    const InContext scope(context_);
    const auto known = positions_.find(relid);
    return known != positions_.end()
               ? known->second
               : positions_.emplace(relid, read_position(relid)).first->second;
  }

  // The lock shows that no command is about to announce the view as a live one.
  LogPosition read_position(Oid relid) const {
    LogPosition position(static_cast<varlena*>(nullptr));
    if (!ConditionalLockRelationOid(relid, RowShareLock)) return position;
    const LiveView* view = find_live_view(relid);
    if (view == nullptr) {
      position.end = UINT64_MAX;
    } else if (const Journal journal(*view, holds_markers_ ? Access::write_if_free : Access::peek);
               journal.is_open()) {
      position = LogPosition(journal.position(&oldest_));
      if (holds_markers_ && journal.hold(EntryKind::marker)) {
        keep_age(*view, journal);
        position = LogPosition(GetActiveSnapshot());
      }
    }
    UnlockRelationOid(relid, RowShareLock);
    return position;
  }

  // The rows that are about to go may be older than the marker, and max_staleness counts from them.
  static void keep_age(const LiveView& view, const Journal& journal) {
    std::optional<Entry> marker = journal.first(SnapshotSelf, EntryKind::marker);
    const TimestampTz since = own_freshness(view, GetActiveSnapshot()).since.value_or(0);
    if (!marker || marker->at <= since) return;
    marker->at = since;
    journal.add(*marker);
  }

  // This transaction's snapshots all see its deletions, so each must see the positions that
  // allowed them.
  static SnapshotData seen_by_all() {
    SnapshotData oldest = *GetActiveSnapshot();
    if (has_one_snapshot()) return oldest;
    oldest.xmin = oldest.xmax = MyProc->xmin;
    oldest.xcnt = oldest.subxcnt = 0;
    oldest.suboverflowed = false;
    return oldest;
  }

  bool holds_markers_;
  mutable SnapshotData oldest_ = seen_by_all();
  MemoryContext context_ = CurrentMemoryContext;
  Map<Oid, LogPosition> positions_;
};

}  // namespace

void pass_log(const LiveView& view, const Journal& journal) {
  Snapshot snapshot = GetActiveSnapshot();
  clear_pending(view.relid);
  if (const Log log(Access::write); log.is_open()) {
    Audiences audiences(false);
    const bool is_swept = MyBackendType == B_BG_WORKER && settings::worker();
    int needed = 0;
    log.scan_pending(view, LogPosition(journal.position(snapshot)), snapshot,
                     [&](const LogRow& row) {
                       // The worker will sweep what it steps over.
                       if (!audiences.have_passed(row, view.relid))
                         return !is_swept || ++needed <= many_rows;
                       log.remove(row, snapshot);
                       return true;
                     });
  }
  journal.move_position(LogPosition(snapshot).bytes());
}

bool trails_log(const LiveView& view) {
  const Journal journal(view, Access::peek);
  const Log log(Access::peek);
  if (!view.can.takes_changes || !journal.is_open() || !log.is_open()) return false;
  const LogPosition position(journal.position(GetActiveSnapshot()));
  int others = 0;
  bool is_pending = false;
  for (const Source& source : view.definition->inputs()) {
    log.scan_unseen(log_key(source), position, GetActiveSnapshot(), [&](const LogRow& row) {
      is_pending = is_pending || row.listener(view.relid) != nullptr;
      return !is_pending && ++others <= many_rows;
    });
  }
  return !is_pending && others > many_rows;
}

void sweep_log(Sweep sweep) {
  const Log log(Access::write_if_free);
  Audiences audiences(has_one_snapshot());
  int64 source = 0;
  for (bool done = !log.is_open(); !done; ++source) {
    int needed = 0;
    done = log.scan_from(source, GetActiveSnapshot(), [&](const LogRow& row) {
      if (std::exchange(source, row.source) != row.source) needed = 0;
      if (!audiences.have_passed(row)) return sweep == Sweep::whole || ++needed <= many_rows;
      log.remove(row, GetActiveSnapshot());
      needed = 0;
      return true;
    });
  }
}

}  // namespace livemv
