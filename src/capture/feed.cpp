#include "capture/feed.hpp"

#include "catalog/settings.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/wake.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"
#include "pg/objects.hpp"
#include "pg/reshape.hpp"

namespace livemv {
namespace {

constexpr const char* order_label = "feed_order";

// A stored format. A heading's `weight` is the hash of the view's columns.
enum Column { step_column, part_column, weight_column, row_column, column_count };
enum class Part : int32 { restart, heading, removal, addition };

struct Item {
  int64 step;
  Part part;
  int64 weight;

  bool is_heading() const { return part <= Part::heading; }
};

Item item_of(TupleTableSlot* slot) {
  const Row row = row_of(slot);
  return {DatumGetInt64(row.values[step_column]),
          static_cast<Part>(DatumGetInt32(row.values[part_column])),
          DatumGetInt64(row.values[weight_column])};
}

void insert(const IndexedTable& rows, const Item& item, Datum row = 0) {
  const RowBuffer stored(column_count);
  stored.set(step_column, Int64GetDatum(item.step));
  stored.set(part_column, Int32GetDatum(static_cast<int32>(item.part)));
  stored.set(weight_column, Int64GetDatum(item.weight));
  stored.set(row_column, row, item.is_heading());
  rows.insert(stored);
}

// Visits the items from a step on, or back from it.
void scan(const IndexedTable& rows, Snapshot snapshot, int64 from, ScanDirection direction,
          FunctionRef<bool(TupleTableSlot*)> visit) {
  const bool forward = direction == ForwardScanDirection;
  std::array<ScanKeyData, 1> key{};
  ScanKeyInit(key.data(), 1, forward ? BTGreaterEqualStrategyNumber : BTLessEqualStrategyNumber,
              forward ? F_INT8GE : F_INT8LE, Int64GetDatum(from));
  rows.find(snapshot, key, visit, direction);
}

std::optional<int64> nearest_step(const IndexedTable& rows, Snapshot snapshot, int64 from,
                                  ScanDirection direction) {
  std::optional<int64> step;
  scan(rows, snapshot, from, direction,
       [&](TupleTableSlot* slot) { return step = item_of(slot).step, false; });
  return step;
}

std::optional<int64> last_step(const IndexedTable& rows, Snapshot snapshot) {
  return nearest_step(rows, snapshot, PG_INT64_MAX, BackwardScanDirection);
}

int64 hash_of_columns(TupleDesc columns) {
  uint32 hash = 0;
  for (int i = 0; i < columns->natts; ++i) {
    const FormData_pg_attribute* column = TupleDescAttr(columns, i);
    hash = hash_combine(hash_combine(hash, column->atttypid),
                        string_hash(NameStr(column->attname), NAMEDATALEN));
  }
  return hash;
}

int64 add_heading(const LiveView& view, const IndexedTable& rows, Part part, TupleDesc columns) {
  const std::optional<int64> last = last_step(rows, SnapshotSelf);
  const int64 step = std::max(GetCurrentTimestamp(), last.value_or(0) + 1);
  insert(rows, {step, last ? part : Part::restart, hash_of_columns(columns)});
  if (!settings::preloaded()) trim_feed(view);
  wake_worker(Haste::at_once);
  return step;
}

[[noreturn]] void refuse_position(const LiveView& view, int64 position, const char* why) {
  ereport(
      ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
      errmsg("the changes of %s after position " INT64_FORMAT " are not kept", view.name, position),
      errdetail("%s", why), errhint("Read all its rows again, with a null position."));
  pg_unreachable();
}

}  // namespace

void prepare_feed(const LiveView& view) {
  Oid feed = find_side_relation(view, feed_label);
  if (!view.options.keep_changes) {
    if (OidIsValid(feed)) drop_object(RelationRelationId, feed);
    return;
  }
  if (!OidIsValid(feed)) {
    TupleDesc columns = CreateTemplateTupleDesc(column_count);
    describe_column(columns, step_column, "step", INT8OID);
    describe_column(columns, part_column, "part", INT4OID);
    describe_column(columns, weight_column, "weight", INT8OID);
    describe_column(columns, row_column, "data", BYTEAOID);
    feed = create_side_relation(view, feed_label, columns);
  }
  if (OidIsValid(find_side_index(view, feed, order_label))) return;
  create_side_index(view, feed, order_label, "btree",
                    list_of(makeVar(1, step_column + 1, INT8OID, -1, InvalidOid, 0),
                            makeVar(1, part_column + 1, INT4OID, -1, InvalidOid, 0)));
}

void restart_feed(const LiveView& view) {
  if (!OidIsValid(view.feed)) return;
  add_heading(view, IndexedTable(view.feed, Access::write), Part::restart,
              columns_of_view(view.relid));
}

void start_feed_if_empty(const LiveView& view) {
  if (OidIsValid(view.feed) && !last_step(IndexedTable(view.feed, Access::write), SnapshotSelf))
    restart_feed(view);
}

bool has_new_columns(const LiveView& view) {
  if (!OidIsValid(view.feed) || !holds_lock(view.relid, AccessExclusiveLock)) return false;
  const IndexedTable rows(view.feed, Access::write);
  bool differs = false;
  scan(rows, SnapshotSelf, last_step(rows, SnapshotSelf).value_or(0), ForwardScanDirection,
       [&](TupleTableSlot* slot) {
         return differs = item_of(slot).weight != hash_of_columns(columns_of_view(view.relid)),
                false;
       });
  return differs;
}

void FeedWriter::add(Row row, int width, int64 weight) {
  if (!OidIsValid(view_.feed)) return;
  if (columns_ == nullptr) {
    const InContext scope(context_);
    columns_ = columns_of_view(view_.relid);
    step_ = add_heading(view_, rows_, Part::heading, columns_);
  }
  Scratch().run([&] {
    const RowBuffer whole(columns_->natts);
    whole.fill(row, width);
    for (int i = width; i < columns_->natts; ++i) whole.set(i, 0, true);
    const Datum value =
        heap_copy_tuple_as_datum(heap_form_tuple(columns_, whole.values, whole.nulls), columns_);
    insert(rows_, {step_, weight < 0 ? Part::removal : Part::addition, weight}, value);
  });
}

std::optional<int64> feed_position(const LiveView& view, Snapshot snapshot) {
  if (!OidIsValid(view.feed)) return std::nullopt;
  return last_step(IndexedTable(view.feed, Access::peek), snapshot);
}

void read_feed(const LiveView& view, Snapshot snapshot, int64 after, FeedVisitor visit) {
  const IndexedTable rows(view.feed, Access::peek);
  if (nearest_step(rows, snapshot, after, ForwardScanDirection) != after) {
    refuse_position(view, after,
                    "They are older than keep_changes, or the view was never at that position.");
  }
  TupleDesc columns = columns_of_view(view.relid);
  Scratch scratch;
  scan(rows, snapshot, after + 1, ForwardScanDirection, [&](TupleTableSlot* slot) {
    const Item item = item_of(slot);
    if (item.part == Part::restart ||
        (item.is_heading() && item.weight != hash_of_columns(columns)))
      refuse_position(view, after, "Its rows or its columns have been replaced since then.");
    if (item.is_heading()) return true;
    scratch.run([&] {
      auto* row =
          reinterpret_cast<HeapTupleHeader>(PG_DETOAST_DATUM_COPY(row_of(slot).values[row_column]));
      visit(item.step, item.weight, PointerGetDatum(row));
    });
    return true;
  });
}

// The heading of the last step that goes stays, as the position from which the others follow.
std::optional<TimestampTz> trim_feed(const LiveView& view) {
  const IndexedTable rows(view.feed, Access::write_if_free);
  if (!view.options.keep_changes || !rows.is_open()) return std::nullopt;
  const int64 kept_for = *view.options.keep_changes;
  const int64 expired = GetCurrentTimestamp() - kept_for;
  const std::optional<int64> first =
      nearest_step(rows, SnapshotSelf, expired, BackwardScanDirection);
  if (first) {
    scan(rows, SnapshotSelf, *first, BackwardScanDirection, [&](TupleTableSlot* slot) {
      const Item item = item_of(slot);
      if (item.step < *first || !item.is_heading()) rows.remove(slot->tts_tid, SnapshotSelf);
      return true;
    });
  }
  const std::optional<int64> next =
      nearest_step(rows, SnapshotSelf, expired + 1, ForwardScanDirection);
  return next ? std::optional(*next + kept_for) : std::nullopt;
}

}  // namespace livemv
