#include "capture/pending.hpp"

#include "capture/source_keys.hpp"

namespace livemv {
namespace {

// Log rows stay under the size at which the server would compress them.
constexpr int log_row_bytes = 1700;
// A log smaller than this is always kept.
constexpr uint64 small_log_bytes = uint64{1} << 20;
// A writer weighs the log when it is the first to use a page whose number is a multiple of this.
constexpr BlockNumber weighing_interval = 64;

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

uint64 log_bytes(const Journal& journal) {
  uint64 bytes = 0;
  journal.scan(SnapshotSelf, EntryKind::changes, [&](const Entry& entry) {
    bytes += toast_raw_datum_size(PointerGetDatum(entry.records)) + 64;
    return true;
  });
  return bytes;
}

// Packs one source's records into log rows.
class LogWriter {
 public:
  LogWriter(const Journal& journal, const Entry& entry) : journal_(journal), entry_(entry) {
    initStringInfo(&records_);
  }

  void add(TupleDesc columns, Row row, int weight) {
    append_record(&records_, {0, 0, weight < 0, 0}, columns, row);
    ++entry_.rows;
    if (records_.len >= log_row_bytes) flush();
  }

  void flush() {
    if (entry_.rows == 0) return;
    entry_.records = cstring_to_text_with_len(records_.data, records_.len);
    const ItemPointerData tid = journal_.add(entry_);
    const BlockNumber page = ItemPointerGetBlockNumber(&tid);
    weighing_is_due |= records_.len > BLCKSZ || (page > 0 && page % weighing_interval == 0 &&
                                                 ItemPointerGetOffsetNumber(&tid) == 1);
    resetStringInfo(&records_);
    entry_.rows = 0;
  }

  bool weighing_is_due = false;

 private:
  const Journal& journal_;
  Entry entry_;
  StringInfoData records_{};
};

}  // namespace

bool log_own_changes(const LiveView& view, const Journal& journal, const char* reason) {
  Assert(debt_to(view).must_recompute == nullptr);  // or the records would not be all the changes
  uint8& commits = commits_since_look[view.relid % commits_since_look.size()];
  if (commits == 0 && journal.hold(EntryKind::marker)) return true;
  commits = (commits + 1) % 16;

  Vector<uint64> counts(view.definition->inputs().size());
  const uint64 bytes = count_own_changes(view.relid, {counts.data(), counts.size()}).bytes;
  const bool moves_members = debt_to(view).moves_members;
  if (moves_members) reason = "the members of a union have changed";
  bool outgrown = !moves_members && bytes > small_log_bytes && bytes / 2 > largest_useful_log(view);
  bool weigh = false;
  const Entry entry{.kind = EntryKind::changes,
                    .at = GetCurrentTimestamp(),
                    .reason = reason,
                    .layout = change_layout(*view.definition),
                    .moves_members = moves_members};
  for (int source = 0; !outgrown && source < std::ssize(counts); ++source) {
    if (counts[source] == 0) continue;
    Entry of_source = entry;
    of_source.source = source;
    LogWriter writer(journal, of_source);
    scan_own_changes(view.relid, source, [&](int, TupleDesc columns, Row row, int weight) {
      writer.add(columns, row, weight);
    });
    writer.flush();
    weigh |= writer.weighing_is_due;
  }
  if (weigh && !moves_members) outgrown = log_bytes(journal) / 2 > largest_useful_log(view);
  if (outgrown) {
    journal.mark("its log outgrew the cost of recomputing it");
    commits = 0;
  }
  return !outgrown;
}

const char* fault_in_refresh(const LiveView& view, const std::optional<Entry>& refreshed) {
  if (!refreshed) return "it has not been refreshed";
  if (refreshed->fingerprint != view.definition->fingerprint)
    return "DDL has changed what it reads";
  return nullptr;
}

PendingChanges::PendingChanges(const LiveView& view, const Journal& journal, Snapshot snapshot)
    : view_(view),
      journal_(journal),
      snapshot_(snapshot),
      counts_(view.definition->inputs().size()) {
  const Debt debt = debt_to(view);
  unchecked_ = debt.unchecked || own_writes_may_break_keys();
  moves_members_ = debt.moves_members;
  journal.scan_state(snapshot, [&](const Entry& entry) {
    if (entry.kind == EntryKind::refreshed) {
      refreshed_ = entry;
    } else if (entry.kind == EntryKind::unchecked) {
      unchecked_ = true;
    } else if (entry.kind == EntryKind::failure) {
      failure_ = entry;
    } else if (entry.kind == EntryKind::marker) {
      must_recompute_ = entry.reason;
    } else if (entry.layout != change_layout(*view.definition)) {
      must_recompute_ = "its log was written for another definition";
    } else {
      counts_.at(entry.source) += entry.rows;
      moves_members_ |= entry.moves_members;
    }
    logged_ |= entry.kind == EntryKind::changes;
    return true;
  });
  if (must_recompute_ == nullptr) must_recompute_ = fault_in_refresh(view, refreshed_);
  if (must_recompute_ == nullptr && last_refresh().stages_skipped)
    must_recompute_ = "a stage raises an error that its definition does not";
  if (must_recompute_ == nullptr) must_recompute_ = debt.must_recompute;
  if (must_recompute_ == nullptr)
    own_ = count_own_changes(view.relid, {counts_.data(), counts_.size()});
}

void PendingChanges::scan(int source, TupleDesc columns, RowSink sink) const {
  if (logged_) {
    const RowBuffer row(columns->natts);
    Scratch scratch;
    journal_.scan(snapshot_, EntryKind::changes, [&](const Entry& entry) {
      if (entry.source != source) return true;
      // The copy aligns the records.
      varlena* packed = pg_detoast_datum_packed(entry.records);
      const size_t size = VARSIZE_ANY_EXHDR(packed);
      char* records = static_cast<char*>(memcpy(palloc(size), VARDATA_ANY(packed), size));
      if (packed != entry.records) pfree(packed);
      for_each_record({records, size}, [&](const Record& record) {
        record.read(columns, row);
        scratch.run([&] { sink(row, record.weight()); });
      });
      pfree(records);
      return true;
    });
  }
  scan_own_changes(view_.relid, source,
                   [&](int, TupleDesc, Row row, int weight) { sink(row, weight); });
}

}  // namespace livemv
