#pragma once

#include "exec/rows.hpp"

namespace livemv {

// Writes a plain table's rows as one statement would, with its constraints and triggers, and with
// no regard for rights or policies. Call it in the order of its members, under one active snapshot.
//
// Unique keys may move among the updated rows: they are checked once all of those are written.
// It raises an error if a BEFORE trigger changes a row or skips it.
class RowWriter {
 public:
  struct Settings {
    FunctionRef<bool(Oid function)> is_silenced;  // triggers that call one of these do not fire
    bool defers;                                  // if not, deferred triggers fire in finish()
    // Told of each row that is written. One of the two is null, unless it is an update.
    FunctionRef<void(Relation, TupleTableSlot* old_row, TupleTableSlot* new_row)> written;
  };

  // The caller holds the table's lock, and no other transaction writes to it.
  RowWriter(Oid table, const Settings& settings);
  RowWriter(const RowWriter&) = delete;
  RowWriter& operator=(const RowWriter&) = delete;

  void remove(ItemPointerData tid);
  void update(ItemPointerData tid, Row row);
  void insert(Row row);
  void end_writes();
  // Fires the AFTER triggers.
  void finish();

 private:
  void choose_triggers();
  void enter(CmdType command);
  void leave();
  void suspend_unique_indexes();
  void resume_unique_indexes();
  void fetch_old(ItemPointerData tid);
  void note_updated_columns(Row row);
  void require_stored(Row row);
  bool has_before_triggers() const;

  Settings settings_;
  EState* state_ = CreateExecutorState();
  EPQState recheck_{};
  ResultRelInfo* target_ = nullptr;
  Relation table_ = nullptr;
  Bitmapset** updated_columns_ = nullptr;
  TupleTableSlot* old_row_ = nullptr;
  TupleTableSlot* new_row_ = nullptr;
  CmdType command_ = CMD_NOTHING;
  Vector<IndexInfo*> suspended_;
  Vector<ItemPointerData> updated_;
};

}  // namespace livemv
