#include "refresh/image.hpp"

namespace livemv {
namespace {

// The server's file and hash functions count bytes in an int.
constexpr size_t max_image_bytes = PG_INT32_MAX - BLCKSZ;

char* store_by_value(char* end, Datum value, int length) {
  switch (length) {
    case sizeof(int64):
      return store(end, value);
    case sizeof(int32):
      return store(end, DatumGetInt32(value));
    case sizeof(int16):
      return store(end, DatumGetInt16(value));
    default:
      return store(end, DatumGetChar(value));
  }
}

}  // namespace

Images::Images(TupleDesc columns)
    : bitmap_bytes_(BITMAPLEN(columns->natts)),
      fixed_bytes_(bitmap_bytes_ + sizeof(ItemPointerData)),
      detoast_context_(create_context(CurrentMemoryContext, "livemv detoast")) {
  for (int i = 0; i < columns->natts; i++) {
    const FormData_pg_attribute* column = TupleDescAttr(columns, i);
    if (column->attlen < -1) elog(ERROR, "unexpected column length %d", column->attlen);
    columns_.push_back({column->attlen, column->attbyval});
    fixed_bytes_ += column->attlen > 0 ? column->attlen : max_length_bytes;
  }
  capacity_ = 2 * fixed_bytes_;
  buffer_ = static_cast<char*>(palloc(capacity_));
}

Bytes Images::image_of(TupleTableSlot* row) {
  slot_getallattrs(row);
  const Datum* values = row->tts_values;
  const bool* nulls = row->tts_isnull;
  const std::span<const Column> columns(columns_.data(), columns_.size());

  char* end = buffer_ + bitmap_bytes_;
  unsigned null_bits = 0;
  for (size_t i = 0; i < columns.size(); i++) {
    const Column column = columns[i];
    if (nulls[i]) {
      null_bits |= 1U << (i % 8);
    } else if (column.by_value) {
      end = store_by_value(end, values[i], column.length);
    } else if (column.length > 0) {
      end = std::copy_n(DatumGetPointer(values[i]), column.length, end);
    } else {
      end = append_varlena(end, values[i]);
    }
    if (i % 8 == 7 || i + 1 == columns.size())
      store<uint8>(buffer_ + i / 8, std::exchange(null_bits, 0));
  }
  return {buffer_, end};
}

Bytes Images::record_of_stored(TupleTableSlot* row) {
  const size_t size = image_of(row).size();
  return {buffer_, store(buffer_ + size, row->tts_tid)};
}

inline char* Images::append_varlena(char* end, Datum value) {
  auto* datum = reinterpret_cast<varlena*>(DatumGetPointer(value));
  const bool toasted = VARATT_IS_EXTERNAL(datum) || VARATT_IS_COMPRESSED(datum);
  if (toasted) {
    const InContext scratch(detoast_context_);
    datum = detoast_attr(datum);
  }
  const size_t length = VARSIZE_ANY_EXHDR(datum);
  if (end - buffer_ + length + fixed_bytes_ > capacity_)
    end = make_room(end, length + fixed_bytes_);
  end = store_length(end, length);
  memcpy(end, VARDATA_ANY(datum), length);
  if (toasted) MemoryContextReset(detoast_context_);
  return end + length;
}

char* Images::make_room(const char* end, size_t bytes) {
  const size_t used = end - buffer_;
  if (used + bytes > max_image_bytes) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("row is too big to merge"),
            errdetail("A merge compares rows of up to 2 GB, uncompressed."),
            errhint("Refresh the view with the method \"swap\"."));
  }
  capacity_ = std::min(2 * (used + bytes), max_image_bytes);
  buffer_ = static_cast<char*>(repalloc_huge(buffer_, capacity_));
  return buffer_ + used;
}

void Images::restore(Bytes image, TupleTableSlot* row) const {
  ExecClearTuple(row);
  const char* position = image.data() + bitmap_bytes_;
  for (size_t i = 0; i < columns_.size(); i++) {
    const Column column = columns_[i];
    row->tts_values[i] = 0;
    row->tts_isnull[i] = (load<uint8>(image.data() + i / 8) >> (i % 8) & 1) != 0;
    if (row->tts_isnull[i]) continue;
    if (column.length > 0) {
      void* aligned = memcpy(palloc(column.length), position, column.length);
      row->tts_values[i] = fetch_att(aligned, column.by_value, column.length);
      position += column.length;
    } else {
      const Bytes data = load_counted(position);
      auto* datum = static_cast<varlena*>(palloc(VARHDRSZ + data.size()));
      SET_VARSIZE(datum, VARHDRSZ + data.size());
      memcpy(VARDATA(datum), data.data(), data.size());
      row->tts_values[i] = PointerGetDatum(datum);
    }
  }
  ExecStoreVirtualTuple(row);
}

}  // namespace livemv
