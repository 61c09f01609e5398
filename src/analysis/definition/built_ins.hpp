// What built-in functions read besides their arguments.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// A set of settings.
using Settings = uint32;

namespace setting {
inline constexpr Settings time_zone = 1 << 0;
inline constexpr Settings date_style = 1 << 1;
inline constexpr Settings interval_style = 1 << 2;
inline constexpr Settings float_digits = 1 << 3;
inline constexpr Settings bytea_output = 1 << 4;
inline constexpr Settings lc_monetary = 1 << 5;
inline constexpr Settings lc_numeric = 1 << 6;
inline constexpr Settings lc_time = 1 << 7;
inline constexpr Settings text_search = 1 << 8;
inline constexpr Settings xml_binary = 1 << 9;
inline constexpr Settings xml_option = 1 << 10;
inline constexpr Settings zone_abbreviations = 1 << 11;
inline constexpr Settings array_nulls = 1 << 12;
inline constexpr Settings quote_identifiers = 1 << 13;

// In the order of the bits.
inline constexpr std::array names{"TimeZone",
                                  "DateStyle",
                                  "IntervalStyle",
                                  "extra_float_digits",
                                  "bytea_output",
                                  "lc_monetary",
                                  "lc_numeric",
                                  "lc_time",
                                  "default_text_search_config",
                                  "xmlbinary",
                                  "xmloption",
                                  "timezone_abbreviations",
                                  "array_nulls",
                                  "quote_all_identifiers"};
}  // namespace setting

// How a value is turned into text.
enum class Format { text, json, xml };

enum class Reads {
  settings,     // nothing else
  text_output,  // prints its arguments
  text_cast,    // casts its arguments to text
  json_output,  // prints its arguments as JSON
  input,        // parses text into its result type
  labels,       // lists an enum's labels
  clock,
  connection,  // the role, the transaction, or a setting that cannot be pinned
};

struct BuiltIn {
  Reads reads;
  Settings settings;
  std::optional<std::string_view> zone{};  // one that a literal names in full
  bool names_settings = false;
};

// What one call of a built-in function reads. None if it is not listed, in which case its
// volatility tells all that is known.
std::optional<BuiltIn> describe_built_in(const FormData_pg_proc* function, const List* arguments);

// The settings that a built-in scalar type's conversions read. None if it is not listed, in which
// case its input or output function tells.
std::optional<Settings> output_settings(Oid type, Format format);
std::optional<Settings> input_settings(Oid type);

// Whether an expression holds a literal like 'now', which date and time input takes from the clock.
bool names_the_present(const Node* text);

}  // namespace livemv
