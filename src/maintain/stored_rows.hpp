#pragma once

#include "maintain/prepared.hpp"
#include "pg/index_scan.hpp"

namespace livemv {

// Reads a stored stage's rows, in the snapshot that was active when it was opened.
class StoredRows {
 public:
  StoredRows(const PreparedInput& input, LOCKMODE mode);
  ~StoredRows();
  StoredRows(const StoredRows&) = delete;
  StoredRows& operator=(const StoredRows&) = delete;

  void scan(RowSink sink) const;  // each with a weight of -1: as it would leave
  // The rows whose key equals this row's. The stage must have a key, or at most one row.
  void scan_slice(Row row, RowSink sink);
  // Finds `copies` rows with this image, and raises an error if there are fewer.
  void locate(Row row, int64 copies, FunctionRef<void(ItemPointer)> found);

  // What the locator holds for a row.
  using Hashes = std::array<int32, 2>;
  Hashes hashes(Row row) const;

  Relation table() const { return table_; }
  Relation locator() const { return locator_; }

 private:
  Row read(TupleTableSlot* slot) const;

  const PreparedInput& input_;
  Relation table_;
  Relation locator_;
  Columns dropped_;
  std::optional<IndexProbe> probe_;
};

}  // namespace livemv
