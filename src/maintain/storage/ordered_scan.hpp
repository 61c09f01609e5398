// Reads the stored rows of one partition in their order, from any place and in either direction.
#pragma once

#include "maintain/storage/stored_rows.hpp"

namespace livemv {

class OrderedScan {
 public:
  enum class From {
    end,     // backwards from the partition's last row
    before,  // backwards from the last row that is before `place`
    at,      // forwards from the first row that is not
  };

  // `partition` is the key of the ordering's partition. `place` must outlive the scan.
  OrderedScan(StoredRows& stored, const Ordering& ordering, const RowKey& partition, Row place,
              From from);
  ~OrderedScan();
  OrderedScan(const OrderedScan&) = delete;
  OrderedScan& operator=(const OrderedScan&) = delete;

  // The row is good until the next call.
  std::optional<Row> next();

 private:
  enum class Part { values, nulls, done };

  bool start_next_range();
  void start_range(std::optional<ScanKeyData> last);
  ScanKeyData comparison(int position, StrategyNumber strategy, Datum value) const;
  int position_of(int level) const { return level + (ordering_.partition.empty() ? 0 : 1); }

  StoredRows& stored_;
  const Ordering& ordering_;
  const RowKey& partition_;
  Row place_;
  From from_;
  MemoryContext context_ = CurrentMemoryContext;
  Relation index_ = stored_.ordered_index();
  TupleTableSlot* slot_ = table_slot_create(stored_.table(), nullptr);
  IndexScanDesc scan_ = nullptr;
  int level_;  // the rows that are being read have the values of `place` in so many columns
  Part part_ = Part::values;
};

}  // namespace livemv
