#pragma once

#include "maintain/stages/grouper.hpp"

namespace livemv {

// A bag of signed rows, netted by image. Add to it, seal it, then read it as often as needed.
class Delta {
 public:
  // `image` covers all of `shape`.
  Delta(TupleDesc shape, const RowKey& image) : shape_(shape), rows_(shape, image) {}
  ~Delta();
  Delta(const Delta&) = delete;
  Delta& operator=(const Delta&) = delete;

  void add(Row row, int64 weight);
  auto sink() {
    return [this](Row row, int64 weight) { add(row, weight); };
  }
  void seal();

  uint64 size() const { return size_; }  // distinct rows whose weight is not zero
  // Every scan gives the rows in the same order.
  void scan(RowSink sink);
  // A scan may begin inside another only if the rows are in memory.
  bool is_in_memory() const { return in_memory_; }
  // The rows, each followed by its weight as an int8.
  void scan_weighted(FunctionRef<void(Row)> visit);
  Tuplestorestate* tuplestore();
  TupleDesc weighted_shape();

 private:
  RowBuffer with_weight(Row row, int64 weight) const;
  void move_to_tuplestore();

  TupleDesc shape_;
  TupleDesc weighted_shape_ = nullptr;
  MemoryContext context_ = CurrentMemoryContext;
  Grouper rows_;
  uint64 size_ = 0;
  bool in_memory_ = true;
  Tuplestorestate* tuplestore_ = nullptr;
};

}  // namespace livemv
