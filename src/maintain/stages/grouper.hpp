// Gathers signed rows by key, within work_mem.
//
// Groups live in a hash table until it is full. After that, rows of the groups that are in it are
// still absorbed at once, and the others are sorted by hash. finish() emits the table, then refills
// it from the sorted rows, emitting it whenever it is full between two hashes. So each group is
// emitted exactly once. With room for two groups:
//
//   add a, b, c, a, d, c    the table holds a and b; c, d, c are put aside
//   finish()                emits a and b, sorts to c, c, d, and emits c and d
//
// The first few groups are one chain in the caller's context, and no row is hashed for them.
#pragma once

#include "maintain/storage/row_key.hpp"

namespace livemv {

class Grouper {
 public:
  struct Group {
    RowBuffer key;  // a copy of the first row's key columns
    int64 weight = 0;
    void* state = nullptr;  // the caller's, allocated in context()
    uint32 hash = 0;
    Group* next = nullptr;
  };
  using Absorb = FunctionRef<void(Group& group, Row row, int64 weight)>;
  using Emit = FunctionRef<void(Group& group)>;

  // The key must be the leading columns of `shape`.
  Grouper(TupleDesc shape, const RowKey& key) : shape_(shape), key_(key) {}
  ~Grouper();
  Grouper(const Grouper&) = delete;
  Grouper& operator=(const Grouper&) = delete;

  void add(Row row, int64 weight, Absorb absorb);
  // The row's group, for a caller that puts rows aside itself. Null if it is new, and has no room.
  Group* group_in_table(Row row);
  // Emits every group. It can be called again, unless the rows have spilled.
  void finish(Absorb absorb, Emit emit);

  MemoryContext context() const { return context_; }
  bool has_spilled() const { return overflow_ != nullptr; }
  size_t size() const { return size_; }  // of the table alone

 private:
  bool is_hashed() const { return context_ != parent_; }
  uint32 hash_of(Row row) const { return is_hashed() ? murmurhash32(key_.hash(row)) : 0; }
  void grow();
  Group* find(Row row, uint32 hash) const;
  Group* insert(Row row, uint32 hash);
  bool is_full() const;
  void put_aside(Row row, int64 weight, uint32 hash);
  void emit_all(Emit emit) const;
  void clear();

  TupleDesc shape_;
  const RowKey& key_;
  MemoryContext parent_ = CurrentMemoryContext;
  MemoryContext context_ = parent_;
  Group* chain_ = nullptr;
  std::span<Group*> buckets_{&chain_, 1};
  size_t size_ = 0;
  Tuplesortstate* overflow_ = nullptr;
  TupleTableSlot* overflow_slot_ = nullptr;
};

}  // namespace livemv
