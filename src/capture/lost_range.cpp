#include "capture/lost_range.hpp"

#include "analysis/form/expression.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

bool is_counted(Oid type) {
  return is_integer(type) || type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

int64 number_of(const List* bound, int64 if_open) {
  const auto* datum = nth<PartitionRangeDatum>(bound, 0);
  if (datum->kind != PARTITION_RANGE_DATUM_VALUE) return if_open;
  const Const* value = cast<Const>(datum->value);
  if (value->constlen == sizeof(int16)) return DatumGetInt16(value->constvalue);
  return value->constlen == sizeof(int32) ? DatumGetInt32(value->constvalue)
                                          : DatumGetInt64(value->constvalue);
}

Const* constant_of(int64 number, Oid type) {
  Const* value = makeNullConst(type, -1, InvalidOid);
  value->constisnull = false;
  value->constvalue = value->constlen == sizeof(int64) ? Int64GetDatum(number)
                                                       : Int32GetDatum(static_cast<int32>(number));
  return value;
}

}  // namespace

List* LostRange::bounds_on(const Var* column) const {
  List* bounds = NIL;
  const auto add = [&](int strategy, int64 number) {
    bounds = lappend(bounds,
                     make_comparison(copy(column), strategy, constant_of(number, column->vartype)));
  };
  if (from != no_start) add(BTGreaterEqualStrategyNumber, from);
  if (to != no_end) add(BTLessStrategyNumber, to);
  return bounds;
}

void join_ranges(Vector<LostRange>& ranges) {
  std::ranges::sort(ranges);
  size_t kept = 0;
  for (const LostRange range : ranges) {
    LostRange* last = kept > 0 ? &ranges[kept - 1] : nullptr;
    if (last != nullptr && last->table == range.table && last->to >= range.from) {
      last->to = std::max(last->to, range.to);
    } else {
      ranges[kept++] = range;
    }
  }
  ranges.resize(kept);
}

std::optional<LostRange> range_of_partition(Oid partition, Oid parent) {
  char* text = text_column(RELOID, required_row(RELOID, partition), Anum_pg_class_relpartbound);
  if (text == nullptr) return std::nullopt;
  const auto* bound = castNode(PartitionBoundSpec, stringToNode(text));
  if (list_length(bound->lowerdatums) != 1) return std::nullopt;

  HeapTuple key = required_row(PARTRELID, parent);
  const AttrNumber attno = form_of<FormData_pg_partitioned_table>(key)->partattrs.values[0];
  const Oid type = attno > 0 ? get_atttype(parent, attno) : InvalidOid;
  bool is_null = false;
  const auto* classes = reinterpret_cast<const oidvector*>(DatumGetPointer(
      SysCacheGetAttr(PARTRELID, key, Anum_pg_partitioned_table_partclass, &is_null)));
  if (!is_counted(type) || get_opclass_family(classes->values[0]) != default_family(type))
    return std::nullopt;
  return LostRange{parent, attno, number_of(bound->lowerdatums, LostRange::no_start),
                   number_of(bound->upperdatums, LostRange::no_end)};
}

}  // namespace livemv
