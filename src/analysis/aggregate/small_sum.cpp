#include "analysis/aggregate/small_sum.hpp"

#include "analysis/aggregate/numeric_layout.hpp"

namespace livemv {
namespace {

using namespace numeric_layout;

constexpr int most_digits = 4;  // so that one number cannot overflow
constexpr int most_places = most_digits * places_per_digit;

int digits_after_point(int scale) { return (scale + places_per_digit - 1) / places_per_digit; }

}  // namespace

bool SmallSum::add(Datum number, int64 weight) {
  const int16 scale = kind_of(number);
  if (scale < 0 || scale > most_places || (is_started() && scale != scale_)) return false;
  const Finite parts = parts_of(number);
  const int length = parts.weight + 1 + digits_after_point(scale);
  if (length > most_digits || length < std::ssize(parts.digits)) return false;
  int64 units = 0;
  for (int i = 0; i < length; ++i)
    units = units * base + (i < std::ssize(parts.digits) ? parts.digits[i] : 0);
  if (__builtin_mul_overflow(parts.is_negative ? -units : units, weight, &units) ||
      __builtin_add_overflow(units, units_, &units)) {
    return false;
  }
  units_ = units;
  count_ += weight;
  scale_ = scale;
  return true;
}

Datum SmallSum::total() const {
  if (scale_ == 0) return NumericGetDatum(int64_to_numeric(units_));
  Numeric exact = int64_div_fast_to_numeric(units_, digits_after_point(scale_) * places_per_digit);
  return DirectFunctionCall2(numeric_round, NumericGetDatum(exact), Int32GetDatum(scale_));
}

}  // namespace livemv
