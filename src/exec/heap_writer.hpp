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
  // These two set `tid` to the row's new version.
  Reindex update(ItemPointerData& tid, Row row);
  // Deletes the row, and inserts its new version on a page that is left half empty.
  Reindex move_to_room(ItemPointerData& tid, Row row);
  void remove(ItemPointerData tid);

  // A caller that has one index open and knows the row's key in it may say so, in every call. If
  // the table has no other index, that spares an executor state.
  void index(Row row, ItemPointerData tid, Reindex which, Relation known = nullptr, Row key = {});

 private:
  struct OpenIndex {
    Relation relation;
    IndexInfo* info;
    ExprState* predicate;
  };

  void open_indexes(Oid except);

  Relation table_;
  MemoryContext context_ = CurrentMemoryContext;
  TupleTableSlot* slot_;
  bool indexes_are_open_ = false;
  Vector<OpenIndex> indexes_;
  EState* state_ = nullptr;
};

}  // namespace livemv
