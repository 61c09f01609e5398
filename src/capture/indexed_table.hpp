// A journal or the log: a heap with one B-tree, which is opened when it is first needed.
#pragma once

#include "exec/rows.hpp"
#include "pg/function_ref.hpp"

namespace livemv {

enum class Access {
  peek,  // waits for no lock, and keeps none
  write_if_free,
  write,  // waits, which only the relation's VACUUM or REINDEX can cause
};

class IndexedTable {
 public:
  IndexedTable(Oid relid, Access access) : relid_(relid), access_(access) {}
  ~IndexedTable();
  IndexedTable(const IndexedTable&) = delete;
  IndexedTable& operator=(const IndexedTable&) = delete;

  // Tries to open it. All else raises an error if it is missing, or locked.
  bool is_open() const;
  Relation table() const;
  bool is_in_default_tablespace() const;
  // Whether it or its index may have been rewritten since the snapshot was taken. On a standby that
  // can take away rows which the snapshot needs, and cancels no query.
  bool is_newer_than(Snapshot snapshot) const;

  // Visits rows in the index's order while `visit` returns true, and returns whether it always did.
  // It takes no predicate lock, which would conflict with every writer of a source.
  bool find(Snapshot snapshot, std::span<ScanKeyData> keys,
            FunctionRef<bool(TupleTableSlot*)> visit,
            ScanDirection direction = ForwardScanDirection) const;

  // `row` starts with the index's columns.
  void insert(Row row) const;
  // False if another transaction has the row locked, or is deleting it.
  bool remove(ItemPointerData tid, Snapshot snapshot) const;

 private:
  Oid relid_;
  Access access_;
  mutable Relation table_ = nullptr;
  mutable Relation index_ = nullptr;
};

}  // namespace livemv
