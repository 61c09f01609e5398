#pragma once

#include "exec/index_scan.hpp"
#include "maintain/prepared.hpp"

namespace livemv {

// Reads a stored stage's rows, in the snapshot that was active when it was made. The relation and
// its locator are each locked and opened when first needed.
class StoredRows {
 public:
  StoredRows(const PreparedInput& input, LOCKMODE mode) : input_(input), mode_(mode) {}
  ~StoredRows();
  StoredRows(const StoredRows&) = delete;
  StoredRows& operator=(const StoredRows&) = delete;

  // These two give each row with a weight of -1, as it would leave.
  void scan(RowSink sink);
  // The rows whose key equals this row's. The stage must have a key, or at most one row.
  void scan_slice(Row row, RowSink sink);
  // The same in a stage that has one row for each key.
  void find_group(Row key, FunctionRef<void(Row)> found);
  // Finds `copies` rows with this image, and raises an error if there are fewer.
  void locate(Row row, int64 copies, FunctionRef<void(ItemPointer)> found);
  // Visits the rows whose first `width` columns have this row's image, while `visit` returns true.
  // The stage's key must lie within those columns.
  void find_alike(Row row, int width, FunctionRef<bool(Row)> visit);
  // Whether the row that locate() is giving changes often, on a page that has no room for that.
  bool is_cramped() const;

  // What the locator holds for a row.
  using Hashes = std::array<int32, 2>;
  Hashes hashes(Row row) const;

  Relation table();
  Relation locator();
  Relation ordered_index();
  Snapshot snapshot() const { return snapshot_; }

 private:
  using Matches = FunctionRef<bool(Row stored)>;
  using Found = FunctionRef<void(TupleTableSlot*)>;

  IndexProbe& probe();
  bool find_one(Hashes hashes, Matches matches, Found found);
  Row read(TupleTableSlot* slot) const;

  const PreparedInput& input_;
  LOCKMODE mode_;
  Snapshot snapshot_ = GetActiveSnapshot();
  MemoryContext context_ = CurrentMemoryContext;
  Relation table_ = nullptr;
  Relation locator_ = nullptr;
  Relation ordered_ = nullptr;
  TupleTableSlot* recalled_ = nullptr;  // holds a row while it is given from a remembered place
  Columns dropped_;
  std::optional<IndexProbe> probe_;
};

}  // namespace livemv
