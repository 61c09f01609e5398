#include "catalog/options.hpp"

#include "pg/errors.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

using Names = std::span<const char* const>;
constexpr std::array maintenance_names{"auto", "immediate", "deferred", "manual"};
constexpr std::array on_stale_names{"compute", "serve", "error"};
constexpr std::string_view pin_prefix = "set.";
constexpr std::string_view frozen_prefix = "frozen.";

// Keeps a timestamp plus or minus a duration in range.
constexpr int64 longest_duration = int64{365} * 1000 * USECS_PER_DAY;

template <class Enum>
std::optional<Enum> find_choice(const Names& names, const char* value) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (pg_strcasecmp(names[i], value) == 0) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

const char* text_of(const OptionChange& change) {
  if (const auto* text = std::get_if<const char*>(&change.value)) return *text;
  return DatumGetCString(DirectFunctionCall1(
      interval_out, PointerGetDatum(*std::get_if<const Interval*>(&change.value))));
}

[[noreturn]] void reject(const OptionChange& change, const char* detail) {
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("invalid value for live view option \"%s\": \"%s\"", change.name, text_of(change)),
          errdetail("%s", detail));
  pg_unreachable();
}

template <class Enum>
Enum read_choice(const OptionChange& change, const Names& names) {
  const auto choice = find_choice<Enum>(names, text_of(change));
  if (choice) return *choice;
  const char* others = "";
  for (const char* name : names.first(names.size() - 1))
    others = psprintf("%s\"%s\", ", others, name);
  reject(change, psprintf("Valid values are %sand \"%s\".", others, names.back()));
}

bool read_boolean(const OptionChange& change) {
  bool value = false;
  if (!parse_bool(text_of(change), &value)) {
    reject(change, "Valid values are \"true\" and \"false\".");
  }
  return value;
}

const Interval* parse_interval(const OptionChange& change) {
  auto* interval = create<Interval>();
  const ErrorData* error = attempt([&] {
    *interval = *DatumGetIntervalP(DirectFunctionCall3(
        interval_in, CStringGetDatum(text_of(change)), InvalidOid, Int32GetDatum(-1)));
  });
  if (error != nullptr)
    reject(change, "Valid values are intervals, such as \"30s\" and \"5 minutes\".");
  return interval;
}

// None for zero, as in PostgreSQL's own timeouts.
std::optional<int64> read_duration(const OptionChange& change) {
  const Interval* interval = nullptr;
  if (const auto* given = std::get_if<const Interval*>(&change.value)) {
    interval = *given;
  } else if (pg_strcasecmp(text_of(change), "none") == 0) {
    return std::nullopt;
  } else {
    interval = parse_interval(change);
  }
  const int128 days = int128{interval->month} * DAYS_PER_MONTH + interval->day;
  const int128 microseconds = days * USECS_PER_DAY + interval->time;
  if (microseconds < 0) reject(change, "The interval must not be negative.");
  if (microseconds > longest_duration) reject(change, "The interval must be under 1000 years.");
  if (microseconds == 0) return std::nullopt;
  return static_cast<int64>(microseconds);
}

int64 read_timeout(const OptionChange& change) {
  const auto duration = read_duration(change);
  if (!duration) reject(change, "The interval must be greater than zero.");
  return *duration;
}

void apply(Options& options, const OptionChange& change) {
  const Options defaults;
  const std::string_view name = change.name;
  const bool reset = text_of(change) == nullptr;
  if (name == "maintenance") {
    options.maintenance =
        reset ? defaults.maintenance : read_choice<Maintenance>(change, maintenance_names);
  } else if (name == "rewrite") {
    options.rewrite = reset ? defaults.rewrite : read_boolean(change);
  } else if (name == "on_stale") {
    options.on_stale = reset ? defaults.on_stale : read_choice<OnStale>(change, on_stale_names);
  } else if (name == "max_staleness") {
    options.max_staleness = reset ? defaults.max_staleness : read_duration(change);
  } else if (name == "refresh_every") {
    options.refresh_every = reset ? defaults.refresh_every : read_duration(change);
  } else if (name == "keep_changes") {
    options.keep_changes = reset ? defaults.keep_changes : read_duration(change);
  } else if (name == "fold_timeout") {
    options.fold_timeout = reset ? defaults.fold_timeout : read_timeout(change);
  } else {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
        errmsg("unrecognized live view option \"%s\"", change.name),
        errdetail("Valid options are \"maintenance\", \"rewrite\", \"on_stale\", "
                  "\"max_staleness\", \"refresh_every\", \"fold_timeout\", and \"keep_changes\"."));
  }
}

// Quoted as SplitGUCList reads it.
void append_item(StringInfo out, const char* name, const char* value) {
  const bool quoted = strpbrk(value, ",\" \t\n\r\f\v") != nullptr;
  appendStringInfo(out, ",%s%s=", quoted ? "\"" : "", name);
  for (const char letter : std::string_view(value)) {
    if (letter == '"') appendStringInfoChar(out, letter);
    appendStringInfoChar(out, letter);
  }
  if (quoted) appendStringInfoChar(out, '"');
}

void append_duration(StringInfo out, const char* name, std::optional<int64> microseconds) {
  if (microseconds) append_item(out, name, psprintf(INT64_FORMAT, *microseconds));
}

template <class Number>
bool decode_number(std::string_view text, int base, Number& number) {
  const auto result = std::from_chars(text.begin(), text.end(), number, base);
  return result.ec == std::errc{} && result.ptr == text.end();
}

bool decode_duration(const char* text, int64& duration) {
  return decode_number(text, 10, duration) && duration > 0 && duration <= longest_duration;
}

bool decode_freezing(Freezing& freezing, std::string_view name, const char* value) {
  if (name == "column") return freezing.column = value, true;
  if (name == "zone") return freezing.zone = value, true;
  if (name == "months") return decode_number(value, 10, freezing.older_than.month);
  if (name == "days") return decode_number(value, 10, freezing.older_than.day);
  if (name == "time") return decode_number(value, 10, freezing.older_than.time);
  return name == "least" && decode_number(value, 10, freezing.least);
}

void append_freezing(StringInfo out, const Freezing& freezing) {
  append_item(out, "frozen.column", freezing.column);
  append_item(out, "frozen.zone", freezing.zone);
  append_item(out, "frozen.months", psprintf("%d", freezing.older_than.month));
  append_item(out, "frozen.days", psprintf("%d", freezing.older_than.day));
  append_item(out, "frozen.time", psprintf(INT64_FORMAT, freezing.older_than.time));
  append_item(out, "frozen.least", psprintf(INT64_FORMAT, freezing.least));
}

bool decode_item(Enrollment& enrollment, std::string_view name, const char* value) {
  Options& options = enrollment.options;
  if (name == "id") return decode_number(value, 16, enrollment.id);
  if (name == "copied") return decode_number(value, 10, enrollment.copied);
  if (name == "rewrite") return parse_bool(value, &options.rewrite);
  if (name == "expects_load") return parse_bool(value, &enrollment.expects_load);
  if (name == "max_staleness") return decode_duration(value, options.max_staleness.emplace());
  if (name == "refresh_every") return decode_duration(value, options.refresh_every.emplace());
  if (name == "keep_changes") return decode_duration(value, options.keep_changes.emplace());
  if (name == "fold_timeout") return decode_duration(value, options.fold_timeout);
  if (name == "on_stale") {
    options.on_stale = find_choice<OnStale>(on_stale_names, value);
    return options.on_stale.has_value();
  }
  if (name == "maintenance") {
    const auto maintenance = find_choice<Maintenance>(maintenance_names, value);
    options.maintenance = maintenance.value_or(options.maintenance);
    return maintenance.has_value();
  }
  if (name.starts_with(frozen_prefix)) {
    if (!enrollment.freezing) enrollment.freezing = Freezing{"", {}, "UTC"};
    return decode_freezing(*enrollment.freezing, name.substr(frozen_prefix.size()), value);
  }
  if (!name.starts_with(pin_prefix)) return false;
  name.remove_prefix(pin_prefix.size());
  enrollment.pinned.push_back({pnstrdup(name.data(), name.size()), value});
  return true;
}

}  // namespace

const char* name_of(Maintenance maintenance) {
  return maintenance_names[static_cast<size_t>(maintenance)];
}

const char* name_of(OnStale on_stale) { return on_stale_names[static_cast<size_t>(on_stale)]; }

Options with_changes(Options options, std::span<const OptionChange> changes) {
  for (const OptionChange& change : changes) apply(options, change);
  return options;
}

const char* Enrollment::pinned_value(const char* name) const {
  for (const PinnedSetting& setting : pinned) {
    if (pg_strcasecmp(setting.name, name) == 0) return setting.value;
  }
  return nullptr;
}

const char* encode(const Enrollment& enrollment) {
  const Options& options = enrollment.options;
  StringInfo out = makeStringInfo();
  appendStringInfo(out, "id=%016llx", static_cast<unsigned long long>(enrollment.id));
  append_item(out, "maintenance", name_of(options.maintenance));
  append_item(out, "rewrite", options.rewrite ? "on" : "off");
  if (options.on_stale) append_item(out, "on_stale", name_of(*options.on_stale));
  append_duration(out, "max_staleness", options.max_staleness);
  append_duration(out, "refresh_every", options.refresh_every);
  append_duration(out, "fold_timeout", options.fold_timeout);
  append_duration(out, "keep_changes", options.keep_changes);
  if (enrollment.expects_load) append_item(out, "expects_load", "on");
  if (enrollment.copied != 0)
    append_item(out, "copied", psprintf(UINT64_FORMAT, enrollment.copied));
  if (enrollment.freezing) append_freezing(out, *enrollment.freezing);
  for (const PinnedSetting& setting : enrollment.pinned) {
    append_item(out, psprintf("%s%s", pin_prefix.data(), setting.name), setting.value);
  }
  return out->data;
}

std::optional<Enrollment> decode(const char* text) {
  List* items = NIL;
  if (!SplitGUCList(pstrdup(text), ',', &items)) return std::nullopt;
  Enrollment enrollment;
  for (const char* item : each<char>(items)) {
    const char* equals = strchr(item, '=');
    if (equals == nullptr || !decode_item(enrollment, {item, equals}, equals + 1)) {
      return std::nullopt;
    }
  }
  if (enrollment.id == 0) return std::nullopt;
  return enrollment;
}

}  // namespace livemv
