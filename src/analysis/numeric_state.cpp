// The state of an exact numeric sum, and the variance that is computed from such sums.
//
// A sum prints with the largest scale among its inputs, and one NaN hides all the rest. So that an
// input can be taken away again, the state counts the inputs of each scale and of each special
// value beside the total of the finite ones:
//
//   1.5, 2.250, NaN      total 3.750; NaN: 1, scale 1: 1, scale 3: 1      decodes to NaN
//   less 2.250 and NaN   total 1.500; scale 1: 1                          decodes to 1.5
//
// It is a bytea: the total as a numeric with a four-byte header, then the tallies by kind.
#include "pg/memory.hpp"

namespace livemv {
namespace {

// A kind is a scale, or one of these.
constexpr int16 not_a_number = -3;
constexpr int16 minus_infinity = -2;
constexpr int16 plus_infinity = -1;

struct __attribute__((packed)) Tally {
  int16 kind;
  int64 count;  // never 0
};

struct State {
  Datum total;
  std::span<const Tally> tallies;
};

// The first word of a numeric as it is stored, which pg_upgrade keeps from ever changing.
constexpr uint16 form_bits = 0xC000;
constexpr uint16 special_form = 0xC000;
constexpr uint16 short_form = 0x8000;
constexpr int16 largest_scale = 0x3FFF;
constexpr uint16 digit_base = 10000;

const uint16* words_of(Datum number) {
  return reinterpret_cast<const uint16*>(VARDATA(DatumGetPointer(number)));
}

int16 kind_of(Datum number) {
  const uint16 header = *words_of(number);
  if ((header & form_bits) == short_form) return static_cast<int16>((header >> 7) & 0x3F);
  if ((header & form_bits) != special_form) return static_cast<int16>(header & largest_scale);
  if (header == special_form) return not_a_number;
  return (header & 0x2000) != 0 ? minus_infinity : plus_infinity;
}

bool is_finite_numeric(Datum number, size_t size) {
  if (size < VARHDRSZ + sizeof(uint16) || size % sizeof(uint16) != 0) return false;
  const std::span words(words_of(number), (size - VARHDRSZ) / sizeof(uint16));
  const size_t header = (words[0] & form_bits) == short_form ? 1 : 2;
  if ((words[0] & form_bits) == special_form || words.size() < header) return false;
  const auto digits = words.subspan(header);
  return std::ranges::all_of(digits, [](uint16 digit) { return digit < digit_base; }) &&
         (digits.empty() || (digits.front() != 0 && digits.back() != 0));
}

[[noreturn]] void invalid_state() {
  ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
          errmsg("invalid state of a numeric sum"));
}

State read_state(Datum argument) {
  bytea* bytes = DatumGetByteaP(argument);
  const size_t size = VARSIZE(bytes) - VARHDRSZ;
  char* total = VARDATA(bytes);
  if (size < VARHDRSZ || !VARATT_IS_4B_U(total)) invalid_state();
  const size_t total_size = VARSIZE(total);
  if (total_size > size || (size - total_size) % sizeof(Tally) != 0 ||
      !is_finite_numeric(PointerGetDatum(total), total_size)) {
    invalid_state();
  }
  const State state{
      PointerGetDatum(total),
      {reinterpret_cast<const Tally*>(total + total_size), (size - total_size) / sizeof(Tally)}};
  int previous = not_a_number - 1;
  for (const Tally& tally : state.tallies) {
    if (tally.kind <= previous || tally.kind > largest_scale || tally.count == 0 ||
        tally.count == PG_INT64_MIN) {
      invalid_state();
    }
    previous = tally.kind;
  }
  return state;
}

class StateWriter {
 public:
  StateWriter(Datum total, size_t most_tallies)
      : size_(VARHDRSZ + VARSIZE(DatumGetPointer(total))),
        bytes_(static_cast<char*>(palloc(size_ + most_tallies * sizeof(Tally)))) {
    memcpy(bytes_ + VARHDRSZ, DatumGetPointer(total), size_ - VARHDRSZ);
  }

  void add(Tally tally) {
    if (tally.count == 0) return;
    memcpy(bytes_ + size_, &tally, sizeof(tally));
    size_ += sizeof(tally);
  }

  Datum finish() {
    SET_VARSIZE(bytes_, size_);
    return PointerGetDatum(bytes_);
  }

 private:
  size_t size_;
  char* bytes_;
};

Datum number(int64 value) { return NumericGetDatum(int64_to_numeric(value)); }
Datum add(Datum a, Datum b) { return DirectFunctionCall2(numeric_add, a, b); }
Datum multiply(Datum a, Datum b) { return DirectFunctionCall2(numeric_mul, a, b); }
int compare(Datum a, Datum b) { return DatumGetInt32(DirectFunctionCall2(numeric_cmp, a, b)); }

Datum special(const char* spelling) {
  return DirectFunctionCall3(numeric_in, CStringGetDatum(spelling), ObjectIdGetDatum(InvalidOid),
                             Int32GetDatum(-1));
}

// The square root, rounded once to the scale of `value`. sqrt() may give more digits, and rounding
// those again is wrong where they were rounded up to exactly one half.
Datum root_at_same_scale(Datum value) {
  const Datum scale = Int32GetDatum(kind_of(value));
  const Datum precise = DirectFunctionCall1(numeric_sqrt, value);
  const Datum up = DirectFunctionCall2(numeric_round, precise, scale);
  const Datum down = DirectFunctionCall2(numeric_trunc, precise, scale);
  const bool false_half = compare(add(precise, precise), add(up, down)) == 0 &&
                          compare(multiply(precise, precise), value) > 0;
  return false_half ? down : up;
}

}  // namespace

LIVEMV_FUNCTION(livemv_numeric_sum_lift) {
  const Datum value = NumericGetDatum(PG_GETARG_NUMERIC(0));
  const int16 kind = kind_of(value);
  StateWriter state(kind >= 0 ? value : number(0), 1);
  state.add({kind, 1});
  return state.finish();
}

LIVEMV_FUNCTION(livemv_numeric_sum_merge) {
  const State left = read_state(PG_GETARG_DATUM(0));
  const State right = read_state(PG_GETARG_DATUM(1));
  StateWriter state(add(left.total, right.total), left.tallies.size() + right.tallies.size());
  auto other = right.tallies.begin();
  for (const Tally& tally : left.tallies) {
    while (other != right.tallies.end() && other->kind < tally.kind) state.add(*other++);
    int64 count = tally.count;
    if (other != right.tallies.end() && other->kind == tally.kind &&
        __builtin_add_overflow(count, (other++)->count, &count)) {
      invalid_state();
    }
    state.add({tally.kind, count});
  }
  while (other != right.tallies.end()) state.add(*other++);
  return state.finish();
}

LIVEMV_FUNCTION(livemv_numeric_sum_negate) {
  const State input = read_state(PG_GETARG_DATUM(0));
  StateWriter state(DirectFunctionCall1(numeric_uminus, input.total), input.tallies.size());
  for (const Tally& tally : input.tallies) state.add({tally.kind, -tally.count});
  return state.finish();
}

LIVEMV_FUNCTION(livemv_numeric_sum_decode) {
  const State state = read_state(PG_GETARG_DATUM(0));
  if (std::ranges::any_of(state.tallies, [](const Tally& tally) { return tally.count < 0; })) {
    invalid_state();
  }
  const auto has = [&](int16 kind) {
    return std::ranges::any_of(state.tallies,
                               [&](const Tally& tally) { return tally.kind == kind; });
  };
  if (has(not_a_number) || (has(plus_infinity) && has(minus_infinity))) return special("NaN");
  if (has(plus_infinity)) return special("Infinity");
  if (has(minus_infinity)) return special("-Infinity");
  const int scale = state.tallies.empty() ? 0 : state.tallies.back().kind;
  return DirectFunctionCall2(numeric_round, state.total, Int32GetDatum(scale));
}

// exact_spread(count, sum, sum of squares, sample, root): the variance or its root, with the digits
// that the built-in aggregates give.
LIVEMV_FUNCTION(livemv_exact_spread) {
  const int64 count = PG_GETARG_INT64(0);
  const Datum sum = NumericGetDatum(PG_GETARG_NUMERIC(1));
  const Datum squares = NumericGetDatum(PG_GETARG_NUMERIC(2));
  const int64 lost = PG_GETARG_BOOL(3) ? 1 : 0;
  if (count <= lost) PG_RETURN_NULL();
  if (kind_of(sum) < 0 || kind_of(squares) < 0) return special("NaN");

  const Datum excess =
      DirectFunctionCall2(numeric_sub, multiply(number(count), squares), multiply(sum, sum));
  if (compare(excess, number(0)) <= 0) return number(0);
  const Datum variance =
      DirectFunctionCall2(numeric_div, excess, multiply(number(count), number(count - lost)));
  return PG_GETARG_BOOL(4) ? root_at_same_scale(variance) : variance;
}

LIVEMV_FUNCTION(livemv_money_negate) {
  return DirectFunctionCall2(cash_mi, Int64GetDatum(0), PG_GETARG_DATUM(0));
}

}  // namespace livemv
