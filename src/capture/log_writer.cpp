#include "capture/log_writer.hpp"
#include "capture/crowd.hpp"
#include "capture/journal_memo.hpp"
#include "capture/log_records.hpp"
#include "capture/own_changes.hpp"
#include "capture/pending.hpp"
#include "capture/subscribers.hpp"
#include "catalog/settings.hpp"

namespace livemv {
namespace {

// A log row of this size fits in a page, where the server neither compresses nor moves it.
constexpr int log_row_bytes = 7000;
constexpr int row_overhead = 100;  // its other columns, its header and its index entry
// A log smaller than this is always kept. A view's log is weighed each time it grows by as much.
constexpr uint64 small_log_bytes = uint64{1} << 20;

// To hold a marker for each view costs a commit more than a log row for all. So the crowd's views
// are not weighed until their log is this large.
constexpr uint64 small_shared_log_bytes = uint64{64} << 20;

// Logging beside a marker is useless but right, so a connection looks for one only now and then.
std::array<uint8, 256> commits_since_look{};

// Folding a log costs about what reading as many bytes of the sources does.
uint64 largest_useful_log(const LiveView& view) {
  uint64 bytes = 0;
  for (const Source& source : view.definition->sources) {
    for (const Oid relid : source.tables) {
      if (!ConditionalLockRelationOid(relid, AccessShareLock)) return UINT64_MAX;
      if (Relation table = try_relation_open(relid, NoLock)) {
        if (RELKIND_HAS_STORAGE(table->rd_rel->relkind)) {
          bytes += table_relation_size(table, MAIN_FORKNUM);
        }
        relation_close(table, NoLock);
      }
      UnlockRelationOid(relid, AccessShareLock);
    }
  }
  return std::max(bytes, small_log_bytes);
}

uint64 logged_bytes(const LiveView& view, const Journal& journal) {
  if (settings::preloaded()) return pending_totals(view.relid).bytes;
  // With no running totals, one transaction in many reads the log.
  uint64 bytes = 0;
  const auto add = [&](const LogRow& row) {
    bytes += toast_raw_datum_size(PointerGetDatum(row.records)) + row_overhead;
    return true;
  };
  const bool reads = murmurhash32(GetTopTransactionId()) % 64 == 0 && journal.is_open();
  return reads && scan_log(view, journal, GetActiveSnapshot(), add) ? bytes : 0;
}

bool is_outgrown(const LiveView& view, const Journal& journal) {
  const uint64 logged = logged_bytes(view, journal);
  const uint64 weighed_at = settings::preloaded() ? logged : 0;
  if ((logged + own_totals(view.relid).bytes) / small_log_bytes == weighed_at / small_log_bytes)
    return false;
  Vector<uint64> counts(view.definition->inputs().size());
  const uint64 own = count_own_changes(view.relid, {counts.data(), counts.size()}).bytes;
  return (logged + own) / 2 > largest_useful_log(view);
}

// The views that can share the log rows of one table. They name the same source, have been given
// none of the records that another still needs, and get each column from the same place.
class Batch {
 public:
  Batch(int64 source, uint64 settled_to) : source_(source), settled_to_(settled_to) {}

  bool take(const Subscriber& subscriber, const Debt& debt, Lag why) {
    if (subscriber.log_key != source_ || debt.settled_to != settled_to_ ||
        (!audience_.empty() && audience_.back().view == subscriber.view)) {
      return false;
    }
    for (size_t i = 0; i < subscriber.attnos.size(); ++i) {
      const auto known = columns_.find(subscriber.attnos[i]);
      if (known != columns_.end() && !is_same(known->second.origin, subscriber.origins[i]))
        return false;
    }
    for (int i = 0; i < std::ssize(subscriber.attnos); ++i) {
      columns_.emplace(subscriber.attnos[i],
                       Column{subscriber.origins[i], TupleDescAttr(subscriber.columns, i)});
    }
    audience_.push_back({subscriber.view, debt.moves_members ? Lag::members : why});
    wanted_ |= subscriber.wanted;
    from_ = std::min(from_, debt.from);
    return true;
  }

  void write(const Log& log, const CapturedTable& captured) const {
    Vector<AttrNumber> attnos;
    for (const auto& [attno, column] : columns_) attnos.push_back(attno);
    RecordPacker packer({attnos.data(), attnos.size()});
    const RowBuffer row(captured.recorded->natts);
    PendingTotals totals{};
    Scratch scratch(few_rows);
    const auto flush = [&] {
      totals.changes += packer.changes();
      totals.bytes += packer.size() + row_overhead;
      log.add({source_,
               U64FromFullTransactionId(GetTopFullTransactionId()),
               GetCurrentTransactionStartTimestamp(),
               GetCurrentTimestamp(),
               packer.changes(),
               {audience_.data(), audience_.size()},
               packer.take()});
    };
    scan_records(captured, from_, [&](const Record& record) {
      if ((record.changed & wanted_) == 0) return;
      record.read(captured.recorded, row);
      pack(packer, record, row);
      if (packer.size() >= log_row_bytes) scratch.run(flush);
    });
    if (packer.changes() > 0) flush();
    for (const Listener& listener : audience_) add_pending(listener.view, totals);
  }

 private:
  struct Column {
    Origin origin;
    const FormData_pg_attribute* type;
  };

  static bool is_same(const Origin& one, const Origin& other) {
    if (one.label == 0 || other.label == 0)
      return one.label == other.label && one.position == other.position;
    return datumIsEqual(one.label, other.label, false, -1);
  }

  void pack(RecordPacker& packer, const Record& record, Row row) const {
    packer.add_change(record.removed != 0, (record.changed & row_came_or_went) != 0);
    for (const auto& [attno, column] : columns_) {
      const auto [position, label] = column.origin;
      if (label != 0) {
        packer.add_value(label, false, *column.type, false);
      } else {
        packer.add_value(row.values[position], row.nulls[position], *column.type,
                         (record.changed & column_bit(position)) != 0);
      }
    }
  }

  int64 source_;
  uint64 settled_to_;
  uint64 from_ = UINT64_MAX;
  ColumnMask wanted_ = 0;
  Vector<Listener> audience_;
  Map<AttrNumber, Column> columns_;
};

Vector<Batch> batches_for(const CapturedTable& captured, const Map<Oid, Lag>& views) {
  Vector<Batch> batches;
  const auto add = [&](const Subscriber& subscriber, const Debt& debt, Lag why) {
    const auto takes_it = [&](Batch& batch) { return batch.take(subscriber, debt, why); };
    if (std::ranges::none_of(batches, takes_it))
      takes_it(batches.emplace_back(subscriber.log_key, debt.settled_to));
  };
  for (const Subscriber& subscriber : captured.subscribers) {
    if (subscriber.is_in_crowd) {
      add(subscriber, Debt(), subscriber.left_for);
      continue;
    }
    const auto why = views.find(subscriber.view);
    const LiveView* view =
        why != views.end() && subscriber.recorded ? find_live_view(subscriber.view) : nullptr;
    const Debt debt = view != nullptr ? debt_to(*view) : Debt();
    // DDL that has changed the view meanwhile has outdated it.
    if (view != nullptr && debt.must_recompute == nullptr && debt.layout == subscriber.layout)
      add(subscriber, debt, why->second);
  }
  return batches;
}

}  // namespace

const char* why_not_log(const LiveView& view, const Journal& journal) {
  uint8& commits = commits_since_look[view.relid % commits_since_look.size()];
  if (commits == 0 && journal.is_open() && journal.hold(EntryKind::marker))
    return "a source has changed";
  commits = (commits + 1) % 16;
  if (debt_to(view).moves_members || !is_outgrown(view, journal)) return nullptr;
  commits = 0;
  return "its log outgrew the cost of recomputing it";
}

bool has_outgrown_sources(const LiveView& view) {
  const uint64 logged = pending_totals(view.relid).bytes;
  return logged > small_log_bytes && logged > largest_useful_log(view);
}

void thin_crowd(FunctionRef<std::optional<Lag>(Oid view)> why_leave) {
  const uint64 own = own_totals({}).bytes;
  const bool may_stay = settings::worker() && !settings::paused() && own < small_log_bytes;
  visit_crowd({}, [&](CapturedTable& captured, Subscriber& subscriber) {
    const std::optional<Lag> why = subscriber.lag ? subscriber.lag : why_leave(subscriber.view);
    if (!may_stay || !why || !is_current(captured) ||
        pending_totals(subscriber.view).bytes > small_shared_log_bytes)
      return take_from_crowd(subscriber.view);
    subscriber.left_for = *why;
  });
}

void log_own_changes(const Log& log, const Map<Oid, Lag>& views) {
  Scratch scratch(1);
  for_each_recorded_table([&](const CapturedTable& captured) {
    scratch.run([&] {
      for (const Batch& batch : batches_for(captured, views)) batch.write(log, captured);
    });
  });
  for (const auto& [relid, why] : views) {
    if (const LiveView* view = find_live_view(relid)) note_journal_written(view->journal);
  }
  visit_crowd({}, [](CapturedTable&, Subscriber& logged) { note_journal_written(logged.journal); });
}

}  // namespace livemv
