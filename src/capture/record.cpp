#include "capture/record.hpp"

namespace livemv {

static_assert(sizeof(Record) <= offsetof(HeapTupleHeaderData, t_infomask2));

void Record::read(TupleDesc columns, const RowBuffer& row) const {
  HeapTupleData tuple{};
  tuple.t_len = size;
  tuple.t_data = reinterpret_cast<HeapTupleHeader>(const_cast<Record*>(this));
  heap_deform_tuple(&tuple, columns, row.values, row.nulls);
}

bool Record::has_pointers() const {
  return (reinterpret_cast<const HeapTupleHeaderData*>(this)->t_infomask & HEAP_HASEXTERNAL) != 0;
}

size_t detoasted_size(TupleDesc columns, Row row, int column) {
  if (row.nulls[column] || TupleDescAttr(columns, column)->attlen != -1) return 0;
  return toast_raw_datum_size(row.values[column]);
}

bool is_too_large(TupleDesc columns, Row row) {
  uint64 size = 0;
  for (int i = 0; i < columns->natts; ++i) size += detoasted_size(columns, row, i);
  return size > largest_row;
}

bool has_only_short_values(TupleDesc columns, Row row) {
  for (int i = 0; i < columns->natts; ++i) {
    if (row.nulls[i] || TupleDescAttr(columns, i)->attlen != -1) continue;
    const char* value = DatumGetPointer(row.values[i]);
    if (!VARATT_IS_SHORT(value) || VARATT_IS_EXTERNAL(value)) return false;
  }
  return true;
}

void append_record(StringInfo buffer, Record header, TupleDesc columns, Row row) {
  auto* values = const_cast<Datum*>(row.values);
  auto* nulls = const_cast<bool*>(row.nulls);
  const bool has_nulls = std::find(nulls, nulls + columns->natts, true) != nulls + columns->natts;
  const size_t offset =
      MAXALIGN(SizeofHeapTupleHeader + (has_nulls ? BITMAPLEN(columns->natts) : 0));
  const size_t size = heap_compute_data_size(columns, values, nulls);
  header.size = offset + MAXALIGN(size);
  enlargeStringInfo(buffer, static_cast<int>(header.size));
  char* start = buffer->data + buffer->len;
  memset(start, 0, header.size);
  memcpy(start, &header, sizeof(Record));
  auto* tuple = reinterpret_cast<HeapTupleHeader>(start);
  tuple->t_infomask2 = columns->natts;
  tuple->t_hoff = offset;
  heap_fill_tuple(columns, values, nulls, start + offset, size, &tuple->t_infomask,
                  has_nulls ? tuple->t_bits : nullptr);
  buffer->len += static_cast<int>(header.size);
}

void for_each_record(std::span<const char> bytes, FunctionRef<void(const Record&)> visit) {
  while (!bytes.empty()) {
    const auto* record = reinterpret_cast<const Record*>(bytes.data());
    if (bytes.size() < sizeof(Record) || record->size <= sizeof(Record) ||
        record->size > bytes.size()) {
      ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("a captured change is damaged"));
    }
    visit(*record);
    bytes = bytes.subspan(record->size);
  }
}

TupleDesc change_columns(const Source& source) {
  TupleDesc columns = CreateTemplateTupleDesc(static_cast<int>(source.columns.size()));
  for (int i = 0; i < columns->natts; ++i) {
    Oid type = InvalidOid;
    int32 typmod = -1;
    Oid collation = InvalidOid;
    get_atttypetypmodcoll(source.relid, source.columns[i], &type, &typmod, &collation);
    describe_column(columns, i, "change", type, typmod, collation);
  }
  return columns;
}

uint64 change_layout(const Definition& definition) {
  uint64 layout = 1;
  for (const Source& source : definition.inputs()) {
    layout = hash_combine64(layout, (uint64{source.relid} << 1) | (source.inherit ? 1 : 0));
    for (const AttrNumber attno : source.columns) layout = hash_combine64(layout, attno);
  }
  return layout;
}

void fetch_toasted(TupleDesc columns, const RowBuffer& row, FunctionRef<bool(int)> is_left) {
  for (int i = 0; i < columns->natts; ++i) {
    if (row.nulls[i] || TupleDescAttr(columns, i)->attlen != -1) continue;
    auto* value = reinterpret_cast<varlena*>(DatumGetPointer(row.values[i]));
    if (!VARATT_IS_EXTERNAL(value) || (VARATT_IS_EXTERNAL_ONDISK(value) && is_left(i))) continue;
    row.values[i] = PointerGetDatum(detoast_external_attr(value));
  }
}

}  // namespace livemv
