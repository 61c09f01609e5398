// How one changed row is laid out in a transaction's buffer: a heap tuple, padded to MAXALIGN.
// A Record takes the place of the fields that say when a tuple is visible.
#pragma once

#include "analysis/definition/definition.hpp"
#include "exec/rows.hpp"

namespace livemv {

// What a write changed: three flags, and then a bit for each of its CapturedTable's columns.
// Columns past the 60th share the last bit.
using ColumnMask = uint64;
constexpr ColumnMask row_came_or_went = 1;
constexpr ColumnMask any_write = 2;        // matters to a view that reads system columns
constexpr ColumnMask unchecked_write = 4;  // foreign keys were not enforced
constexpr ColumnMask column_bit(size_t column) {
  return ColumnMask{1} << std::min<size_t>(column + 3, 63);
}

struct Record {
  uint32 size;         // with the padding
  uint32 table : 31;   // CapturedTable::number
  uint32 removed : 1;  // the row went; an update is one that went and one that came
  ColumnMask changed;

  int weight() const { return removed != 0 ? -1 : 1; }
  void read(TupleDesc columns, const RowBuffer& row) const;
  bool has_pointers() const;  // to values that are stored out of line
};

// A larger row is neither recorded nor put in an overlay. A table holds each of its values apart,
// but a record or a tuplestore needs them all in one allocation, which cannot pass 1 GB.
constexpr size_t largest_row = MaxAllocSize / 4;

// The size of a value of variable length once it is detoasted, or zero. It is not fetched.
size_t detoasted_size(TupleDesc columns, Row row, int column);
bool is_too_large(TupleDesc columns, Row row);
// A quick proof that the row is not too large, and has nothing to fetch.
bool has_only_short_values(TupleDesc columns, Row row);

// Replaces pointers to values that are stored out of line with the values, except those `is_left`.
//
// A change keeps the pointer to a value that its update left alone, and whoever needs the value
// fetches it. That raises an error if the value has since been deleted and pruned, and the view
// is then recomputed.
void fetch_toasted(
    TupleDesc columns, const RowBuffer& row,
    FunctionRef<bool(int column)> is_left = [](int) { return false; });

void append_record(StringInfo buffer, Record header, TupleDesc columns, Row row);

// `bytes` must be MAXALIGNed.
void for_each_record(std::span<const char> bytes, FunctionRef<void(const Record&)> visit);

// The columns of a source's changes: those that the view reads.
TupleDesc change_columns(const Source& source);

// Differs between definitions whose changes are not laid out alike.
uint64 change_layout(const Definition& definition);

}  // namespace livemv
