// What the time zone database proves about a wall clock. Times are in microseconds from the
// server's epoch. Where the zone's rules are unknown, every proof fails.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// The rules that a value of TimeZone stands for, or null if the server has none by that name.
pg_tz* rules_of_setting(const char* value);

class Zone {
 public:
  static Zone of_session(const char* name);  // null if the setting is not known
  static Zone named(const Const* name);
  static Zone utc();

  bool is_session() const { return is_session_; }
  // Whether the two show the same time and abbreviation at every instant.
  bool has_rules_of(const Zone& other) const;
  bool same_as(const Zone& other) const;
  std::optional<int64> fixed_offset() const;
  // Whether the clock shows a multiple of `width` after each of its jumps.
  bool jumps_only_at(int64 width) const;
  // False where a move across the date line skipped a whole day.
  bool has_every_day() const;
  // Whether each day begins at the one instant that its midnight converts to.
  bool has_plain_midnights() const;
  // The same, and the clock never skips a midnight, so that each day begins at 00:00.
  bool has_every_midnight() const;

  // Whether a local time that the clock skips is taken for one on the same day.
  bool skips_within_days() const;
  // The offset from UTC, up to multiples of `width`, if between two instants the clock jumps only
  // by such multiples, and to them.
  std::optional<int64> offset_modulo(int64 width, int64 from, int64 to) const;

  // The least and the greatest offset from UTC, for instants or wall-clock times in this range.
  std::optional<std::pair<int64, int64>> offsets_near(int64 from, int64 to) const;

  std::optional<int64> wall_clock_of(int64 instant) const;
  // The instant before which the clock always shows less than `wall`, and from which it never does.
  std::optional<int64> only_instant_of(int64 wall) const;
  // An expression that converts a timestamp on this clock to a timestamptz.
  Node* instant_of(Node* wall) const;

 private:
  struct Jump {
    int64 instant;
    int64 before;  // offsets from UTC
    int64 after;
  };

  // True if the rules are known and `test` holds for every jump between two instants.
  bool all_jumps(int64 from, int64 to, FunctionRef<bool(const Jump&)> test) const;

  const pg_tz* rules_ = nullptr;
  const Const* name_ = nullptr;
  bool is_session_ = false;
};

}  // namespace livemv
