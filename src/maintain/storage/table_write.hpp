// The target of a maintained table that has constraints or triggers.
//
// Its triggers may read any view and write any source. So the delta is only noted while the program
// runs, and is written once the fold has brought the journal up to date and settled the debt. What
// a trigger then does is news like any other.
#pragma once

#include "maintain/stages/delta.hpp"
#include "maintain/storage/stored_rows.hpp"
#include "refresh/refresh.hpp"

namespace livemv {

class TableWrite {
 public:
  explicit TableWrite(const LiveView& view) : view_(view) {}
  TableWrite(const TableWrite&) = delete;
  TableWrite& operator=(const TableWrite&) = delete;

  // A row that leaves and one that comes with the same key become an update.
  RefreshCounts note(Delta& delta, StoredRows& stored, const Stage& stage);
  void run();

 private:
  struct Leaving {
    uint32 key_hash;
    ItemPointerData tid;
    bool replaced = false;
  };

  std::optional<ItemPointerData> take_replaced(Row row, const RowKey& key, Relation table,
                                               TupleTableSlot* slot);
  void write();

  const LiveView& view_;
  MemoryContext context_ = CurrentMemoryContext;
  Vector<Leaving> leaving_;
  TupleDesc columns_ = nullptr;  // the table's, then the TID of the row that is replaced, or NULL
  Tuplestorestate* coming_ = nullptr;
};

// Whether the triggers of a write to this table are running.
bool is_being_written(Oid table);

// Whether a constraint or a trigger raised this error, as it would for a recomputation too.
bool is_rejection(const ErrorData* error);

// Deferred triggers run as whoever commits, so only the owner's own transaction may defer them.
bool may_defer_triggers(const LiveView& view);

}  // namespace livemv
