#include "analysis/time/zones.hpp"

#include <tuple>

#include "analysis/form/expression.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

// No zone has rules before this, and after that they repeat every 400 years.
constexpr int64 year = 365 * USECS_PER_DAY;
constexpr int64 first_rule = -400 * year;
constexpr int64 last_rule = 500 * year;

int64 whole_seconds(int64 time) {
  return time - (time % USECS_PER_SEC + USECS_PER_SEC) % USECS_PER_SEC;
}

}  // namespace

// As a setting, -9 is nine hours behind UTC. As the name of a zone, it is nine ahead.
pg_tz* rules_of_setting(const char* value) {
  char* end = nullptr;
  strtod(value, &end);
  if (*end != '\0' && pg_strncasecmp(value, "interval", strlen("interval")) != 0)
    return pg_tzset(value);
  pg_tz* rules = nullptr;
  with_settings({{"TimeZone", value}}, [&] { rules = session_timezone; });
  return rules;
}

Zone Zone::of_session(const char* name) {
  Zone zone;
  zone.is_session_ = true;
  zone.rules_ = name != nullptr ? rules_of_setting(name) : nullptr;
  return zone;
}

Zone Zone::named(const Const* name) {
  Zone zone;
  zone.name_ = name;
  // Any other name might be an abbreviation, whose meaning is a setting.
  const char* spelled = text_of(name);
  if (strchr(spelled, '/') != nullptr || pg_strcasecmp(spelled, "UTC") == 0)
    zone.rules_ = pg_tzset(spelled);
  return zone;
}

Zone Zone::utc() {
  return named(
      makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum("UTC"), false, false));
}

bool Zone::has_rules_of(const Zone& other) const {
  if (rules_ == nullptr || other.rules_ == nullptr) return false;
  // When the next change comes, and what the clock shows until then.
  const auto step = [](const pg_tz* rules, pg_time_t time) {
    const pg_tm* local = pg_localtime(&time, rules);
    std::tuple<pg_time_t, int64, std::string_view> result{0, local->tm_gmtoff, local->tm_zone};
    long offset = 0;  // NOLINT(*-runtime-int)
    int daylight = 0;
    if (pg_next_dst_boundary(&time, &offset, &daylight, &std::get<0>(result), &offset, &daylight,
                             rules) <= 0)
      std::get<0>(result) = PG_INT64_MAX;
    return result;
  };
  for (pg_time_t time = timestamptz_to_time_t(first_rule);
       time < timestamptz_to_time_t(last_rule);) {
    const auto own = step(rules_, time);
    if (own != step(other.rules_, time)) return false;
    time = std::get<0>(own);
  }
  return true;
}

bool Zone::same_as(const Zone& other) const {
  if (rules_ != nullptr && rules_ == other.rules_) return true;
  return is_session_ == other.is_session_ && equal(name_, other.name_);
}

std::optional<int64> Zone::fixed_offset() const {
  long offset = 0;  // NOLINT(*-runtime-int): the server's type
  if (rules_ == nullptr || !pg_get_timezone_offset(rules_, &offset)) return std::nullopt;
  return offset * USECS_PER_SEC;
}

bool Zone::all_jumps(int64 from, int64 to, FunctionRef<bool(const Jump&)> test) const {
  if (rules_ == nullptr) return false;
  for (pg_time_t time = timestamptz_to_time_t(from);;) {
    long before = 0;  // NOLINT(*-runtime-int)
    long after = 0;   // NOLINT(*-runtime-int)
    int daylight = 0;
    pg_time_t next = 0;
    const int found =
        pg_next_dst_boundary(&time, &before, &daylight, &next, &after, &daylight, rules_);
    if (found <= 0) return found == 0;
    const Jump jump{time_t_to_timestamptz(next), before * USECS_PER_SEC, after * USECS_PER_SEC};
    if (jump.instant > to) return true;
    if (before != after && !test(jump)) return false;
    time = next;
  }
}

bool Zone::jumps_only_at(int64 width) const {
  return all_jumps(first_rule, last_rule,
                   [&](const Jump& jump) { return (jump.instant + jump.after) % width == 0; });
}

bool Zone::has_every_day() const {
  return all_jumps(first_rule, last_rule,
                   [](const Jump& jump) { return jump.after - jump.before < USECS_PER_DAY; });
}

bool Zone::has_plain_midnights() const {
  return all_jumps(first_rule, last_rule, [](const Jump& jump) {
    const int64 first = jump.instant + std::min(jump.before, jump.after);
    const int64 time = (first % USECS_PER_DAY + USECS_PER_DAY) % USECS_PER_DAY;
    const bool repeats_midnight = time == 0 && jump.after < jump.before;
    const int64 length = std::abs(jump.after - jump.before);
    return !repeats_midnight && length < USECS_PER_DAY && time + length <= USECS_PER_DAY;
  });
}

bool Zone::has_every_midnight() const {
  return has_plain_midnights() && all_jumps(first_rule, last_rule, [](const Jump& jump) {
           return (jump.instant + std::min(jump.before, jump.after)) % USECS_PER_DAY != 0;
         });
}

bool Zone::skips_within_days() const {
  return all_jumps(first_rule, last_rule, [](const Jump& jump) {
    const int64 time =
        ((jump.instant + jump.before) % USECS_PER_DAY + USECS_PER_DAY) % USECS_PER_DAY;
    return time + (2 * (jump.after - jump.before)) <= USECS_PER_DAY;
  });
}

std::optional<int64> Zone::offset_modulo(int64 width, int64 from, int64 to) const {
  from = std::clamp(from, first_rule, last_rule - (400 * year));
  const std::optional<int64> wall = wall_clock_of(from);
  const bool is_aligned = all_jumps(from, std::min(to, last_rule), [&](const Jump& jump) {
    return (jump.after - jump.before) % width == 0 && (jump.instant + jump.after) % width == 0;
  });
  return wall && is_aligned ? std::optional(*wall - from) : std::nullopt;
}

std::optional<std::pair<int64, int64>> Zone::offsets_near(int64 from, int64 to) const {
  // Only a name with an offset of its own in it can be further from UTC than this.
  constexpr int64 furthest = 16 * USECS_PER_HOUR;
  if (rules_ == nullptr) {
    if (name_ == nullptr || strpbrk(text_of(name_), "0123456789") != nullptr) return std::nullopt;
    return std::pair{-furthest, furthest};
  }
  const int64 start = from - 2 * USECS_PER_DAY;
  const std::optional<int64> wall = wall_clock_of(start);
  if (!wall) return std::nullopt;
  std::pair offsets{*wall - start, *wall - start};
  const bool is_known = all_jumps(start, to + 2 * USECS_PER_DAY, [&](const Jump& jump) {
    offsets = {std::min(offsets.first, jump.after), std::max(offsets.second, jump.after)};
    return true;
  });
  if (!is_known || offsets.first < -furthest || offsets.second > furthest) return std::nullopt;
  return offsets;
}

std::optional<int64> Zone::wall_clock_of(int64 instant) const {
  if (rules_ == nullptr) return std::nullopt;
  const pg_time_t time = timestamptz_to_time_t(whole_seconds(instant));
  const pg_tm* local = pg_localtime(&time, rules_);
  if (local == nullptr) return std::nullopt;
  return instant + local->tm_gmtoff * USECS_PER_SEC;
}

std::optional<int64> Zone::only_instant_of(int64 wall) const {
  int64 instant = wall;
  for (int round = 0; round < 2; ++round) {
    const std::optional<int64> shown = wall_clock_of(instant);
    if (!shown) return std::nullopt;
    instant -= *shown - wall;
  }
  const auto is_far = [&](const Jump& jump) {
    return std::abs(jump.instant - instant) > std::abs(jump.after - jump.before);
  };
  const int64 reach = 2 * USECS_PER_DAY;
  if (wall_clock_of(instant) != wall || !all_jumps(instant - reach, instant + reach, is_far)) {
    return std::nullopt;
  }
  return instant;
}

Node* Zone::instant_of(Node* wall) const {
  if (is_session_) return convert(wall, TIMESTAMPTZOID);
  return as_node(makeFuncExpr(F_TIMEZONE_TEXT_TIMESTAMP, TIMESTAMPTZOID, list_of(copy(name_), wall),
                              InvalidOid, DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL));
}

}  // namespace livemv
