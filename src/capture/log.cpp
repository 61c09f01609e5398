#include "capture/log.hpp"
#include "catalog/extension.hpp"

namespace livemv {
namespace {

enum LogColumn {
  log_source,
  log_xid,
  log_began,
  log_at,
  log_changes,
  log_audience,
  log_records,
  log_width
};

// A transaction that was running within this many of a position's end is found by the same scan
// as the later ones. An older one gets a probe of its own, or its scan would step over all that
// has been folded since it began.
constexpr uint64 nearby_xids = 64;

// They are copied only to align them.
template <class T>
std::span<const T> elements_of(const varlena* packed) {
  const size_t size = VARSIZE_ANY_EXHDR(packed);
  const void* bytes = VARDATA_ANY(packed);
  if (reinterpret_cast<uintptr_t>(bytes) % alignof(T) != 0)
    bytes = memcpy(palloc(size), bytes, size);
  return {static_cast<const T*>(bytes), size / sizeof(T)};
}

template <class T>
varlena* packed(std::span<const T> elements) {
  return cstring_to_text_with_len(reinterpret_cast<const char*>(elements.data()),
                                  static_cast<int>(elements.size_bytes()));
}

ScanKeyData condition(LogColumn column, StrategyNumber strategy, uint64 value) {
  ScanKeyData key;
  ScanKeyInit(&key, static_cast<AttrNumber>(column + 1), strategy,
              strategy == BTEqualStrategyNumber ? F_INT8EQ : F_INT8GE, UInt64GetDatum(value));
  return key;
}

}  // namespace

LogPosition::LogPosition(const varlena* bytes) {
  if (bytes == nullptr) return;
  const std::span<const uint64> xids = elements_of<uint64>(bytes);
  end = xids.front();
  running.insert(xids.begin() + 1, xids.end());
}

LogPosition::LogPosition(Snapshot snapshot) {
  Assert(IsMVCCSnapshot(snapshot) && !snapshot->takenDuringRecovery);
  const uint64 own = U64FromFullTransactionId(GetTopFullTransactionId());
  // A snapshot's xids are within 2^31 of any other that is in use.
  const auto widened = [&](TransactionId xid) {
    return own + static_cast<int32>(xid - static_cast<TransactionId>(own));
  };
  end = widened(snapshot->xmax);
  for (const TransactionId xid : std::span(snapshot->xip, snapshot->xcnt))
    running.insert(widened(xid));
  if (own < end) running.insert(own);
}

varlena* LogPosition::bytes() const {
  Vector<uint64> xids{end};
  xids.insert(xids.end(), running.begin(), running.end());
  return packed<uint64>({xids.data(), xids.size()});
}

const Listener* LogRow::listener(Oid view) const {
  const auto found = std::ranges::lower_bound(audience, view, {}, &Listener::view);
  return found != audience.end() && found->view == view ? &*found : nullptr;
}

Log::Log(Access access) : rows_(find_extension().value_or(Extension{}).log, access) {}

bool Log::serves(Snapshot snapshot) const {
  return is_open() && !(IsMVCCSnapshot(snapshot) && snapshot->takenDuringRecovery &&
                        rows_.is_newer_than(snapshot));
}

bool Log::scan(std::span<ScanKeyData> keys, Snapshot snapshot, Visitor visit) const {
  if (!serves(snapshot))
    ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
            errmsg("livemv.log is locked, or was rewritten"));
  Scratch scratch;
  return rows_.find(snapshot, keys, [&](TupleTableSlot* slot) {
    bool goes_on = true;
    scratch.run([&] {
      const Datum* values = row_of(slot).values;
      goes_on =
          visit({DatumGetInt64(values[log_source]), DatumGetUInt64(values[log_xid]),
                 DatumGetTimestampTz(values[log_began]), DatumGetTimestampTz(values[log_at]),
                 DatumGetInt32(values[log_changes]),
                 elements_of<Listener>(DatumGetByteaPP(values[log_audience])),
                 reinterpret_cast<varlena*>(DatumGetPointer(values[log_records])), slot->tts_tid});
    });
    return goes_on;
  });
}

bool Log::scan_unseen(int64 source, const LogPosition& position, Snapshot snapshot,
                      Visitor visit) const {
  const auto scan_xids = [&](StrategyNumber strategy, uint64 xid) {
    std::array keys{condition(log_source, BTEqualStrategyNumber, source),
                    condition(log_xid, strategy, xid)};
    return scan(keys, snapshot,
                [&](const LogRow& row) { return position.sees(row.xid) || visit(row); });
  };
  for (const uint64 xid : position.running) {
    if (xid + nearby_xids >= position.end) return scan_xids(BTGreaterEqualStrategyNumber, xid);
    if (!scan_xids(BTEqualStrategyNumber, xid)) return false;
  }
  return scan_xids(BTGreaterEqualStrategyNumber, position.end);
}

bool Log::scan_pending(const LiveView& view, const LogPosition& position, Snapshot snapshot,
                       Visitor visit) const {
  const auto if_for_view = [&](const LogRow& row) {
    return row.listener(view.relid) == nullptr || visit(row);
  };
  return std::ranges::all_of(view.definition->inputs(), [&](const Source& source) {
    return scan_unseen(log_key(source), position, snapshot, if_for_view);
  });
}

bool Log::scan_from(int64 source, Snapshot snapshot, Visitor visit) const {
  std::array keys{condition(log_source, BTGreaterEqualStrategyNumber, source)};
  return scan(keys, snapshot, visit);
}

void Log::add(const LogRow& row) const {
  Assert(std::ranges::is_sorted(row.audience, {}, &Listener::view));
  const std::array<Datum, log_width> values{
      Int64GetDatum(row.source),      UInt64GetDatum(row.xid),
      TimestampTzGetDatum(row.began), TimestampTzGetDatum(row.at),
      Int32GetDatum(row.changes),     PointerGetDatum(packed(row.audience)),
      PointerGetDatum(row.records)};
  const std::array<bool, log_width> nulls{};
  rows_.insert({values.data(), nulls.data()});
}

}  // namespace livemv
