// A live view's options: as a user gives them, and as they are stored.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// Writers fold in the first two.
enum class Maintenance { automatic, immediate, deferred, manual };
enum class OnStale { compute, serve, error };

struct Options {
  Maintenance maintenance = Maintenance::automatic;
  bool rewrite = true;
  std::optional<OnStale> on_stale;
  std::optional<int64> max_staleness;  // microseconds, like the next three
  std::optional<int64> refresh_every;
  std::optional<int64> keep_changes;
  int64 fold_timeout = 10 * USECS_PER_SEC;

  bool operator==(const Options&) const = default;
};

// Whether they ask for rows that only a refresh changes, which is all that a volatile definition
// can have.
inline bool allows_volatile(const Options& options) {
  return options.maintenance == Maintenance::manual ||
         (options.maintenance == Maintenance::automatic && options.refresh_every);
}

const char* name_of(Maintenance maintenance);
const char* name_of(OnStale on_stale);

// One option as a user gave it. A null value asks for the default.
struct OptionChange {
  const char* name;
  std::variant<const char*, const Interval*> value;
};

// Raises an error that lists the valid names or values if a change has neither.
Options with_changes(Options options, std::span<const OptionChange> changes);

struct PinnedSetting {
  const char* name;
  const char* value;
};

// The rows of a table whose `column` is more than `older_than` ago follow its query no longer.
struct Freezing {
  const char* column;
  Interval older_than;
  const char* zone;            // of that subtraction, and of a column that has none
  int64 least = PG_INT64_MIN;  // the horizon when `older_than` was last changed
};

// All that a live view keeps about itself. A table that is frozen and not maintained has one too,
// which pins nothing.
struct Enrollment {
  uint64 id = 0;
  Options options;
  Vector<PinnedSetting> pinned;  // search_path among them
  bool expects_load = false;     // it is a table that was restored without rows
  std::optional<Freezing> freezing;
  // Not zero for a Citus node's copy of a sharded view. It differs once the original does.
  uint64 copied = 0;

  const char* pinned_value(const char* name) const;  // null if it is not pinned
};

// For example: id=09f1c2d3a4b5e6f7,maintenance=deferred,...,"set.DateStyle=ISO, MDY"
const char* encode(const Enrollment& enrollment);
// None if the text is malformed. Raises no error.
std::optional<Enrollment> decode(const char* text);

}  // namespace livemv
