#pragma once

#include "exec/rows.hpp"

namespace livemv {

// Which indexes need an entry for a row's new version.
enum class Reindex : uint8 { none, summarizing, all };

// Writes rows of a materialized view, which has no triggers or constraints to run. Nobody else may
// change the same rows. Indexes are opened only if an entry must be made.
class HeapWriter {
 public:
  explicit HeapWriter(Relation table);
  ~HeapWriter();
  HeapWriter(const HeapWriter&) = delete;
  HeapWriter& operator=(const HeapWriter&) = delete;

  ItemPointerData insert(Row row);
  // Moves `tid` to the new version.
  Reindex update(ItemPointerData& tid, Row row);
  // The same, but the new version goes to a page that is left half empty.
  Reindex move_to_room(ItemPointerData& tid, Row row);
  void remove(ItemPointerData tid);

  void index(Row row, ItemPointerData tid, Reindex which);
  // The same where the caller has one index open and knows its key, which spares an executor state.
  void index(Row row, ItemPointerData tid, Reindex which, Relation known, Row key);

 private:
  struct OpenIndex {
    Relation relation;
    IndexInfo* info;
    ExprState* predicate;
  };

  void open_indexes(Oid except);
  void index_except(Row row, ItemPointerData tid, Reindex which, Oid except);

  Relation table_;
  MemoryContext context_ = CurrentMemoryContext;
  TupleTableSlot* slot_;
  bool indexes_are_open_ = false;
  Vector<OpenIndex> indexes_;
  EState* state_ = nullptr;
};

}  // namespace livemv
