#include "maintain/stages/delta.hpp"

namespace livemv {
namespace {

constexpr auto add_weight = [](Grouper::Group& group, Row /*row*/, int64 weight) {
  group.weight += weight;
};

}  // namespace

Delta::~Delta() {
  if (tuplestore_ != nullptr) tuplestore_end(tuplestore_);
}

void Delta::add(Row row, int64 weight) {
  Assert(tuplestore_ == nullptr);
  rows_.add(row, weight, [this](Grouper::Group& group, Row /*row*/, int64 change) {
    size_ -= group.weight != 0 ? 1 : 0;
    group.weight += change;
    size_ += group.weight != 0 ? 1 : 0;
  });
}

void Delta::seal() {
  if (!rows_.has_spilled()) return;
  in_memory_ = false;
  move_to_tuplestore();
}

RowBuffer Delta::with_weight(Row row, int64 weight) const {
  const RowBuffer weighted(shape_->natts + 1);
  weighted.fill(row, shape_->natts);
  weighted.set(shape_->natts, Int64GetDatum(weight));
  return weighted;
}

void Delta::scan_weighted(FunctionRef<void(Row)> visit) {
  scan([&](Row row, int64 weight) { visit(with_weight(row, weight)); });
}

TupleDesc Delta::weighted_shape() {
  const InContext scope(context_);
  if (weighted_shape_ == nullptr) weighted_shape_ = with_columns(shape_, {INT8OID});
  return weighted_shape_;
}

void Delta::move_to_tuplestore() {
  const InContext scope(context_);
  TupleDesc columns = weighted_shape();
  tuplestore_ = tuplestore_begin_heap(false, false, work_mem);
  size_ = 0;
  rows_.finish(add_weight, [&](const Grouper::Group& group) {
    if (group.weight == 0) return;
    const RowBuffer weighted = with_weight(group.key, group.weight);
    tuplestore_putvalues(tuplestore_, columns, weighted.values, weighted.nulls);
    ++size_;
  });
}

Tuplestorestate* Delta::tuplestore() {
  if (tuplestore_ == nullptr) move_to_tuplestore();
  return tuplestore_;
}

void Delta::scan(RowSink sink) {
  if (in_memory_) {
    Assert(!rows_.has_spilled());  // else it was not sealed
    rows_.finish(add_weight, [&](const Grouper::Group& group) {
      if (group.weight != 0) sink(group.key, group.weight);
    });
    return;
  }
  scan_tuplestore(tuplestore_, weighted_shape(),
                  [&](Row row) { sink(row, DatumGetInt64(row.values[shape_->natts])); });
}

}  // namespace livemv
