// How a numeric is stored, which pg_upgrade keeps from ever changing. Each function takes one that
// has a four-byte header.
#pragma once

#include "pg/server.hpp"

namespace livemv::numeric_layout {

// A numeric's kind is its scale, or one of these.
constexpr int16 not_a_number = -3;
constexpr int16 minus_infinity = -2;
constexpr int16 plus_infinity = -1;
constexpr int16 largest_scale = 0x3FFF;

// In the first word.
constexpr uint16 form_bits = 0xC000;
constexpr uint16 special_form = 0xC000;
constexpr uint16 short_form = 0x8000;

constexpr int base = 10000;
constexpr int places_per_digit = 4;

inline std::span<const uint16> words_of(Datum number) {
  const char* stored = DatumGetPointer(number);
  return {reinterpret_cast<const uint16*>(VARDATA(stored)),
          (VARSIZE(stored) - VARHDRSZ) / sizeof(uint16)};
}

inline int16 kind_of(Datum number) {
  const uint16 header = words_of(number)[0];
  if ((header & form_bits) == short_form) return static_cast<int16>((header >> 7) & 0x3F);
  if ((header & form_bits) != special_form) return static_cast<int16>(header & largest_scale);
  if (header == special_form) return not_a_number;
  return (header & 0x2000) != 0 ? minus_infinity : plus_infinity;
}

struct Finite {
  bool is_negative;
  int weight;  // the first digit counts base^weight
  std::span<const uint16> digits;
};

inline Finite parts_of(Datum finite) {
  const std::span words = words_of(finite);
  if ((words[0] & form_bits) != short_form)
    return {(words[0] & form_bits) != 0, static_cast<int16>(words[1]), words.subspan(2)};
  return {(words[0] & 0x2000) != 0, (words[0] & 0x3F) - (words[0] & 0x40), words.subspan(1)};
}

}  // namespace livemv::numeric_layout
