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
Wide<Base>::Wide(int64 value, int place, int factor)
    : lowest_(place), digits_{value % base * factor, value / base * factor} {
  carry();
}

template <int Base>
bool Wide<Base>::is_carried() const {
  if (digits_.empty()) return lowest_ == 0;
  const int64 sign = this->sign();
  return digits_.front() != 0 && digits_.back() != 0 &&
         std::ranges::all_of(digits_,
                             [&](int64 digit) { return static_cast<uint64>(digit * sign) < base; });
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
  if (digits_.empty() || other.digits_.empty()) {
    sum = digits_.empty() ? other : *this;
    return sum;
  }
  sum.lowest_ = std::min(lowest_, other.lowest_);
  sum.digits_.resize(
      std::max(lowest_ + std::ssize(digits_), other.lowest_ + std::ssize(other.digits_)) -
      sum.lowest_);
  for (const Wide* term : {this, &other}) {
    const size_t shift = term->lowest_ - sum.lowest_;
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
size_t Wide<Base>::stored_size() const {
  return sizeof(Header) + digits_.size() * sizeof(int16);
}

template <int Base>
char* Wide<Base>::store(char* bytes) const {
  const auto put = [&](auto value) {
    memcpy(bytes, &value, sizeof(value));
    bytes += sizeof(value);
  };
  put(Header{lowest_, static_cast<int32>(digits_.size())});
  for (const int64 digit : digits_) put(static_cast<int16>(digit));
  return bytes;
}

template <int Base>
bool Wide<Base>::load(std::span<const char>& bytes) {
  Header header{};
  if (bytes.size() < sizeof(header)) return false;
  memcpy(&header, bytes.data(), sizeof(header));
  bytes = bytes.subspan(sizeof(header));
  if (header.lowest < -most_places || header.lowest > most_places || header.count < 0 ||
      header.count > most_places ||
      bytes.size() / sizeof(int16) < static_cast<size_t>(header.count)) {
    return false;
  }
  lowest_ = header.lowest;
  digits_.resize(header.count, boost::container::default_init);
  for (int64& digit : digits_) {
    int16 stored = 0;
    memcpy(&stored, bytes.data(), sizeof(stored));
    bytes = bytes.subspan(sizeof(stored));
    digit = stored;
  }
  if (!is_carried()) carry();
  return true;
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
