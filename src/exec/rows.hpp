// Rows as plain arrays, and their binary images.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/memory.hpp"

namespace livemv {

// Borrowed: it is good until the call that received it returns.
struct Row {
  const Datum* values;
  const bool* nulls;
};

// Receives signed rows: `weight` copies came, or went if it is negative. Its memory context may be
// reset after any row.
using RowSink = FunctionRef<void(Row row, int64 weight)>;

// The delta of a one-row write has at most so many rows. Up to this size, loops and tables are not
// worth a memory context or a hash.
constexpr int few_rows = 4;

// Room for one row, in the current context.
struct RowBuffer {
  explicit RowBuffer(int width)
      : values(static_cast<Datum*>(palloc(width * (sizeof(Datum) + sizeof(bool))))),
        nulls(reinterpret_cast<bool*>(values + width)) {}

  operator Row() const { return {values, nulls}; }  // NOLINT(*-explicit-*)
  void set(int column, Datum value, bool is_null = false) const {
    values[column] = value;
    nulls[column] = is_null;
  }
  void set(int column, Row from, int from_column) const {
    set(column, from.values[from_column], from.nulls[from_column]);
  }
  void fill(Row from, int width) const {
    std::copy_n(from.values, width, values);
    std::copy_n(from.nulls, width, nulls);
  }

  Datum* values;
  bool* nulls;
};

inline Row row_of(TupleTableSlot* slot) {
  slot_getallattrs(slot);
  return {slot->tts_values, slot->tts_isnull};
}

// Points a virtual slot at a row.
void store_row(TupleTableSlot* slot, Row row);

// Visits all the rows from the first, in a context that is reset between them.
void scan_tuplestore(Tuplestorestate* rows, TupleDesc columns, FunctionRef<void(Row)> visit);

// A column's name, type and collation. Collatable types get the default collation if they lack one.
void describe_column(TupleDesc columns, int column, const char* name, Oid type, int32 typmod = -1,
                     Oid collation = InvalidOid);
// `columns` and then a column of each of these types.
TupleDesc with_columns(TupleDesc columns, std::initializer_list<Oid> types);

// An image is a value's bytes once it is detoasted. 1.0 and 1.00 are equal, but differ in image.
bool same_image(Datum left, Datum right, int16 length, bool by_value);
uint32 hash_image(Datum value, int16 length, bool by_value);
bool same_image(TupleDesc columns, int column, Row left, Row right);
inline bool same_images(TupleDesc columns, int first, int end, Row left, Row right) {
  while (first < end && same_image(columns, first, left, right)) ++first;
  return first == end;
}

// A detoasted copy in `context`.
Datum copy_value(Datum value, int16 length, bool by_value, MemoryContext context);
// The same for a row's first `width` columns.
RowBuffer copy_row(TupleDesc columns, Row row, int width, MemoryContext context);

// A copy of one row at a time, for a loop that must remember a row and use no more memory.
class HeldRow {
 public:
  HeldRow(TupleDesc columns, int width) : columns_(columns), width_(width) {}
  ~HeldRow();
  HeldRow(const HeldRow&) = delete;
  HeldRow& operator=(const HeldRow&) = delete;

  // The row may be made of the one that is held.
  void hold(Row row);
  void clear() { row_.reset(); }
  explicit operator bool() const { return row_.has_value(); }
  Row operator*() const { return *row_; }

 private:
  TupleDesc columns_;
  int width_;
  MemoryContext parent_ = CurrentMemoryContext;
  std::array<MemoryContext, 2> contexts_{};  // the first has the row, after the first few
  int spared_ = 2 * few_rows;
  std::optional<Row> row_;
};

}  // namespace livemv
