#include "analysis/aggregate/wide_number.hpp"

namespace livemv {
namespace {

struct Header {
  int32 lowest;
  int32 count;
};

// Well beyond the places that a sum of squares can reach, on either side of the point.
constexpr int32 most_places = 100000;
constexpr int negative_sign = 0x4000;

}  // namespace

template <int Base>
Wide<Base>::Wide(bool is_negative, int weight, std::span<const uint16> digits)
    : lowest_(weight + 1 - static_cast<int32>(digits.size())),
      digits_(digits.rbegin(), digits.rend()) {
  if (is_negative) *this = negated();
}

template <int Base>
Wide<Base>::Wide(int64 value, int place) : lowest_(place), digits_{value} {
  carry();
}

// Takes digits of any size and sign.
template <int Base>
void Wide<Base>::carry() {
  int64 rest = 0;
  for (size_t i = 0; i < digits_.size() || rest != 0; ++i) {
    if (i == digits_.size()) digits_.push_back(0);
    rest += digits_[i];
    digits_[i] = rest % base;
    rest /= base;
  }
  const auto is_set = [](int64 digit) { return digit != 0; };
  const auto highest = std::find_if(digits_.rbegin(), digits_.rend(), is_set);
  const int64 sign = highest != digits_.rend() && *highest < 0 ? -1 : 1;
  for (size_t i = 0; i + 1 < digits_.size(); ++i) {
    if (digits_[i] * sign >= 0) continue;
    digits_[i] += sign * base;
    digits_[i + 1] -= sign;
  }
  while (!digits_.empty() && digits_.back() == 0) digits_.pop_back();
  const auto first = std::ranges::find_if(digits_, is_set);
  lowest_ = digits_.empty() ? 0 : lowest_ + static_cast<int32>(first - digits_.begin());
  digits_.erase(digits_.begin(), first);
}

template <int Base>
Wide<Base> Wide<Base>::plus(const Wide& other) const {
  Wide sum;
  sum.lowest_ = std::min(lowest_, other.lowest_);
  for (const Wide* term : {this, &other}) {
    const size_t shift = term->lowest_ - sum.lowest_;
    sum.digits_.resize(std::max(sum.digits_.size(), shift + term->digits_.size()));
    for (size_t i = 0; i < term->digits_.size(); ++i) sum.digits_[shift + i] += term->digits_[i];
  }
  sum.carry();
  return sum;
}

template <int Base>
Wide<Base> Wide<Base>::negated() const {
  Wide result = *this;
  for (int64& digit : result.digits_) digit = -digit;
  return result;
}

template <int Base>
Wide<Base> Wide<Base>::times(const Wide& other) const {
  Wide product;
  product.lowest_ = lowest_ + other.lowest_;
  product.digits_.resize(digits_.size() + other.digits_.size());
  const std::span digits(other.digits_.data(), other.digits_.size());
  for (size_t i = 0; i < digits_.size(); ++i) {
    const int64 factor = digits_[i];
    if (factor == 0) continue;
    CHECK_FOR_INTERRUPTS();
    int64* place = &product.digits_[i];
    for (const int64 digit : digits) *place++ += digit * factor;
  }
  product.carry();
  return product;
}

template <int Base>
std::pair<double, int> Wide<Base>::approximated() const {
  const int first = std::max(static_cast<int>(digits_.size()) - 6, 0);
  double leading = 0;
  for (int64 i = std::ssize(digits_) - 1; i >= first; --i)
    leading = leading * base + static_cast<double>(digits_[i]);
  return {leading, lowest_ + first};
}

template <int Base>
void Wide<Base>::store(StringInfo bytes) const {
  const Header header{lowest_, static_cast<int32>(digits_.size())};
  const Vector<int16> digits(digits_.begin(), digits_.end());
  appendBinaryStringInfo(bytes, reinterpret_cast<const char*>(&header), sizeof(header));
  if (digits.empty()) return;
  appendBinaryStringInfo(bytes, reinterpret_cast<const char*>(digits.data()),
                         static_cast<int>(digits.size() * sizeof(int16)));
}

template <int Base>
std::optional<Wide<Base>> Wide<Base>::load(std::span<const char>& bytes) {
  Header header{};
  if (bytes.size() < sizeof(header)) return std::nullopt;
  memcpy(&header, bytes.data(), sizeof(header));
  bytes = bytes.subspan(sizeof(header));
  if (header.lowest < -most_places || header.lowest > most_places || header.count < 0 ||
      header.count > most_places ||
      bytes.size() / sizeof(int16) < static_cast<size_t>(header.count)) {
    return std::nullopt;
  }
  Wide number;
  number.lowest_ = header.lowest;
  number.digits_.resize(header.count);
  for (int64& digit : number.digits_) {
    int16 stored = 0;
    memcpy(&stored, bytes.data(), sizeof(stored));
    bytes = bytes.subspan(sizeof(stored));
    digit = stored;
  }
  number.carry();
  return number;
}

template <int Base>
void Wide<Base>::send(StringInfo message, int scale) const {
  const int64 count = std::ssize(digits_);
  const int64 weight = count > 0 ? lowest_ + count - 1 : 0;
  const int64 sign = count > 0 && digits_.back() < 0 ? negative_sign : 0;
  for (const int64 field : {count, weight, sign, int64{scale}})
    send_integer(message, field, sizeof(int32));
  for (int64 i = count - 1; i >= 0; --i) send_integer(message, std::abs(digits_[i]), sizeof(int16));
}

template class Wide<WideNumber::base>;
template class Wide<WideBinary::base>;

void send_integer(StringInfo message, int64 value, int size) {
  while (--size >= 0) appendStringInfoChar(message, static_cast<char>(value >> (8 * size)));
}

}  // namespace livemv
