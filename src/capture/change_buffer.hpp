#pragma once

#include "capture/record.hpp"

namespace livemv {

// A transaction's records, in order. Past work_mem they move to a temporary file that belongs to
// the top transaction. A position is a byte offset, so rolling back is a truncation.
class ChangeBuffer {
 public:
  ChangeBuffer() { initStringInfo(&tail_); }

  // False if there was no room to spill. The buffer is then unchanged, and usable.
  [[nodiscard]] bool append(Record header, TupleDesc columns, Row row);
  void scan(uint64 from, uint64 to, FunctionRef<void(const Record&)> visit) const;

  uint64 end() const { return spilled() + tail_.len; }
  void truncate(uint64 position);
  void close();

 private:
  uint64 spilled() const { return chunk_ends_.empty() ? 0 : chunk_ends_.back(); }
  bool spill();

  StringInfoData tail_{};
  Vector<uint64> chunk_ends_;  // each chunk of the file holds whole records
  File temporary_ = -1;        // closing it deletes the file
  File file_ = -1;             // the same file, to read and write
};

}  // namespace livemv
