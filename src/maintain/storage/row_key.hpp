#pragma once

#include "exec/rows.hpp"

namespace livemv {

// How one column's values are told apart.
class ColumnKey {
 public:
  enum class By {
    image,
    equality,  // as GROUP BY does; by image for a type that has no equality
  };

  ColumnKey(Oid type, int32 typmod, Oid collation, By by);

  // By equality, this is what livemv.hash stores in indexes, and so a stored format. Its low
  // bits may all be alike.
  uint32 hash(uint32 seed, Datum value, bool is_null) const;
  bool same(Datum left, Datum right) const;
  bool can_collide() const { return equality_ != nullptr; }

 private:
  int16 length_ = 0;
  bool by_value_ = false;
  bool is_ordinal_ = false;
  Oid collation_;
  FmgrInfo* equality_ = nullptr;  // null where comparing images gives the same answer
  FmgrInfo* hash_ = nullptr;
  bool hash_by_image_ = true;
};

// How rows are told apart, by some of their columns. NULLs are the same as each other.
class RowKey {
 public:
  // An index takes no more into its hash.
  static constexpr size_t hashed_columns = 32;

  RowKey(TupleDesc shape, Vector<int> columns, ColumnKey::By by);

  uint32 hash(Row row) const;
  bool same(Row left, Row right) const;
  const Vector<int>& columns() const { return columns_; }
  const ColumnKey& column(size_t i) const { return keys_[i]; }

 private:
  Vector<int> columns_;
  Vector<ColumnKey> keys_;
  size_t hashed_;
};

Vector<int> first_columns(int count);

}  // namespace livemv
