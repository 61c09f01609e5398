#include "capture/own_changes.hpp"

#include "capture/change_buffer.hpp"
#include "capture/crowd.hpp"
#include "capture/outdate.hpp"
#include "capture/subscribers.hpp"

namespace livemv {
namespace {

struct Savepoint {
  SubTransactionId id;
  uint64 position;
  size_t undo_size;
};

// Where one table's records are in the buffer, so that a view need not read those of the others.
struct Recorded {
  struct Run {
    uint64 from;
    uint64 to;
  };

  // A run may hold other tables' records too. The more runs there are, the wider the gaps in them.
  void add(const Record& record, uint64 from, uint64 to) {
    if (runs.empty() || from - runs.back().to > 64 * runs.size()) runs.push_back({from, to});
    runs.back().to = to;
    ++totals.changes;
    totals.bytes += to - from;
    removals += record.removed;
    changed_by_all &= record.changed;
  }

  void truncate(uint64 position) {
    if (runs.empty() || runs.back().to <= position) return;
    while (!runs.empty() && runs.back().from >= position) runs.pop_back();
    if (!runs.empty()) runs.back().to = std::min(runs.back().to, position);
    if (runs.empty()) totals = {};
    changed_by_all = 0;
  }

  // Whether the totals are exactly those of the records that a subscriber is owed.
  bool is_all_for(const Subscriber& subscriber, uint64 from) const {
    return (subscriber.wanted & changed_by_all) != 0 && !runs.empty() && from <= runs.front().from;
  }

  const CapturedTable* captured;
  RowBuffer row;  // room for the one that is being recorded
  Vector<Run> runs;
  PendingTotals totals{};                      // they include the records that were rolled back
  uint64 removals = 0;                         // so does this
  ColumnMask changed_by_all = ~ColumnMask{0};  // zero once a record is rolled back
};

struct Transaction {
  ChangeBuffer buffer;
  Vector<Recorded> tables;                // by Record::table
  Set<std::pair<Oid, uint32>> tables_of;  // the numbers of each view's tables
  Map<Oid, Debt> debts;
  Vector<std::pair<Oid, Debt>> undo;
  Vector<Savepoint> savepoints;  // those begun since this object was made
  std::optional<CommandId> last_write;
  uint64 writes = 0;
  Scratch scratch;
};

Transaction* current = nullptr;
uint64 transaction_number = 0;

// A table tells its subscribers of each kind of change once, not for every row. A new epoch makes
// it tell them again, after their debts were settled or rolled back.
uint64 epoch = 1;

LateDebtHandler on_late_debt = nullptr;

Transaction& transaction() {
  if (current == nullptr) {
    const InContext scope(TopTransactionContext);
    current = create<Transaction>();
    ++transaction_number;
    ++epoch;
  }
  return *current;
}

// The columns after the last one that a view reads are not valid.
Row read_part(const CapturedTable& captured, TupleTableSlot* whole) {
  if (!captured.attnos.empty()) slot_getsomeattrs(whole, std::ranges::max(captured.attnos));
  return {whole->tts_values, whole->tts_isnull};
}

// Detoasts only where the sizes and the stored bytes do not tell. A value that is too large to
// record may be taken for changed when it is not.
bool has_changed(TupleDesc table, int column, Row before, Row after) {
  const size_t size = detoasted_size(table, before, column);
  if (size != detoasted_size(table, after, column)) return true;
  if (size > 0 && datumIsEqual(before.values[column], after.values[column], false, -1))
    return false;
  return size > largest_row || !same_image(table, column, before, after);
}

ColumnMask changed_columns(const CapturedTable& captured, TupleDesc table, Row before, Row after) {
  ColumnMask changed = 0;
  for (size_t i = 0; i < captured.attnos.size(); ++i) {
    if (has_changed(table, captured.attnos[i] - 1, before, after)) changed |= column_bit(i);
  }
  return changed;
}

// `whole` is null where the row only came, or only went.
bool passes_filter(const CapturedTable& captured, const Subscriber& subscriber,
                   TupleTableSlot* whole) {
  if (whole == nullptr) return false;
  const RowBuffer row(subscriber.columns->natts);
  const Row part = read_part(captured, whole);
  for (int i = 0; i < subscriber.columns->natts; ++i)
    row.set(i, part, captured.attnos[subscriber.origins[i].position] - 1);
  return subscriber.filter->passes(row);
}

void add_changes(Debt& debt, const Subscriber& subscriber, uint64 from) {
  if (!subscriber.recorded || (debt.has_changes && debt.layout != subscriber.layout)) {
    if (debt.must_recompute == nullptr) debt.must_recompute = "a source has changed";
    return;
  }
  if (!debt.has_changes) debt.from = from;
  debt.has_changes = true;
  debt.layout = subscriber.layout;
}

void incur_debt(CapturedTable& captured, Subscriber& subscriber) {
  const bool is_simple = OidIsValid(subscriber.journal) && on_late_debt == nullptr &&
                         !IsSubTransaction() && !current->debts.contains(subscriber.view);
  if (subscriber.is_in_crowd || (is_simple && join_crowd(captured, subscriber))) return;
  amend_debt(subscriber.view,
             [&](Debt& debt) { add_changes(debt, subscriber, current->buffer.end()); });
}

// A view is owed every record from the first that passes its row filter. A union's rows meet none.
void announce(CapturedTable& captured, ColumnMask changed, TupleTableSlot* old_row = nullptr,
              TupleTableSlot* new_row = nullptr) {
  if (std::exchange(captured.epoch, epoch) != epoch) {
    captured.announced = 0;
    for (Subscriber& subscriber : captured.subscribers) subscriber.announced = 0;
  }
  if ((changed & ~captured.announced) == 0) return;
  ColumnMask known_to_all = changed;
  for (Subscriber& subscriber : captured.subscribers) {
    ColumnMask news = changed & ~subscriber.announced;
    if ((news & unchecked_write) != 0) {
      amend_debt(subscriber.view, [](Debt& debt) { debt.unchecked = true; });
    }
    if ((subscriber.wanted & news) != 0) {
      if (subscriber.filter == nullptr || passes_filter(captured, subscriber, new_row) ||
          passes_filter(captured, subscriber, old_row)) {
        incur_debt(captured, subscriber);
      } else {
        news &= ~subscriber.wanted;
      }
    }
    subscriber.announced |= news;
    known_to_all &= subscriber.announced;
  }
  captured.announced |= known_to_all;
}

// Whether the subscriber would read a record of this change.
bool needs_record(const Subscriber& subscriber, ColumnMask changed) {
  if (!subscriber.recorded || (subscriber.wanted & changed) == 0) return false;
  if (subscriber.is_in_crowd) return true;
  const auto debt = current->debts.find(subscriber.view);
  return debt != current->debts.end() && debt->second.has_changes &&
         debt->second.must_recompute == nullptr;
}

void do_without_record(const Subscriber& subscriber, ColumnMask changed, const char* reason) {
  if (!needs_record(subscriber, changed)) return;
  amend_debt(subscriber.view, [&](Debt& debt) { debt.must_recompute = reason; });
}

// Puts nulls in their place. The views that do not read them still get the row.
void drop_large_values(const CapturedTable& captured, ColumnMask changed, const RowBuffer& row) {
  const int width = captured.recorded->natts;
  for (int i = 0; i < width; ++i) {
    if (detoasted_size(captured.recorded, row, i) <= largest_row / width) continue;
    row.set(i, 0, true);
    const auto is_dropped = [&](const Origin& from) {
      return from.label == 0 && from.position == i;
    };
    for (const Subscriber& subscriber : captured.subscribers) {
      if (!subscriber.recorded || (subscriber.wanted & changed) == 0 ||
          std::ranges::none_of(subscriber.origins, is_dropped))
        continue;
      amend_debt(subscriber.view,
                 [](Debt& debt) { debt.must_recompute = "a changed row was too large to record"; });
    }
  }
}

void start_recording(CapturedTable& captured) {
  const InContext scope(TopTransactionContext);
  captured.transaction = transaction_number;
  captured.number = current->tables.size();
  current->tables.push_back({&captured, RowBuffer(captured.recorded->natts), {}});
  for (const Subscriber& subscriber : captured.subscribers)
    current->tables_of.emplace(subscriber.view, captured.number);
}

// `other` is the same row on the other side of an update.
void record(CapturedTable& captured, ColumnMask changed, Row whole, bool removed,
            TupleTableSlot* other = nullptr) {
  Assert(captured.recorded != nullptr && changed != 0);
  if (captured.transaction != transaction_number) start_recording(captured);
  const RowBuffer row = current->tables[captured.number].row;
  for (int i = 0; i < captured.recorded->natts; ++i) row.set(i, whole, captured.attnos[i] - 1);
  const bool is_short = has_only_short_values(captured.recorded, row);
  if (!is_short && is_too_large(captured.recorded, row)) drop_large_values(captured, changed, row);
  const auto reads_it = [&](const Subscriber& subscriber) {
    return needs_record(subscriber, changed);
  };
  if (std::ranges::none_of(captured.subscribers, reads_it)) return;
  const auto is_left_alone = [&](int column) {
    bool is_null = true;
    const Datum there =
        other != nullptr ? slot_getattr(other, captured.attnos[column], &is_null) : 0;
    return !is_null && datumIsEqual(row.values[column], there, false, -1);
  };
  if (!is_short) fetch_toasted(captured.recorded, row, is_left_alone);
  const Record header{0, captured.number, removed, changed};
  const uint64 start = current->buffer.end();
  if (current->buffer.append(header, captured.recorded, row))
    return current->tables[captured.number].add(header, start, current->buffer.end());
  for (const Subscriber& subscriber : captured.subscribers) {
    do_without_record(subscriber, changed,
                      "there was no temporary space for a transaction's changes");
  }
}

void for_each_table_of(Oid view, FunctionRef<void(const Recorded&, uint64 from)> visit) {
  if (current == nullptr) return;
  take_from_crowd(view);
  const auto debt = current->debts.find(view);
  if (debt == current->debts.end() || !debt->second.has_changes) return;
  const uint64 from = debt->second.from;
  const auto& all = current->tables_of;
  for (auto entry = all.lower_bound({view, 0}); entry != all.end() && entry->first == view;
       ++entry) {
    visit(current->tables[entry->second], from);
  }
}

void for_each_source_of(Oid view,
                        FunctionRef<void(const Recorded&, const Subscriber&, uint64 from)> visit) {
  for_each_table_of(view, [&](const Recorded& table, uint64 from) {
    const uint32 number = table.captured->number;  // a visit may add tables, and so move this one
    const Vector<Subscriber>& all = table.captured->subscribers;
    for (auto found = std::ranges::lower_bound(all, view, {}, &Subscriber::view);
         found != all.end() && found->view == view; ++found) {
      if (found->recorded) visit(current->tables[number], *found, from);
    }
  });
}

void roll_back(const Savepoint& savepoint) {
  Assert(savepoint.position <= current->buffer.end() &&
         savepoint.undo_size <= current->undo.size());
  if (savepoint.position < current->buffer.end()) {
    current->buffer.truncate(savepoint.position);
    for (Recorded& table : current->tables) table.truncate(savepoint.position);
  }
  for (; current->undo.size() > savepoint.undo_size; current->undo.pop_back()) {
    const auto& [view, debt] = current->undo.back();
    current->debts.find(view)->second = debt;
  }
  ++epoch;
}

}  // namespace

void capture_change(Relation table, TupleTableSlot* old_row, TupleTableSlot* new_row) {
  CapturedTable& captured = subscribers_of(table);
  if (captured.subscribers.empty()) return;
  transaction().scratch.run([&] {
    ColumnMask changed = row_came_or_went;
    if (old_row != nullptr && new_row != nullptr) {
      changed = changed_columns(captured, RelationGetDescr(table), read_part(captured, old_row),
                                read_part(captured, new_row));
    }
    const bool unchecked =
        captured.has_disabled_check || SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
    announce(captured, changed | any_write | (unchecked ? unchecked_write : 0), old_row, new_row);
    // Marking the command used gives every later statement a snapshot that sees this write.
    current->last_write = GetCurrentCommandId(true);
    ++current->writes;
    if (captured.recorded == nullptr || changed == 0) return;
    if (old_row != nullptr) record(captured, changed, read_part(captured, old_row), true, new_row);
    if (new_row != nullptr) record(captured, changed, read_part(captured, new_row), false, old_row);
  });
}

uint64 captured_writes() { return current != nullptr ? current->writes : 0; }

void capture_member_row(CapturedTable& captured, Row row, int weight) {
  for (size_t i = 0; captured.announced == 0 && i < captured.subscribers.size(); ++i)
    amend_debt(captured.subscribers[i].view, [](Debt& debt) { debt.moves_members = true; });
  announce(captured, row_came_or_went);
  current->last_write = GetCurrentCommandId(true);
  record(captured, row_came_or_went, row, weight < 0);
}

void owe_fold(const LiveView& view) {
  amend_debt(view.relid, [&](Debt& debt) {
    if (std::exchange(debt.has_changes, true)) return;
    debt.from = current->buffer.end();
    debt.layout = change_layout(*view.definition);
  });
  current->last_write = GetCurrentCommandId(true);
}

bool has_readers(Relation table) { return !subscribers_of(table).subscribers.empty(); }

void outdate(Oid view, const char* reason) {
  amend_debt(view, [&](Debt& debt) {
    debt.must_recompute = reason;
    debt.new_generation = debt.unchecked = true;
  });
}

void outdate_readers(Relation table, const char* reason) {
  const Oid relid = RelationGetRelid(table);
  const bool delta_follows = current != nullptr && current->debts.contains(relid) &&
                             current->debts.at(relid).passes_difference;
  for (const Subscriber& subscriber : subscribers_of(table).subscribers) {
    if (delta_follows) {
      amend_debt(subscriber.view, [](Debt& debt) { debt.new_generation = true; });
    } else {
      outdate(subscriber.view, reason);
    }
  }
}

Debt debt_to(const LiveView& view) {
  if (current == nullptr) return {};
  take_from_crowd(view.relid);
  const auto found = current->debts.find(view.relid);
  if (found == current->debts.end()) return {};
  Debt debt = found->second;
  if (debt.has_changes && debt.must_recompute == nullptr &&
      (view.definition == nullptr || debt.layout != change_layout(*view.definition))) {
    debt.must_recompute = "its definition has changed";
  }
  if (debt.moved_tables != 0 && debt.must_recompute == nullptr)
    debt.must_recompute = "DDL changed what it reads";
  return debt;
}

// It joined before any savepoint that is open, so there is nothing to undo.
void take_from_crowd(Oid view) {
  visit_crowd(view, [&](CapturedTable&, Subscriber& subscriber) {
    add_changes(current->debts[view], subscriber, 0);
    subscriber.is_in_crowd = false;
  });
}

void amend_debt(Oid view, FunctionRef<void(Debt&)> amend) {
  take_from_crowd(view);
  Debt& debt = transaction().debts[view];
  if (IsSubTransaction()) current->undo.emplace_back(view, debt);
  amend(debt);
  if (on_late_debt != nullptr) on_late_debt(view);
}

void report_late_debts(LateDebtHandler handler) {
  on_late_debt = handler;
  ++epoch;
}

void settle_changes(Oid view) {
  amend_debt(view, [](Debt& debt) {
    debt.has_changes = debt.moves_members = false;
    debt.must_recompute = nullptr;
    debt.moved_tables = 0;
    debt.settled_to = current->buffer.end();
  });
  ++epoch;
}

Vector<Oid> creditors() {
  Vector<Oid> views;
  if (current == nullptr) return views;
  views.reserve(current->debts.size());
  for (const auto& [view, debt] : current->debts) views.push_back(view);
  return views;
}

size_t creditor_count() { return current != nullptr ? current->debts.size() : 0; }

PendingTotals own_totals(std::optional<Oid> view) {
  PendingTotals sum{};
  const auto add = [&](const Recorded& table, uint64 from) {
    if (table.runs.empty() || table.runs.back().to <= from) return;
    sum.changes += table.totals.changes;
    sum.bytes += table.totals.bytes;
  };
  if (view) {
    for_each_table_of(*view, add);
  } else if (current != nullptr) {
    for (const Recorded& table : current->tables) add(table, 0);
  }
  return sum;
}

void for_each_recorded_table(FunctionRef<void(const CapturedTable&)> visit) {
  for (size_t i = 0; current != nullptr && i < current->tables.size(); ++i)
    visit(*current->tables[i].captured);
}

void scan_records(const CapturedTable& captured, uint64 from,
                  FunctionRef<void(const Record&)> visit) {
  // A fold's own writes may add tables and runs meanwhile.
  for (size_t i = 0; i < current->tables[captured.number].runs.size(); ++i) {
    const Recorded::Run run = current->tables[captured.number].runs[i];
    current->buffer.scan(std::max(from, run.from), run.to, [&](const Record& record) {
      if (record.table == captured.number) visit(record);
    });
  }
}

void scan_own_changes(Oid view, int source, RowSink sink) {
  Scratch scratch(few_rows);
  for_each_source_of(view, [&](const Recorded& table, const Subscriber& subscriber, uint64 from) {
    if (subscriber.source != source) return;
    const CapturedTable& captured = *table.captured;
    const RowBuffer recorded(captured.recorded->natts);
    const RowBuffer row(subscriber.columns->natts);
    scan_records(captured, from, [&](const Record& record) {
      if ((subscriber.wanted & record.changed) == 0) return;
      scratch.run([&] {
        record.read(captured.recorded, recorded);
        for (int i = 0; i < subscriber.columns->natts; ++i) {
          const Origin& origin = subscriber.origins[i];
          origin.label != 0 ? row.set(i, origin.label) : row.set(i, recorded, origin.position);
        }
        if (record.has_pointers()) fetch_toasted(subscriber.columns, row);
        sink(row, record.weight());
      });
    });
  });
}

OwnChanges count_own_changes(Oid view, std::span<uint64> counts) {
  OwnChanges changes;
  uint64 came = 0;
  uint64 went = 0;
  ColumnMask changed = 0;
  for_each_source_of(view, [&](const Recorded& table, const Subscriber& subscriber, uint64 from) {
    const auto count = [&](PendingTotals totals, uint64 removals, ColumnMask kinds) {
      counts[subscriber.source] += totals.changes;
      changes.bytes += totals.bytes;
      came += totals.changes - removals;
      went += removals;
      changed |= kinds;
    };
    if (table.is_all_for(subscriber, from))
      return count(table.totals, table.removals, table.changed_by_all);
    scan_records(*table.captured, from, [&](const Record& record) {
      CHECK_FOR_INTERRUPTS();
      if ((subscriber.wanted & record.changed) != 0)
        count({1, record.size}, record.removed, record.changed);
    });
  });
  // Their order says nothing: a trigger's write may be captured before the one that fired it.
  const bool is_one_update = came == 1 && went == 1 && (changed & row_came_or_went) == 0;
  changes.may_cancel = came > 0 && went > 0 && !is_one_update;
  return changes;
}

bool sees_own_changes(Snapshot snapshot) {
  return current == nullptr || !current->last_write || *current->last_write < snapshot->curcid;
}

void follow_savepoint(SubXactEvent event, SubTransactionId id) {
  if (current == nullptr || event == SUBXACT_EVENT_PRE_COMMIT_SUB) return;
  Vector<Savepoint>& savepoints = current->savepoints;
  if (event == SUBXACT_EVENT_START_SUB) {
    savepoints.push_back({id, current->buffer.end(), current->undo.size()});
    return;
  }
  Savepoint savepoint{id, 0, 0};  // one that began before anything was captured
  if (!savepoints.empty() && savepoints.back().id == id) {
    savepoint = savepoints.back();
    savepoints.pop_back();
  }
  if (event == SUBXACT_EVENT_ABORT_SUB) {
    roll_back(savepoint);
  } else if (GetCurrentTransactionNestLevel() == 2) {
    current->undo.clear();
  }
}

void forget_own_changes() {
  on_late_debt = nullptr;
  forget_crowd();
  if (Transaction* ended = std::exchange(current, nullptr)) ended->buffer.close();
  sweep_subscribers();
}

}  // namespace livemv
