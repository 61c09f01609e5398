#include "capture/log_records.hpp"

namespace livemv {
namespace {

constexpr uint32 removed_flag = 1;
constexpr uint32 came_or_went_flag = 2;
// Columns past the 30th share the last bit.
constexpr uint32 changed_flag(size_t column) {
  return uint32{1} << std::min<size_t>(column + 2, 31);
}

template <class T>
void append(StringInfo bytes, T value) {
  appendBinaryStringInfo(bytes, reinterpret_cast<const char*>(&value), sizeof(T));
}

template <class T>
T take_next(char*& cursor) {
  T value;
  memcpy(&value, std::exchange(cursor, cursor + sizeof(T)), sizeof(T));
  return value;
}

}  // namespace

RecordPacker::RecordPacker(std::span<const AttrNumber> attnos) {
  initStringInfo(&bytes_);
  append(&bytes_, static_cast<int16>(attnos.size()));
  for (const AttrNumber attno : attnos) append(&bytes_, attno);
  header_size_ = bytes_.len;
}

void RecordPacker::add_change(bool removed, bool came_or_went) {
  ++changes_;
  column_ = 0;
  flags_at_ = bytes_.len;
  flags_ = (removed ? removed_flag : 0) | (came_or_went ? came_or_went_flag : 0);
  append(&bytes_, flags_);
}

void RecordPacker::add_value(Datum value, bool is_null, const FormData_pg_attribute& column,
                             bool changed) {
  const int size =
      static_cast<int>(datumEstimateSpace(value, is_null, column.attbyval, column.attlen));
  enlargeStringInfo(&bytes_, size);
  char* end = bytes_.data + bytes_.len;
  datumSerialize(value, is_null, column.attbyval, column.attlen, &end);
  bytes_.len += size;
  if (changed) flags_ |= changed_flag(column_);
  ++column_;
  memcpy(bytes_.data + flags_at_, &flags_, sizeof(flags_));
}

varlena* RecordPacker::take() {
  changes_ = 0;
  return cstring_to_text_with_len(bytes_.data, std::exchange(bytes_.len, header_size_));
}

void unpack_records(varlena* records, const Source& source, TupleDesc columns, RowSink sink) {
  varlena* bytes = pg_detoast_datum_packed(records);
  char* cursor = VARDATA_ANY(bytes);
  const char* end = cursor + VARSIZE_ANY_EXHDR(bytes);

  Vector<int> places(take_next<int16>(cursor));  // of the logged columns among the source's
  uint32 wanted = came_or_went_flag;
  int found = 0;
  for (size_t i = 0; i < places.size(); ++i) {
    const auto column = std::ranges::find(source.columns, take_next<AttrNumber>(cursor));
    places[i] = static_cast<int>(column - source.columns.begin());
    if (column == source.columns.end()) continue;
    wanted |= changed_flag(i);
    ++found;
  }
  if (found != columns->natts) {
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("a change was logged for another definition"));
  }

  const RowBuffer row(columns->natts + 1);  // the last place takes the columns that are not wanted
  Scratch scratch(few_rows);
  while (cursor < end) {
    scratch.run([&] {
      const auto flags = take_next<uint32>(cursor);
      for (const int place : places) row.values[place] = datumRestore(&cursor, &row.nulls[place]);
      if ((flags & wanted) == 0) return;
      fetch_toasted(columns, row);
      sink(row, (flags & removed_flag) != 0 ? -1 : 1);
    });
  }
}

}  // namespace livemv
