#include "maintain/storage/row_key.hpp"

#include "analysis/proof/keys.hpp"

namespace livemv {
namespace {

FmgrInfo* function_info(Oid function) {
  auto* info = create<FmgrInfo>();
  fmgr_info(function, info);
  return info;
}

// Keys that count up hash to numbers that do, so an index takes new rows on its last page.
bool is_ordinal(Oid type) {
  constexpr std::array ordinals{INT2OID, INT4OID, INT8OID, DATEOID, TIMESTAMPOID, TIMESTAMPTZOID};
  return std::ranges::count(ordinals, getBaseType(type)) > 0;
}

// Odd, and 2^32 over the golden ratio: its small multiples lie far from each other.
constexpr uint32 spread = 0x9E3779B1;

uint32 hash_ordinal(Datum value, int16 length) {
  if (length < 8) return length == 2 ? DatumGetInt16(value) : DatumGetInt32(value);
  const int64 number = DatumGetInt64(value);
  return static_cast<uint32>(number >> 32) * spread + static_cast<uint32>(number);
}

}  // namespace

ColumnKey::ColumnKey(Oid type, int32 typmod, Oid collation, By by)
    : collation_(OidIsValid(collation) ? collation : get_typcollation(type)) {
  get_typlenbyval(type, &length_, &by_value_);
  is_ordinal_ = is_ordinal(type);
  if (by == By::image || is_ordinal_) return;
  const TypeCacheEntry* entry = lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC);
  const Oid equality = entry->eq_opr;
  const Oid hash = entry->hash_proc;
  if (!OidIsValid(equality)) return;
  if (OidIsValid(hash)) hash_ = function_info(hash);
  if (!equal_is_identical(type, typmod, collation_))
    equality_ = function_info(get_opcode(equality));
  // The hash must not depend on the typmod, which an expression may or may not keep.
  hash_by_image_ = hash_ == nullptr && equal_is_identical(type, -1, collation_);
}

uint32 ColumnKey::hash(uint32 seed, Datum value, bool is_null) const {
  uint32 hash = 0x80000000;
  if (!is_null && is_ordinal_) {
    hash = hash_ordinal(value, length_);
  } else if (!is_null && hash_ != nullptr) {
    hash = DatumGetUInt32(FunctionCall1Coll(hash_, collation_, value));
  } else if (!is_null && hash_by_image_) {
    hash = hash_image(value, length_, by_value_);
  }
  return murmurhash32(seed) + hash;
}

bool ColumnKey::same(Datum left, Datum right) const {
  if (same_image(left, right, length_, by_value_)) return true;
  return equality_ != nullptr &&
         DatumGetBool(FunctionCall2Coll(equality_, collation_, left, right));
}

RowKey::RowKey(TupleDesc shape, Vector<int> columns, ColumnKey::By by)
    : columns_(std::move(columns)), hashed_(columns_.size()) {
  if (by == ColumnKey::By::equality) hashed_ = std::min(hashed_, hashed_columns);
  for (const int column : columns_) {
    const FormData_pg_attribute* type = TupleDescAttr(shape, column);
    keys_.emplace_back(type->atttypid, type->atttypmod, type->attcollation, by);
  }
}

uint32 RowKey::hash(Row row) const {
  uint32 hash = 0;
  for (size_t i = 0; i < hashed_; ++i) {
    hash = keys_[i].hash(hash, row.values[columns_[i]], row.nulls[columns_[i]]);
  }
  return hash;
}

bool RowKey::same(Row left, Row right) const {
  for (size_t i = 0; i < columns_.size(); ++i) {
    const int column = columns_[i];
    if (left.nulls[column] != right.nulls[column]) return false;
    if (!left.nulls[column] && !keys_[i].same(left.values[column], right.values[column])) {
      return false;
    }
  }
  return true;
}

Vector<int> first_columns(int count) {
  Vector<int> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

}  // namespace livemv
