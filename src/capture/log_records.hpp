// How a log row holds its changes. This is a stored format.
//
// It starts with the number of columns and their numbers in the source, two bytes each. Every
// change then has four bytes of flags, and each value as datumSerialize writes it. So a view can
// find its own columns whatever has become of the others.
#pragma once

#include "capture/record.hpp"

namespace livemv {

class RecordPacker {
 public:
  explicit RecordPacker(std::span<const AttrNumber> attnos);

  // Starts a change. The value of each column follows, with whether an update changed it.
  void add_change(bool removed, bool came_or_went);
  void add_value(Datum value, bool is_null, const FormData_pg_attribute& column, bool changed);

  int changes() const { return changes_; }
  int size() const { return bytes_.len; }
  // Hands over the changes so far.
  varlena* take();

 private:
  StringInfoData bytes_{};
  int header_size_;
  int changes_ = 0;
  int flags_at_ = 0;
  uint32 flags_ = 0;
  int column_ = 0;
};

// Gives the changes that matter to a source, in its change_columns.
void unpack_records(varlena* records, const Source& source, TupleDesc columns, RowSink sink);

}  // namespace livemv
