// The state of an exact sum of floats, and of their mean and variance.
//
// A finite float is a whole number times a power of two, so sums and squares can be kept with no
// rounding, and an input can be taken away again without a trace:
//
//   1e100, 1, NaN      sum 1e100 + 1; three inputs, one of them NaN      decodes to NaN
//   less 1e100, NaN    sum 1; one input                                  decodes to 1
//
// A result is the float nearest to its exact value. The state is a bytea: the sum and the sum of
// squares as wide numbers, which store only their occupied digits, and then the counts as int64s.
// Zeros at the end are left out.
#include "analysis/aggregate/wide_number.hpp"

namespace livemv {
namespace {

enum Count { inputs, nans, plus_infinities, minus_infinities, minus_zeros, count_of_counts };

struct Moments {
  WideBinary sum;
  WideBinary squares;  // zero unless a variance needs it
  std::array<int64, count_of_counts> counts{};
};

[[noreturn]] void invalid_moments() {
  ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
          errmsg("invalid state of a sum of floats"));
}

Moments read_moments(Datum argument) {
  const bytea* whole = DatumGetByteaPP(argument);
  std::span<const char> bytes(VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
  Moments state;
  if (!state.sum.load(bytes) || !state.squares.load(bytes) || bytes.size() % sizeof(int64) != 0 ||
      bytes.size() > sizeof(Moments::counts)) {
    invalid_moments();
  }
  memcpy(state.counts.data(), bytes.data(), bytes.size());
  return state;
}

// The state of a whole group, which has inputs.
Moments read_group(Datum argument) {
  Moments state = read_moments(argument);
  if (state.counts[inputs] <= 0 || state.counts[inputs] >= int64{1} << 62) invalid_moments();
  return state;
}

Datum write_moments(const Moments& state) {
  int used = count_of_counts;
  while (used > 0 && state.counts[used - 1] == 0) --used;
  const size_t size =
      VARHDRSZ + state.sum.stored_size() + state.squares.stored_size() + used * sizeof(int64);
  void* bytes = palloc(size);
  SET_VARSIZE(bytes, size);
  memcpy(state.squares.store(state.sum.store(VARDATA(bytes))), state.counts.data(),
         used * sizeof(int64));
  return PointerGetDatum(bytes);
}

// value * 2^exponent
WideBinary shifted(int64 value, int exponent) {
  const int bits = (exponent % bits_per_digit + bits_per_digit) % bits_per_digit;
  return WideBinary(value, (exponent - bits) / bits_per_digit, 1 << bits);
}

// Infinity stands for the power of two at which floats end.
WideBinary exactly(double value) {
  constexpr int precision = std::numeric_limits<double>::digits;
  if (std::isinf(value)) return shifted(1, std::numeric_limits<double>::max_exponent);
  int exponent = 0;
  const auto whole = static_cast<int64>(std::ldexp(std::frexp(value, &exponent), precision));
  return shifted(whole, exponent - precision);
}

Moments moments_of(double value) {
  Moments state{std::isfinite(value) ? exactly(value) : WideBinary()};
  state.counts[inputs] = 1;
  if (std::isnan(value)) state.counts[nans] = 1;
  if (std::isinf(value)) state.counts[value > 0 ? plus_infinities : minus_infinities] = 1;
  if (value == 0 && std::signbit(value)) state.counts[minus_zeros] = 1;
  return state;
}

double estimate(const WideBinary& dividend, const WideBinary& divisor, bool root) {
  const auto [above, above_place] = dividend.approximated();
  const auto [below, below_place] = divisor.approximated();
  const int exponent = (above_place - below_place) * bits_per_digit;
  return root ? std::ldexp(std::sqrt(std::ldexp(above / below, exponent % 2)), exponent / 2)
              : std::ldexp(above / below, exponent);
}

// The float nearest to dividend / divisor, or to its square root. The divisor is positive. An
// estimate is moved until the exact value lies between the points halfway to its neighbours.
double nearest(const WideBinary& dividend, const WideBinary& divisor, bool root = false) {
  if (dividend.sign() <= 0) return dividend.sign() == 0 ? 0 : -nearest(dividend.negated(), divisor);
  const WideBinary less_dividend = dividend.negated();
  const auto rounds_up_from = [&](double value) {
    WideBinary halfway =
        exactly(value).plus(exactly(std::nextafter(value, HUGE_VAL))).times(shifted(1, -1));
    if (root) halfway = halfway.times(halfway);
    const int excess = halfway.times(divisor).plus(less_dividend).sign();
    return excess < 0 || (excess == 0 && std::bit_cast<uint64>(value) % 2 == 1);
  };
  double result = std::min(estimate(dividend, divisor, root), std::numeric_limits<double>::max());
  while (result > 0 && !rounds_up_from(std::nextafter(result, 0)))
    result = std::nextafter(result, 0);
  while (std::isfinite(result) && rounds_up_from(result)) result = std::nextafter(result, HUGE_VAL);
  if (std::isinf(result)) {
    ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
            errmsg("value out of range: overflow"));
  }
  return result;
}

// The sum, if some input is not finite.
std::optional<double> special_sum(const Moments& state) {
  const bool has_plus = state.counts[plus_infinities] > 0;
  const bool has_minus = state.counts[minus_infinities] > 0;
  if (state.counts[nans] > 0 || (has_plus && has_minus)) return NAN;
  if (has_plus || has_minus) return has_plus ? HUGE_VAL : -HUGE_VAL;
  return std::nullopt;
}

Datum decode_spread(FunctionCallInfo fcinfo, bool sample, bool root) {
  const Moments state = read_group(PG_GETARG_DATUM(0));
  const int64 freedom = state.counts[inputs] - (sample ? 1 : 0);
  if (freedom == 0) PG_RETURN_NULL();
  if (special_sum(state)) PG_RETURN_FLOAT8(NAN);
  const WideBinary count(state.counts[inputs]);
  const WideBinary excess = count.times(state.squares).plus(state.sum.times(state.sum).negated());
  if (excess.sign() < 0) invalid_moments();
  PG_RETURN_FLOAT8(nearest(excess, count.times(WideBinary(freedom)), root));
}

}  // namespace

LIVEMV_FUNCTION(livemv_float_sum_lift) { return write_moments(moments_of(PG_GETARG_FLOAT8(0))); }

LIVEMV_FUNCTION(livemv_float_spread_lift) {
  Moments state = moments_of(PG_GETARG_FLOAT8(0));
  state.squares = state.sum.times(state.sum);
  return write_moments(state);
}

LIVEMV_FUNCTION(livemv_float_merge) {
  const Moments left = read_moments(PG_GETARG_DATUM(0));
  const Moments right = read_moments(PG_GETARG_DATUM(1));
  Moments both{left.sum.plus(right.sum), left.squares.plus(right.squares)};
  std::ranges::transform(left.counts, right.counts, both.counts.begin(), std::plus());
  return write_moments(both);
}

LIVEMV_FUNCTION(livemv_float_negate) {
  const Moments state = read_moments(PG_GETARG_DATUM(0));
  Moments opposite{state.sum.negated(), state.squares.negated()};
  std::ranges::transform(state.counts, opposite.counts.begin(), std::negate());
  return write_moments(opposite);
}

LIVEMV_FUNCTION(livemv_float_sum) {
  const Moments state = read_group(PG_GETARG_DATUM(0));
  if (state.counts[minus_zeros] == state.counts[inputs]) PG_RETURN_FLOAT8(-0.0);
  const std::optional<double> special = special_sum(state);
  PG_RETURN_FLOAT8(special ? *special : nearest(state.sum, WideBinary(1)));
}

LIVEMV_FUNCTION(livemv_float_avg) {
  const Moments state = read_group(PG_GETARG_DATUM(0));
  const std::optional<double> special = special_sum(state);
  PG_RETURN_FLOAT8(special ? *special : nearest(state.sum, WideBinary(state.counts[inputs])));
}

LIVEMV_FUNCTION(livemv_float_var_samp) { return decode_spread(fcinfo, true, false); }
LIVEMV_FUNCTION(livemv_float_var_pop) { return decode_spread(fcinfo, false, false); }
LIVEMV_FUNCTION(livemv_float_stddev_samp) { return decode_spread(fcinfo, true, true); }
LIVEMV_FUNCTION(livemv_float_stddev_pop) { return decode_spread(fcinfo, false, true); }

// float_moments(count, total, is_mean, spread, sample, root): the state that the server's own
// aggregates would have for a group with these results. Unlike their arithmetic, it never fails.
LIVEMV_FUNCTION(livemv_float_moments) {
  const auto count = static_cast<double>(PG_ARGISNULL(0) ? 0 : PG_GETARG_INT64(0));
  const double total = PG_ARGISNULL(1) ? 0 : PG_GETARG_FLOAT8(1);
  const double sum = 0.0 + total * (PG_GETARG_BOOL(2) ? count : 1);
  const double spread = PG_ARGISNULL(3) ? sum - sum : PG_GETARG_FLOAT8(3);
  const double squares =
      spread * (PG_GETARG_BOOL(5) ? spread : 1) * (count - (PG_GETARG_BOOL(4) ? 1 : 0)) + 0.0;
  std::array state{Float8GetDatum(count), Float8GetDatum(sum), Float8GetDatum(squares)};
  PG_RETURN_ARRAYTYPE_P(construct_array(state.data(), state.size(), FLOAT8OID, sizeof(float8),
                                        FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

}  // namespace livemv
