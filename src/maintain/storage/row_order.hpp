// Compares and sorts rows as an ORDER BY does.
#pragma once

#include "exec/rows.hpp"
#include "maintain/stages/stage.hpp"

namespace livemv {

Columns columns_of(const Vector<OrderKey>& keys);
bool is_descending(TupleDesc columns, const OrderKey& key);
// Whether an index of the default operator classes can have this order.
bool can_be_indexed(TupleDesc columns, const Ordering& ordering);
// The ascending order of an int8 column.
OrderKey by_int8(int column);
// The keys of the partition, and then of the order.
Vector<OrderKey> all_keys(const Ordering& ordering);
// The clauses for these keys, whose columns are the query's outputs.
List* sort_clauses(Query* query, const Vector<OrderKey>& keys);

class RowOrder {
 public:
  // It keeps what its functions cache in the current context.
  RowOrder(TupleDesc columns, const Vector<OrderKey>& keys);

  // By the first `count` keys.
  int compare(Row left, Row right, size_t count = SIZE_MAX) const;
  bool same(Row left, Row right, size_t count = SIZE_MAX) const {
    return compare(left, right, count) == 0;
  }
  const Vector<OrderKey>& keys() const { return keys_; }

 private:
  Vector<OrderKey> keys_;
  Vector<SortSupport> comparators_;
};

// Sorts signed rows within work_mem, and gives them back one at a time. Of rows that tie, those
// with the lower weight come first.
class SortedRows {
 public:
  // It keeps each row's first `width` columns.
  SortedRows(TupleDesc columns, int width, const RowOrder& order)
      : columns_(columns), width_(width), order_(order) {}
  ~SortedRows();
  SortedRows(const SortedRows&) = delete;
  SortedRows& operator=(const SortedRows&) = delete;

  void add(Row row, int64 weight);
  // Ends the adding, and goes to the first row.
  void sort();

  // The row is good until the next call of advance().
  bool has_row() const { return row_.has_value(); }
  Row row() const { return *row_; }
  int64 weight() const { return weight_; }
  void advance();

 private:
  void put(Row row, int64 weight);

  TupleDesc columns_;
  int width_;
  const RowOrder& order_;
  MemoryContext context_ = CurrentMemoryContext;
  Vector<std::pair<Row, int64>> few_;  // until there are enough for the server's sort
  Tuplesortstate* sort_ = nullptr;
  TupleTableSlot* in_ = nullptr;
  TupleTableSlot* out_ = nullptr;
  std::optional<Row> row_;
  int64 weight_ = 0;
};

}  // namespace livemv
