// The STABLE built-ins that are safe under pinned settings, those that never are, and the
// IMMUTABLE ones that read a setting all the same. A STABLE function that is missing here is taken
// to read tables, so a new server version errs on the safe side.
#include "analysis/definition/built_ins.hpp"

#include "pg/clock_words.hpp"
#include "pg/sql_json.hpp"

namespace livemv {
namespace {

using namespace setting;  // NOLINT(*-using-namespace)

// A constant argument may show that a setting is not read after all.
enum class Unless {
  never,
  epoch,          // the first argument is 'epoch'
  plain_date,     // the pattern, last, has no TM
  plain_number,   // the pattern, last, has no locale symbol
  no_identifier,  // the format, first, has no %I
  full_zone,      // the zone is no abbreviation
};

struct Row {
  std::string_view name;  // a * stands for any characters
  Reads reads = Reads::settings;
  Settings settings = 0;
  Unless unless = Unless::never;
  Settings spared = 0;          // those that `unless` spares
  Oid argument = InvalidOid;    // a type that one of the declared arguments must have
  bool even_immutable = false;  // otherwise the row is for the STABLE overloads alone
};

constexpr Row reading(std::string_view name, Settings settings, Oid argument = InvalidOid) {
  return {.name = name, .settings = settings, .argument = argument};
}

constexpr Row pattern(std::string_view name, Oid argument, Settings always) {
  return {name, Reads::settings, always | lc_time, Unless::plain_date, lc_time, argument};
}

constexpr Row number_pattern(std::string_view name) {
  return {name, Reads::settings, lc_numeric | lc_monetary, Unless::plain_number,
          lc_numeric | lc_monetary};
}

// From 18 on, 'CST' means what it does in the session's own zone. An older server pins that too, so
// that its views stay right through an upgrade.
constexpr Settings abbreviation = zone_abbreviations | time_zone;

constexpr Row named_zone(std::string_view name, Oid argument) {
  return {name, Reads::settings, abbreviation, Unless::full_zone, abbreviation, argument, true};
}

constexpr Row json(std::string_view name) {
  return {.name = name, .reads = Reads::json_output, .even_immutable = true};
}

// The first row that fits counts.
// clang-format off
constexpr std::array rows{
    Row{"now", Reads::clock}, Row{"transaction_timestamp", Reads::clock},
    Row{"statement_timestamp", Reads::clock}, Row{"age", Reads::clock},
    // A time has no date, so its zone's offset is today's.
    Row{.name = "timetz", .reads = Reads::clock, .argument = TIMEOID},
    Row{.name = "timezone", .reads = Reads::clock, .argument = TIMETZOID},

    Row{"current_user", Reads::connection}, Row{"session_user", Reads::connection},
    Row{"system_user", Reads::connection}, Row{"getpgusername", Reads::connection},
    Row{"has_*_privilege", Reads::connection}, Row{"pg_has_role", Reads::connection},
    Row{"row_security_active", Reads::connection}, Row{"current_database", Reads::connection},
    Row{"current_schema*", Reads::connection}, Row{"pg_*_is_visible", Reads::connection},
    Row{"current_setting", Reads::connection}, Row{"pg_show_all_settings", Reads::connection},
    Row{"inet_client_*", Reads::connection}, Row{"inet_server_*", Reads::connection},
    Row{"pg_backend_pid", Reads::connection}, Row{"pg_client_encoding", Reads::connection},
    Row{"pg_*_temp_schema", Reads::connection}, Row{"pg_trigger_depth", Reads::connection},
    Row{"pg_listening_channels", Reads::connection}, Row{"pg_cursor", Reads::connection},
    Row{"pg_prepared_statement", Reads::connection}, Row{"txid_current*", Reads::connection},
    Row{"pg_current_*", Reads::connection}, Row{"pg_event_trigger_*", Reads::connection},

    // Of two instants it is IMMUTABLE, and yet counts months on the session's clock.
    Row{.name = "age", .settings = time_zone, .argument = TIMESTAMPTZOID, .even_immutable = true},
    Row{"date_part", Reads::settings, time_zone, Unless::epoch, time_zone},
    Row{"extract", Reads::settings, time_zone, Unless::epoch, time_zone},
    named_zone("timezone", TEXTOID), named_zone("make_timestamptz", TEXTOID),
    named_zone("date_add", TEXTOID), named_zone("date_subtract", TEXTOID),
    named_zone("generate_series", TEXTOID),
    reading("date_trunc", time_zone), reading("timezone", time_zone),
    reading("date", time_zone), reading("time", time_zone), reading("timetz", time_zone),
    reading("timestamp", time_zone), reading("timestamptz", time_zone),
    reading("timestamptz_*_interval", time_zone), reading("interval_pl_timestamptz", time_zone),
    reading("date_add", time_zone), reading("date_subtract", time_zone),
    reading("date_*_timestamptz", time_zone), reading("timestamptz_*_date", time_zone),
    reading("timestamp_*_timestamptz", time_zone), reading("timestamptz_*_timestamp", time_zone),
    reading("overlaps", time_zone), reading("in_range", time_zone),
    reading("generate_series", time_zone), reading("make_timestamptz", time_zone),

    pattern("to_char", TIMESTAMPTZOID, time_zone), pattern("to_char", TIMESTAMPOID, 0),
    pattern("to_char", INTERVALOID, 0), pattern("to_date", TEXTOID, 0),
    pattern("to_timestamp", TEXTOID, time_zone | zone_abbreviations),
    number_pattern("to_char"), number_pattern("to_number"),
    reading("money", lc_monetary), reading("numeric", lc_monetary, MONEYOID),

    reading("to_tsvector", text_search), reading("*to_tsquery", text_search),
    reading("json*_to_tsvector", text_search), reading("ts_headline", text_search),
    reading("ts_match_t*", text_search), reading("get_current_ts_config", text_search),
    reading("xml", xml_option), reading("xml_is_well_formed", xml_option),

    reading("convert", 0), reading("convert_from", 0), reading("convert_to", 0),
    reading("length", 0), reading("getdatabaseencoding", 0), reading("pg_typeof", 0),
    reading("pg_char_to_encoding", 0), reading("pg_encoding_to_char", 0),
    reading("aclexplode", 0), reading("pg_options_to_table", 0),
    Row{.name = "quote_ident", .settings = quote_identifiers, .even_immutable = true},

    Row{"concat", Reads::text_output}, Row{"concat_ws", Reads::text_output},
    Row{"format", Reads::text_output, quote_identifiers, Unless::no_identifier, quote_identifiers},
    Row{"array_to_string", Reads::text_output},
    Row{"textanycat", Reads::text_cast}, Row{"anytextcat", Reads::text_cast},
    Row{"quote_literal", Reads::text_cast}, Row{"quote_nullable", Reads::text_cast},
    json("to_json*"), json("array_to_json"), json("row_to_json"), json("json*_build_*"),
    json("json*_agg*"),
    Row{"json*_populate_record*", Reads::input}, Row{"json*_to_record*", Reads::input},
    Row{"enum_first", Reads::labels}, Row{"enum_last", Reads::labels},
    Row{"enum_range", Reads::labels},
};
// clang-format on

struct TypeRow {
  Oid type;
  Settings text;
  Settings json;  // and XML, which prints dates in the same fixed form
  Settings input;
};

constexpr TypeRow floating(Oid type) { return {type, float_digits, float_digits, 0}; }

constexpr std::array types{
    TypeRow{DATEOID, date_style, 0, date_style},
    TypeRow{TIMEOID, 0, 0, 0},
    TypeRow{TIMESTAMPOID, date_style, 0, date_style},
    TypeRow{TIMESTAMPTZOID, date_style | time_zone, time_zone,
            date_style | time_zone | zone_abbreviations},
    TypeRow{INTERVALOID, interval_style, interval_style, interval_style},
    TypeRow{BYTEAOID, bytea_output, bytea_output, 0},
    TypeRow{MONEYOID, lc_monetary, lc_monetary, lc_monetary},
    TypeRow{XMLOID, 0, 0, xml_option},
    floating(FLOAT4OID),
    floating(FLOAT8OID),
    floating(POINTOID),
    floating(LINEOID),
    floating(LSEGOID),
    floating(BOXOID),
    floating(PATHOID),
    floating(POLYGONOID),
    floating(CIRCLEOID),
};

bool fits(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  for (size_t rest = star; rest <= name.size(); ++rest) {
    if (fits(pattern.substr(star + 1), name.substr(rest))) return true;
  }
  return false;
}

// A string literal in lower case, or none.
std::optional<std::string_view> literal(const void* expr) {
  const Const* constant = as<Const>(expr);
  if (constant == nullptr || constant->constisnull) return std::nullopt;
  const Oid type = constant->consttype;
  char* words = nullptr;
  if (type == UNKNOWNOID || type == CSTRINGOID) {
    words = pstrdup(DatumGetCString(constant->constvalue));
  } else if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID) {
    words = TextDatumGetCString(constant->constvalue);
  } else {
    return std::nullopt;
  }
  for (char* c = words; *c != '\0'; ++c) *c = static_cast<char>(pg_ascii_tolower(*c));
  return words;
}

// The zone is the first argument or the last.
std::optional<std::string_view> full_zone_in(const List* arguments) {
  if (arguments == NIL) return std::nullopt;
  for (const void* zone : {linitial(arguments), llast(arguments)}) {
    const auto name = literal(zone);
    if (name && (*name == "utc" || name->find('/') != std::string_view::npos)) return name;
  }
  return std::nullopt;
}

// The path is the second argument. The IMMUTABLE functions refuse most conversions between zones.
BuiltIn describe_path_function(const FormData_pg_proc* function, const List* arguments) {
  const PathUse path = path_use(list_length(arguments) > 1 ? nth<Node>(arguments, 1) : nullptr);
  if (function->provolatile == PROVOLATILE_STABLE) {
    return {path.reads_clock ? Reads::clock : Reads::settings, time_zone};
  }
  return {Reads::settings, path.always_reads_zone ? time_zone : 0};
}

bool is_spared(Unless unless, const List* arguments) {
  if (arguments == NIL) return false;
  const auto first = literal(linitial(arguments));
  const auto last = literal(llast(arguments));
  constexpr size_t nowhere = std::string_view::npos;
  switch (unless) {
    case Unless::never:
      return false;
    case Unless::epoch:
      return first == "epoch";
    case Unless::plain_date:
      return last && last->find("tm") == nowhere;
    case Unless::plain_number:
      return last && last->find_first_of("ldgs") == nowhere;
    case Unless::no_identifier:
      for (size_t at = 0; first && (at = first->find('%', at)) != nowhere; ++at) {
        at = first->find_first_not_of("0123456789$*-", at + 1);
        if (at == nowhere || (*first)[at] == 'i') return false;
      }
      return first.has_value();
    case Unless::full_zone:
      return full_zone_in(arguments).has_value();
  }
  return false;
}

}  // namespace

std::optional<BuiltIn> describe_built_in(const FormData_pg_proc* function, const List* arguments) {
  const std::span declared(function->proargtypes.values, function->pronargs);
  const std::string_view name = NameStr(function->proname);
  // With a zone of its own, it is IMMUTABLE on some versions and STABLE on others.
  if (function->oid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT) {
    const auto zone = full_zone_in(arguments);
    return BuiltIn{Reads::settings, zone ? 0 : abbreviation, zone};
  }
  if (name == "current_setting" && arguments != NIL) {
    const std::string_view asked = literal(linitial(arguments)).value_or("");
    for (size_t bit = 0; bit < names.size(); ++bit) {
      if (pg_strcasecmp(names[bit], asked.data()) == 0)
        return BuiltIn{.reads = Reads::settings, .settings = 1U << bit, .names_settings = true};
    }
  }
  if (name.starts_with("jsonb_path_")) return describe_path_function(function, arguments);
  for (const Row& row : rows) {
    if (function->provolatile != PROVOLATILE_STABLE && !row.even_immutable) continue;
    if (!fits(row.name, name)) continue;
    if (OidIsValid(row.argument) && std::ranges::count(declared, row.argument) == 0) continue;
    return BuiltIn{row.reads, row.settings & ~(is_spared(row.unless, arguments) ? row.spared : 0),
                   row.unless == Unless::full_zone ? full_zone_in(arguments) : std::nullopt};
  }
  return std::nullopt;
}

std::optional<Settings> output_settings(Oid type, Format format) {
  if (type == BYTEAOID && format == Format::xml) return xml_binary;
  const auto* row = std::ranges::find(types, type, &TypeRow::type);
  if (row == types.end()) return std::nullopt;
  return format == Format::text ? row->text : row->json;
}

std::optional<Settings> input_settings(Oid type) {
  const auto* row = std::ranges::find(types, type, &TypeRow::type);
  if (row == types.end()) return std::nullopt;
  return row->input;
}

bool names_the_present(const Node* text) {
  return any_node(text, [](Node* node, int) {
    const auto words = literal(node);
    return words && std::ranges::any_of(clock_words, [&](const char* word) {
             const size_t at = words->find(word);
             return at != std::string_view::npos && (at == 0 || isalpha((*words)[at - 1]) == 0);
           });
  });
}

}  // namespace livemv
