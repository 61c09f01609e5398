// The state of bit_and and bit_or over integers, from which an input can be taken away again. It
// is a bytea of int64s: the number of inputs, then how many of them have each bit, lowest first.
// Zeros at the end are left out.
#include "pg/server.hpp"

namespace livemv {
namespace {

constexpr int bits = 64;
using Counts = std::array<int64, 1 + bits>;

[[noreturn]] void invalid_state() {
  ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
          errmsg("invalid state of a bitwise aggregate"));
}

Counts read_counts(Datum argument) {
  bytea* bytes = DatumGetByteaPP(argument);
  const size_t size = VARSIZE_ANY_EXHDR(bytes);
  if (size % sizeof(int64) != 0 || size > sizeof(Counts)) invalid_state();
  Counts counts{};
  memcpy(counts.data(), VARDATA_ANY(bytes), size);
  return counts;
}

Datum write_counts(const Counts& counts) {
  size_t used = counts.size();
  while (used > 0 && counts[used - 1] == 0) --used;
  const size_t size = used * sizeof(int64);
  auto* bytes = static_cast<bytea*>(palloc(VARHDRSZ + size));
  SET_VARSIZE(bytes, VARHDRSZ + size);
  memcpy(VARDATA(bytes), counts.data(), size);
  return PointerGetDatum(bytes);
}

int64 bits_held(Datum state, bool by_all) {
  const Counts counts = read_counts(state);
  uint64 result = 0;
  for (int bit = 0; bit < bits; ++bit) {
    const int64 holders = counts[1 + bit];
    if (holders < 0 || holders > counts[0]) invalid_state();
    if (by_all ? holders == counts[0] : holders > 0) result |= uint64{1} << bit;
  }
  return static_cast<int64>(result);
}

}  // namespace

LIVEMV_FUNCTION(livemv_bit_counts_lift) {
  const auto value = static_cast<uint64>(PG_GETARG_INT64(0));
  Counts counts{1};
  for (int bit = 0; bit < bits; ++bit) counts[1 + bit] = static_cast<int64>((value >> bit) & 1);
  return write_counts(counts);
}

LIVEMV_FUNCTION(livemv_bit_counts_merge) {
  Counts counts = read_counts(PG_GETARG_DATUM(0));
  std::ranges::transform(counts, read_counts(PG_GETARG_DATUM(1)), counts.begin(), std::plus());
  return write_counts(counts);
}

LIVEMV_FUNCTION(livemv_bit_counts_negate) {
  Counts counts = read_counts(PG_GETARG_DATUM(0));
  std::ranges::transform(counts, counts.begin(), std::negate());
  return write_counts(counts);
}

LIVEMV_FUNCTION(livemv_bit_counts_and_int2) {
  PG_RETURN_INT16(static_cast<int16>(bits_held(PG_GETARG_DATUM(0), true)));
}
LIVEMV_FUNCTION(livemv_bit_counts_and_int4) {
  PG_RETURN_INT32(static_cast<int32>(bits_held(PG_GETARG_DATUM(0), true)));
}
LIVEMV_FUNCTION(livemv_bit_counts_and_int8) {
  PG_RETURN_INT64(bits_held(PG_GETARG_DATUM(0), true));
}
LIVEMV_FUNCTION(livemv_bit_counts_or_int2) {
  PG_RETURN_INT16(static_cast<int16>(bits_held(PG_GETARG_DATUM(0), false)));
}
LIVEMV_FUNCTION(livemv_bit_counts_or_int4) {
  PG_RETURN_INT32(static_cast<int32>(bits_held(PG_GETARG_DATUM(0), false)));
}
LIVEMV_FUNCTION(livemv_bit_counts_or_int8) {
  PG_RETURN_INT64(bits_held(PG_GETARG_DATUM(0), false));
}

}  // namespace livemv
