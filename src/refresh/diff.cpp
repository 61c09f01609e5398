#include "refresh/diff.hpp"

#include "catalog/progress.hpp"
#include "exec/index_scan.hpp"

namespace livemv {

void Diff::add_computed(Bytes image) {
  Assert(!stored_);
  const uint64 hash = hash_image(image, level_);
  if (tally_.add(image, hash)) return;
  if (!computed_) {
    const InContext owner(context_);
    computed_.emplace(Spool::partitions_for(bytes_));
  }
  computed_->add(computed_->partition_of(hash), image);
}

void Diff::add_stored(Bytes record) {
  const uint64 hash = hash_image(image_in(record), level_);
  uint64* count = tally_.find(image_in(record), hash);
  if (count != nullptr && *count > 0) {
    --*count;
  } else if (count != nullptr || !computed_) {
    outcome_.add(to_delete, tid_in(record));
  } else {
    start_stored();
    stored_->add(stored_->partition_of(hash), record);
  }
}

void Diff::start_stored() {
  if (stored_) return;
  computed_->seal();
  stored_.emplace(computed_->partitions());
}

void Diff::finish() {
  tally_.drain([&](Bytes image) { outcome_.add(to_insert, image); });
  if (!computed_) return;

  start_stored();
  stored_->seal();
  const std::array computed{&*computed_};
  const std::array stored{&*stored_};
  for (int partition = 0; partition < computed_->partitions(); partition++) {
    diff_partition(computed, stored, partition, tally_, outcome_, level_ + 1);
  }
  computed_->close();
  stored_->close();
}

void diff_partition(std::span<Spool* const> computed, std::span<Spool* const> stored, int partition,
                    Tally& tally, Spool& outcome, int level) {
  check_stack_depth();
  double bytes = 0;
  for (const Spool* spool : computed) bytes += static_cast<double>(spool->bytes_in(partition));

  Diff diff(tally, outcome, bytes, level);
  for (const Spool* spool : computed) {
    spool->read(partition, [&](Bytes image) { diff.add_computed(image); });
  }
  for (const Spool* spool : stored) {
    spool->read(partition, [&](Bytes record) { diff.add_stored(record); });
  }
  diff.finish();
}

void scan_stored(TableScanDesc scan, FunctionRef<void(Bytes record)> each) {
  Images images(RelationGetDescr(scan->rs_rd));
  drain_scan(scan, [&](TupleTableSlot* row) {
    each(images.record_of_stored(row));
    count_row();
  });
}

}  // namespace livemv
