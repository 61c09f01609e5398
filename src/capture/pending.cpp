#include "capture/pending.hpp"
#include "capture/journal_memo.hpp"
#include "capture/log_records.hpp"
#include "capture/source_keys.hpp"

namespace livemv {

const char* fault_in_refresh(const LiveView& view, const std::optional<Entry>& refreshed) {
  if (!refreshed) return "it has not been refreshed";
  if (refreshed->fingerprint != view.definition->fingerprint)
    return "DDL has changed what it reads";
  return nullptr;
}

bool scan_log(const LiveView& view, const Journal& journal, Snapshot snapshot, Log::Visitor visit) {
  if (!view.can.takes_changes || recall_journal(view.journal, snapshot)) return true;
  const Log log(Access::peek);
  if (!log.serves(snapshot)) return false;
  log.scan_pending(view, LogPosition(journal.position(snapshot)), snapshot, visit);
  return true;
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
    } else if (entry.kind == EntryKind::lost_range) {
      lost_.push_back(entry.lost);
    } else {
      must_recompute_ = entry.reason;
    }
    return true;
  });
  if (must_recompute_ == nullptr) must_recompute_ = fault_in_refresh(view, refreshed_);
  if (must_recompute_ == nullptr && last_refresh().stages_skipped)
    must_recompute_ = "a stage raises an error that its definition does not";
  if (must_recompute_ == nullptr) must_recompute_ = debt.must_recompute;
  if (must_recompute_ != nullptr) return;

  const auto& inputs = view.definition->inputs();
  join_ranges(lost_);
  for (size_t i = 0; i < inputs.size(); ++i)
    counts_[i] = std::ranges::count(lost_, inputs[i].relid, &LostRange::table);
  const bool is_read = scan_log(view, journal, snapshot, [&](const LogRow& row) {
    counts_.at(std::ranges::find(inputs, row.source, log_key) - inputs.begin()) += row.changes;
    moves_members_ |= row.listener(view.relid)->why == Lag::members;
    return logged_ = true;
  });
  if (!is_read) ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("livemv.log is locked"));
  own_ = count_own_changes(view.relid, {counts_.data(), counts_.size()});
}

void PendingChanges::scan(int source, TupleDesc columns, RowSink sink) const {
  if (logged_) {
    const Source& input = view_.definition->inputs()[source];
    Log(Access::peek)
        .scan_unseen(log_key(input), LogPosition(journal_.position(snapshot_)), snapshot_,
                     [&](const LogRow& row) {
                       if (row.listener(view_.relid) != nullptr)
                         unpack_records(row.records, input, columns, sink);
                       return true;
                     });
  }
  scan_own_changes(view_.relid, source, sink);
}

uint64 estimate_pending(const LiveView& view) {
  return pending_totals(view.relid).changes + own_totals(view.relid).changes;
}

}  // namespace livemv
