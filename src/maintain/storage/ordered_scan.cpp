// A B-tree cannot start at a row whose columns go in different directions, or are NULL. So what
// comes after (a, b) = (1, 5) is read as several ranges, each begun only when the last has ended:
//
//   a = 1 AND b >= 5      a = 1 AND b IS NULL      a > 1      a IS NULL
#include "maintain/storage/ordered_scan.hpp"

#include "maintain/storage/row_order.hpp"

namespace livemv {
namespace {

ScanKeyData null_test(int position, bool is_null) {
  ScanKeyData key;
  ScanKeyEntryInitialize(&key, SK_ISNULL | (is_null ? SK_SEARCHNULL : SK_SEARCHNOTNULL),
                         static_cast<AttrNumber>(position + 1), InvalidStrategy, InvalidOid,
                         InvalidOid, InvalidOid, 0);
  return key;
}

}  // namespace

OrderedScan::OrderedScan(StoredRows& stored, const Ordering& ordering, const RowKey& partition,
                         Row place, From from)
    : stored_(stored),
      ordering_(ordering),
      partition_(partition),
      place_(place),
      from_(from),
      level_(from == From::end ? 0 : static_cast<int>(ordering.order.size()) - 1) {}

OrderedScan::~OrderedScan() {
  if (scan_ != nullptr) index_endscan(scan_);
  ExecDropSingleTupleTableSlot(slot_);
}

ScanKeyData OrderedScan::comparison(int position, StrategyNumber strategy, Datum value) const {
  const Oid type = index_->rd_opcintype[position];
  const Oid operation =
      get_opfamily_member(index_->rd_opfamily[position], type, type, static_cast<int16>(strategy));
  ScanKeyData key;
  ScanKeyEntryInitialize(&key, 0, static_cast<AttrNumber>(position + 1), strategy, InvalidOid,
                         index_->rd_indcollation[position], get_opcode(operation), value);
  return key;
}

void OrderedScan::start_range(std::optional<ScanKeyData> last) {
  Vector<ScanKeyData> keys;
  if (!ordering_.partition.empty()) {
    const auto hash = static_cast<int32>(partition_.hash(place_));
    keys.push_back(comparison(0, BTEqualStrategyNumber, Int32GetDatum(hash)));
  }
  for (int level = 0; level < level_; ++level) {
    const int column = ordering_.order[level].column;
    keys.push_back(place_.nulls[column] ? null_test(position_of(level), true)
                                        : comparison(position_of(level), BTEqualStrategyNumber,
                                                     place_.values[column]));
  }
  if (last) keys.push_back(*last);
  const auto count = static_cast<int>(keys.size());
  scan_ = begin_index_scan(stored_.table(), index_, stored_.snapshot(), count);
  index_rescan(scan_, keys.data(), count, nullptr, 0);
}

bool OrderedScan::start_next_range() {
  const bool backwards = from_ != From::at;
  while (level_ >= 0) {
    const Part part = std::exchange(part_, part_ == Part::values ? Part::nulls : Part::done);
    if (part == Part::done) {
      --level_;
      part_ = Part::values;
      continue;
    }
    if (from_ == From::end) {
      part_ = Part::done;
      return start_range(std::nullopt), true;
    }
    const OrderKey& key = ordering_.order[level_];
    const bool is_null = place_.nulls[key.column];
    const bool nulls_come_later = key.nulls_first == backwards;
    if (part == Part::values && !is_null) {
      const bool falls = is_descending(RelationGetDescr(stored_.table()), key) != backwards;
      const bool is_inclusive = !backwards && level_ + 1 == std::ssize(ordering_.order);
      const StrategyNumber strategy =
          falls ? (is_inclusive ? BTLessEqualStrategyNumber : BTLessStrategyNumber)
                : (is_inclusive ? BTGreaterEqualStrategyNumber : BTGreaterStrategyNumber);
      return start_range(comparison(position_of(level_), strategy, place_.values[key.column])),
             true;
    }
    if (part == Part::nulls && is_null != nulls_come_later)
      return start_range(null_test(position_of(level_), !is_null)), true;
  }
  return false;
}

std::optional<Row> OrderedScan::next() {
  const ScanDirection direction = from_ == From::at ? ForwardScanDirection : BackwardScanDirection;
  for (;;) {
    CHECK_FOR_INTERRUPTS();
    {
      const InContext scope(context_);
      if (scan_ == nullptr && !start_next_range()) return std::nullopt;
      if (!index_getnext_slot(scan_, direction, slot_)) {
        index_endscan(std::exchange(scan_, nullptr));
        continue;
      }
    }
    if (partition_.same(place_, row_of(slot_))) return row_of(slot_);
  }
}

}  // namespace livemv
