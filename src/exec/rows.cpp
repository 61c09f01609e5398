#include "exec/rows.hpp"

namespace livemv {
namespace {

// Whether the unused bits of a short Datum are sign bits or zeros depends on where it came from.
uint64 significant_bits(Datum value, int16 length) {
  return length == 8 ? value : value & ((uint64{1} << (8 * length)) - 1);
}

// Tests before it calls, which the server's macro does not.
varlena* detoasted(Datum value) {
  auto* stored = reinterpret_cast<varlena*>(DatumGetPointer(value));
  return VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored) ? detoast_attr(stored) : stored;
}

std::string_view bytes_of(Datum value, int16 length) {
  if (length == -2) return DatumGetCString(value);
  if (length > 0) return {DatumGetPointer(value), static_cast<size_t>(length)};
  varlena* plain = detoasted(value);
  return {VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain)};
}

}  // namespace

void store_row(TupleTableSlot* slot, Row row) {
  ExecClearTuple(slot);
  std::copy_n(row.values, slot->tts_tupleDescriptor->natts, slot->tts_values);
  std::copy_n(row.nulls, slot->tts_tupleDescriptor->natts, slot->tts_isnull);
  ExecStoreVirtualTuple(slot);
}

void scan_tuplestore(Tuplestorestate* rows, TupleDesc columns, FunctionRef<void(Row)> visit) {
  TupleTableSlot* slot = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
  Scratch scratch;
  tuplestore_select_read_pointer(rows, 0);
  tuplestore_rescan(rows);
  while (tuplestore_gettupleslot(rows, true, false, slot))
    scratch.run([&] { visit(row_of(slot)); });
  ExecDropSingleTupleTableSlot(slot);
}

void describe_column(TupleDesc columns, int column, const char* name, Oid type, int32 typmod,
                     Oid collation) {
  const auto attno = static_cast<AttrNumber>(column + 1);
  TupleDescInitEntry(columns, attno, name, type, typmod, 0);
  if (OidIsValid(collation)) TupleDescInitEntryCollation(columns, attno, collation);
}

TupleDesc with_columns(TupleDesc columns, std::initializer_list<Oid> types) {
  TupleDesc result = CreateTemplateTupleDesc(columns->natts + static_cast<int>(types.size()));
  int attno = 1;
  for (; attno <= columns->natts; ++attno) TupleDescCopyEntry(result, attno, columns, attno);
  for (const Oid type : types) TupleDescInitEntry(result, attno++, "extra", type, -1, 0);
  return result;
}

bool same_image(Datum left, Datum right, int16 length, bool by_value) {
  if (by_value) return significant_bits(left, length) == significant_bits(right, length);
  return left == right || bytes_of(left, length) == bytes_of(right, length);
}

uint32 hash_image(Datum value, int16 length, bool by_value) {
  if (by_value) {
    const uint64 bits = significant_bits(value, length);
    return murmurhash32(static_cast<uint32>(bits) ^ murmurhash32(bits >> 32));
  }
  const std::string_view bytes = bytes_of(value, length);
  return hash_bytes(reinterpret_cast<const unsigned char*>(bytes.data()),
                    static_cast<int>(bytes.size()));
}

bool same_image(TupleDesc columns, int column, Row left, Row right) {
  if (left.nulls[column] || right.nulls[column]) return left.nulls[column] == right.nulls[column];
  const FormData_pg_attribute* type = TupleDescAttr(columns, column);
  return same_image(left.values[column], right.values[column], type->attlen, type->attbyval);
}

Datum copy_value(Datum value, int16 length, bool by_value, MemoryContext context) {
  if (by_value) return value;
  if (length == -1) value = PointerGetDatum(detoasted(value));
  const InContext scope(context);
  return datumCopy(value, false, length);
}

RowBuffer copy_row(TupleDesc columns, Row row, int width, MemoryContext context) {
  const RowBuffer result = [&] {
    const InContext scope(context);
    return RowBuffer(width);
  }();
  for (int i = 0; i < width; ++i) {
    const FormData_pg_attribute* type = TupleDescAttr(columns, i);
    const bool is_null = row.nulls[i];
    result.set(i, is_null ? 0 : copy_value(row.values[i], type->attlen, type->attbyval, context),
               is_null);
  }
  return result;
}

HeldRow::~HeldRow() {
  for (MemoryContext context : contexts_) {
    if (context != nullptr) MemoryContextDelete(context);
  }
}

void HeldRow::hold(Row row) {
  if (spared_ > 0) {
    --spared_;
    row_ = copy_row(columns_, row, width_, parent_);
    return;
  }
  std::swap(contexts_[0], contexts_[1]);
  if (contexts_[0] == nullptr) contexts_[0] = create_context(parent_, "livemv row");
  MemoryContextReset(contexts_[0]);
  row_ = copy_row(columns_, row, width_, contexts_[0]);
}

}  // namespace livemv
