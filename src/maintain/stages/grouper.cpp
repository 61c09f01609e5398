#include "maintain/stages/grouper.hpp"

namespace livemv {
namespace {

void link(std::span<Grouper::Group*> buckets, Grouper::Group* group) {
  group->next = std::exchange(buckets[group->hash & (buckets.size() - 1)], group);
}

}  // namespace

Grouper::~Grouper() {
  if (overflow_ != nullptr) tuplesort_end(overflow_);
  if (is_hashed()) MemoryContextDelete(context_);
}

Grouper::Group* Grouper::find(Row row, uint32 hash) const {
  Group* group = buckets_[hash & (buckets_.size() - 1)];
  while (group != nullptr && (group->hash != hash || !key_.same(group->key, row))) {
    group = group->next;
  }
  return group;
}

void Grouper::grow() {
  const bool was_hashed = is_hashed();
  if (!was_hashed) context_ = create_context(parent_, "livemv groups");
  const size_t count = std::max<size_t>(16, buckets_.size() * 2);
  auto** emptied = static_cast<Group**>(MemoryContextAllocZero(context_, count * sizeof(void*)));
  const std::span<Group*> old = std::exchange(buckets_, {emptied, count});
  for (Group* group : old) {
    while (group != nullptr) {
      if (!was_hashed) group->hash = hash_of(group->key);
      link(buckets_, std::exchange(group, group->next));
    }
  }
  if (old.data() != &chain_) pfree(old.data());
}

Grouper::Group* Grouper::insert(Row row, uint32 hash) {
  const RowBuffer key = copy_row(shape_, row, static_cast<int>(key_.columns().size()), context_);
  auto* group = new (MemoryContextAlloc(context_, sizeof(Group))) Group{.key = key, .hash = hash};
  link(buckets_, group);
  if (++size_ > std::max<size_t>(buckets_.size() / 2, few_rows)) grow();
  return group;
}

bool Grouper::is_full() const {
  constexpr size_t most_groups = size_t{1} << 25;  // so that the buckets are one allocation
  return is_hashed() &&
         (size_ >= most_groups || MemoryContextMemAllocated(context_, false) > work_mem_bytes());
}

void Grouper::put_aside(Row row, int64 weight, uint32 hash) {
  const int width = shape_->natts;
  if (overflow_ == nullptr) {
    const InContext scope(parent_);
    TupleDesc columns = with_columns(shape_, {INT8OID, INT4OID});
    auto hash_column = static_cast<AttrNumber>(width + 2);
    Oid order = Int4LessOperator;
    Oid collation = InvalidOid;
    bool nulls_first = false;
    overflow_ = tuplesort_begin_heap(columns, 1, &hash_column, &order, &collation, &nulls_first,
                                     work_mem, nullptr, TUPLESORT_NONE);
    overflow_slot_ = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
  }
  const RowBuffer wide(width + 2);
  wide.fill(row, width);
  wide.set(width, Int64GetDatum(weight));
  wide.set(width + 1, Int32GetDatum(static_cast<int32>(hash)));
  store_row(overflow_slot_, wide);
  tuplesort_puttupleslot(overflow_, overflow_slot_);
}

Grouper::Group* Grouper::group_in_table(Row row) {
  const uint32 hash = hash_of(row);
  Group* group = find(row, hash);
  return group != nullptr || has_spilled() || is_full() ? group : insert(row, hash);
}

void Grouper::add(Row row, int64 weight, Absorb absorb) {
  Group* group = group_in_table(row);
  group != nullptr ? absorb(*group, row, weight) : put_aside(row, weight, hash_of(row));
}

void Grouper::emit_all(Emit emit) const {
  Scratch scratch(few_rows);
  for (Group* group : buckets_) {
    for (; group != nullptr; group = group->next) scratch.run([&] { emit(*group); });
  }
}

void Grouper::clear() {
  MemoryContextReset(context_);
  chain_ = nullptr;
  buckets_ = {&chain_, 1};
  size_ = 0;
}

void Grouper::finish(Absorb absorb, Emit emit) {
  emit_all(emit);
  if (!has_spilled()) return;
  clear();
  tuplesort_performsort(overflow_);
  TupleTableSlot* slot =
      MakeSingleTupleTableSlot(overflow_slot_->tts_tupleDescriptor, &TTSOpsMinimalTuple);
  Scratch scratch;
  uint32 last_hash = 0;
  while (tuplesort_gettupleslot(overflow_, true, false, slot, nullptr)) {
    scratch.run([&] {
      const Row row = row_of(slot);
      const uint32 hash = DatumGetUInt32(row.values[shape_->natts + 1]);
      if (std::exchange(last_hash, hash) != hash && is_full()) {
        emit_all(emit);
        clear();
      }
      Group* group = find(row, hash);
      absorb(group != nullptr ? *group : *insert(row, hash), row,
             DatumGetInt64(row.values[shape_->natts]));
    });
  }
  emit_all(emit);
  clear();
  ExecDropSingleTupleTableSlot(slot);
  tuplesort_end(std::exchange(overflow_, nullptr));
}

}  // namespace livemv
