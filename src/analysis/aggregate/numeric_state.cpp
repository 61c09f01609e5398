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
//
// The state of a variance has the sum and the sum of squares as wide numbers, since the server
// keeps both beyond a numeric's range and scale. The state of a sum follows, for its tallies.
#include "analysis/aggregate/numeric_state.hpp"

#include "analysis/aggregate/numeric_layout.hpp"
#include "analysis/aggregate/wide_number.hpp"

namespace livemv {
namespace {

using namespace numeric_layout;

// One more kind. It counts the 10^131072 that a total has no room for, with a sign.
constexpr int16 overflow = -4;

struct __attribute__((packed)) Tally {
  int16 kind;
  int64 count;  // never 0
};

struct State {
  Datum total;
  std::span<const Tally> tallies;
};

bool is_finite_numeric(Datum number, size_t size) {
  if (size < VARHDRSZ + sizeof(uint16) || size % sizeof(uint16) != 0) return false;
  const std::span words = words_of(number);
  const size_t header = (words[0] & form_bits) == short_form ? 1 : 2;
  if ((words[0] & form_bits) == special_form || words.size() < header) return false;
  const auto digits = words.subspan(header);
  return std::ranges::all_of(digits, [](uint16 digit) { return digit < base; }) &&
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
  int previous = overflow - 1;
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
  // The total may have a short header.
  StateWriter(Datum total, size_t most_tallies)
      : size_(size_t{2} * VARHDRSZ + VARSIZE_ANY_EXHDR(DatumGetPointer(total))),
        bytes_(static_cast<char*>(palloc(size_ + most_tallies * sizeof(Tally)))) {
    char* copy = VARDATA(bytes_);
    SET_VARSIZE(copy, size_ - VARHDRSZ);
    memcpy(VARDATA(copy), VARDATA_ANY(DatumGetPointer(total)), VARSIZE(copy) - VARHDRSZ);
  }

  Datum total() const { return PointerGetDatum(VARDATA(bytes_)); }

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

Datum spelled(const char* spelling) {
  return DirectFunctionCall3(numeric_in, CStringGetDatum(spelling), ObjectIdGetDatum(InvalidOid),
                             Int32GetDatum(-1));
}

// Half of what the tally `overflow` counts.
Datum half_overflow(int64 sign) { return spelled(sign > 0 ? "5e131071" : "-5e131071"); }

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

Datum tally_only(int16 kind) {
  StateWriter state(number(0), 1);
  state.add({kind, 1});
  return state.finish();
}

Datum with_tallies(Datum total, std::span<const Tally> left, std::span<const Tally> right) {
  StateWriter state(total, left.size() + right.size());
  auto other = right.begin();
  for (const Tally& tally : left) {
    while (other != right.end() && other->kind < tally.kind) state.add(*other++);
    int64 count = tally.count;
    if (other != right.end() && other->kind == tally.kind &&
        __builtin_add_overflow(count, (other++)->count, &count)) {
      invalid_state();
    }
    state.add({tally.kind, count});
  }
  while (other != right.end()) state.add(*other++);
  return state.finish();
}

// A total on the way may overflow although the last one does not.
Datum merge(const State& left, const State& right) {
  bool overflows = false;
  Numeric total =
      numeric_add_opt_error(DatumGetNumeric(left.total), DatumGetNumeric(right.total), &overflows);
  if (!overflows) return with_tallies(NumericGetDatum(total), left.tallies, right.tallies);
  const Tally excess{overflow, compare(left.total, number(0)) > 0 ? 1 : -1};
  const Datum back = half_overflow(-excess.count);
  const Datum rest = add(add(left.total, back), add(right.total, back));
  const State merged = read_state(with_tallies(rest, left.tallies, right.tallies));
  return with_tallies(rest, merged.tallies, {&excess, 1});
}

Datum negate(const State& input) {
  StateWriter state(DirectFunctionCall1(numeric_uminus, input.total), input.tallies.size());
  for (const Tally& tally : input.tallies) state.add({tally.kind, -tally.count});
  return state.finish();
}

// What the tallies of a whole group say.
struct Inputs {
  explicit Inputs(const State& state) {
    for (const Tally& tally : state.tallies) {
      if (tally.kind == overflow) {
        overflows = tally.count;
        continue;
      }
      if (tally.count < 0 || __builtin_add_overflow(count, tally.count, &count)) invalid_state();
      has_nan |= tally.kind == not_a_number;
      has_minus_infinity |= tally.kind == minus_infinity;
      has_plus_infinity |= tally.kind == plus_infinity;
      scale = std::max<int>(scale, tally.kind);
    }
  }

  int64 count = 0;
  int64 overflows = 0;
  int scale = 0;
  bool has_nan = false;
  bool has_minus_infinity = false;
  bool has_plus_infinity = false;
};

WideNumber widened(Datum finite) {
  const Finite parts = parts_of(finite);
  return {parts.is_negative, parts.weight, parts.digits};
}

struct Spread {
  WideNumber sum;
  WideNumber squares;
  State counted;
};

Spread read_spread(Datum argument) {
  const bytea* whole = DatumGetByteaPP(argument);
  std::span<const char> bytes(VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
  Spread spread{};
  if (!spread.sum.load(bytes) || !spread.squares.load(bytes)) invalid_state();
  const text* rest = cstring_to_text_with_len(bytes.data(), static_cast<int>(bytes.size()));
  spread.counted = read_state(PointerGetDatum(rest));
  return spread;
}

Datum as_bytea(const StringInfoData* bytes) {
  return PointerGetDatum(cstring_to_text_with_len(bytes->data, bytes->len));
}

Datum write_spread(const WideNumber& sum, const WideNumber& squares, Datum counted) {
  StringInfo bytes = makeStringInfo();
  appendStringInfoSpaces(bytes, static_cast<int>(sum.stored_size() + squares.stored_size()));
  squares.store(sum.store(bytes->data));
  const char* state = DatumGetPointer(counted);
  appendBinaryStringInfo(bytes, VARDATA(state), static_cast<int>(VARSIZE(state) - VARHDRSZ));
  return as_bytea(bytes);
}

// Hands the sums to the aggregate's own final function, as a parallel worker would.
Datum finish_spread(FunctionCallInfo fcinfo, PGFunction final_function) {
  const Spread spread = read_spread(PG_GETARG_DATUM(0));
  const Inputs inputs(spread.counted);
  const bool is_finite = !inputs.has_nan && !inputs.has_minus_infinity && !inputs.has_plus_infinity;
  StringInfo message = makeStringInfo();
  send_integer(message, is_finite ? inputs.count : 0, sizeof(int64));
  spread.sum.send(message, inputs.scale);
  spread.squares.send(message, 2 * inputs.scale);
  send_integer(message, inputs.scale, sizeof(int32));
  // The inputs that have that scale, the NaNs, and each infinity. Any of the last three gives NaN.
  for (const int64 count : {int64{0}, is_finite ? 0 : inputs.count, int64{0}, int64{0}})
    send_integer(message, count, sizeof(int64));

  LOCAL_FCINFO(call, 1);
  InitFunctionCallInfoData(*call, nullptr, 1, InvalidOid,
                           reinterpret_cast<Node*>(makeNode(AggState)), nullptr);
  call->args[0] = {as_bytea(message), false};
  call->args[0].value = numeric_deserialize(call);
  const Datum result = final_function(call);
  fcinfo->isnull = call->isnull;
  return result;
}

}  // namespace

bool add_lifted(SmallSum& sum, Datum state, int64 weight) {
  // A lifted state that was stored on its way here may have a short header.
  const char* total = VARDATA(DatumGetByteaP(state));
  const auto* tally = reinterpret_cast<const Tally*>(total + VARSIZE(total));
  Assert(read_state(state).tallies.size() == 1 && tally->count == 1);
  return tally->kind >= 0 && sum.add(PointerGetDatum(total), weight);
}

Datum lifted_total(const SmallSum& sum) {
  StateWriter state(sum.total(), 1);
  state.add({sum.scale(), sum.count()});
  return state.finish();
}

LIVEMV_FUNCTION(livemv_numeric_sum_lift) {
  StateWriter state(PointerGetDatum(PG_DETOAST_DATUM_PACKED(PG_GETARG_DATUM(0))), 1);
  const int16 kind = kind_of(state.total());
  if (kind < 0) return tally_only(kind);
  state.add({kind, 1});
  return state.finish();
}

LIVEMV_FUNCTION(livemv_numeric_sum_merge) {
  return merge(read_state(PG_GETARG_DATUM(0)), read_state(PG_GETARG_DATUM(1)));
}

LIVEMV_FUNCTION(livemv_numeric_sum_negate) { return negate(read_state(PG_GETARG_DATUM(0))); }

LIVEMV_FUNCTION(livemv_numeric_sum_decode) {
  const State state = read_state(PG_GETARG_DATUM(0));
  const Inputs inputs(state);
  if (inputs.has_nan || (inputs.has_plus_infinity && inputs.has_minus_infinity))
    return spelled("NaN");
  if (inputs.has_plus_infinity) return spelled("Infinity");
  if (inputs.has_minus_infinity) return spelled("-Infinity");
  Datum total = state.total;
  // By the second round at the latest this raises the error that the server's sum would.
  for (int64 i = 0; i < std::abs(inputs.overflows); ++i) {
    total = add(add(total, half_overflow(inputs.overflows)), half_overflow(inputs.overflows));
  }
  return DirectFunctionCall2(numeric_round, total, Int32GetDatum(inputs.scale));
}

LIVEMV_FUNCTION(livemv_numeric_spread_lift) {
  const Datum value = NumericGetDatum(PG_GETARG_NUMERIC(0));
  const int16 kind = kind_of(value);
  const WideNumber finite = kind >= 0 ? widened(value) : WideNumber();
  return write_spread(finite, finite.times(finite), tally_only(kind));
}

LIVEMV_FUNCTION(livemv_numeric_spread_merge) {
  const Spread left = read_spread(PG_GETARG_DATUM(0));
  const Spread right = read_spread(PG_GETARG_DATUM(1));
  return write_spread(left.sum.plus(right.sum), left.squares.plus(right.squares),
                      merge(left.counted, right.counted));
}

LIVEMV_FUNCTION(livemv_numeric_spread_negate) {
  const Spread input = read_spread(PG_GETARG_DATUM(0));
  return write_spread(input.sum.negated(), input.squares.negated(), negate(input.counted));
}

LIVEMV_FUNCTION(livemv_numeric_var_samp) { return finish_spread(fcinfo, numeric_var_samp); }
LIVEMV_FUNCTION(livemv_numeric_var_pop) { return finish_spread(fcinfo, numeric_var_pop); }
LIVEMV_FUNCTION(livemv_numeric_stddev_samp) { return finish_spread(fcinfo, numeric_stddev_samp); }
LIVEMV_FUNCTION(livemv_numeric_stddev_pop) { return finish_spread(fcinfo, numeric_stddev_pop); }

// exact_spread(count, sum, sum of squares, sample, root): the variance or its root, with the digits
// that the built-in aggregates give. The squares must have been exact.
LIVEMV_FUNCTION(livemv_exact_spread) {
  const int64 count = PG_GETARG_INT64(0);
  const Datum sum = NumericGetDatum(PG_GETARG_NUMERIC(1));
  const Datum squares = NumericGetDatum(PG_GETARG_NUMERIC(2));
  const int64 lost = PG_GETARG_BOOL(3) ? 1 : 0;
  if (count <= lost) PG_RETURN_NULL();
  if (kind_of(sum) < 0 || kind_of(squares) < 0) return spelled("NaN");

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
