#include "worker/roster.hpp"

#include "pg/function_ref.hpp"
#include "pg/shared_struct.hpp"

namespace livemv::roster {
namespace {

// A second worker would halve the batches of many cheap views, so a whole round may take longer.
constexpr int64 slow_turn_time = 2 * USECS_PER_SEC;
constexpr int64 slow_round_time = 30 * USECS_PER_SEC;

struct Seat {
  uint64 ticket = 0;
  Oid database = InvalidOid;  // invalid if the seat is free
  pid_t pid = 0;              // while the worker runs
  bool stopped = false;
  TimestampTz round_began = never;
  TimestampTz turn_began = never;
  Oid view = InvalidOid;
  std::optional<Report> report;

  bool is_slow(TimestampTz now) const {
    return round_began < now - slow_round_time || turn_began < now - slow_turn_time;
  }
};

struct Roster {
  Roster() { SpinLockInit(&mutex); }

  slock_t mutex;
  uint64 tickets = 0;
  uint64 settings_changes = 0;
  bool databases_waiting = false;
  std::array<Seat, seats> seat;
};

Ticket own_ticket;

// `work` must be short, and cannot fail.
template <class Work>
auto locked(const Work& work) {
  Roster* roster = SharedStruct<Roster>::get();
  SpinLockAcquire(&roster->mutex);
  const auto result = work(*roster);
  SpinLockRelease(&roster->mutex);
  return result;
}

// Runs `work` on this worker's seat. Returns false instead if its ticket has lapsed.
bool at_own_seat(FunctionRef<void(Seat&)> work) {
  return locked([&](Roster& roster) {
    Seat& seat = roster.seat[own_ticket.seat];
    if (seat.ticket == own_ticket.number) work(seat);
    return seat.ticket == own_ticket.number;
  });
}

// Stops the worker in a seat, and returns its process id, or 0 if it is not running. A worker that
// has not started yet finds the flag instead of a signal.
pid_t stop(int seat, std::optional<Oid> only_database) {
  const pid_t pid = locked([&](Roster& roster) {
    Seat& target = roster.seat[seat];
    if (only_database && target.database != *only_database) return 0;
    target.stopped = true;
    return target.pid;
  });
  if (pid != 0) kill(pid, SIGTERM);
  return pid;
}

}  // namespace

void install() { SharedStruct<Roster>::request("livemv workers"); }

Ticket assign(int seat, Oid database) {
  return locked([&](Roster& roster) {
    roster.seat[seat] = {};
    roster.seat[seat].database = database;
    roster.seat[seat].ticket = ++roster.tickets;
    return Ticket{seat, roster.tickets};
  });
}

std::optional<Report> release(int seat) {
  return locked([&](Roster& roster) { return std::exchange(roster.seat[seat], {}).report; });
}

void dismiss_all() {
  for (int seat = 0; seat < seats; seat++) {
    stop(seat, std::nullopt);
    release(seat);
  }
}

std::optional<TimestampTz> slow_round(int seat) {
  const Seat copy = locked([&](Roster& roster) { return roster.seat[seat]; });
  if (!copy.is_slow(GetCurrentTimestamp())) return std::nullopt;
  return copy.round_began;
}

void set_databases_waiting(bool waiting) {
  locked([&](Roster& roster) { return roster.databases_waiting = waiting; });
}

uint64 settings_changes() {
  return locked([](Roster& roster) { return roster.settings_changes; });
}

std::optional<Oid> sit(Ticket ticket) {
  own_ticket = ticket;
  before_shmem_exit([](int, Datum) { at_own_seat([](Seat& seat) { seat.pid = 0; }); }, 0);
  std::optional<Oid> database;
  at_own_seat([&](Seat& seat) {
    seat.pid = MyProcPid;
    if (!seat.stopped) database = seat.database;
  });
  return database;
}

void begin_round() {
  const TimestampTz now = GetCurrentTimestamp();
  at_own_seat([&](Seat& seat) { seat.round_began = seat.turn_began = now; });
}

void end_round() {
  at_own_seat([](Seat& seat) { seat.round_began = seat.turn_began = never; });
}

bool claim(Oid view, const Set<Oid>& needed) {
  return locked([&](Roster& roster) {
    for (const Seat& other : roster.seat) {
      if (other.database == MyDatabaseId && needed.contains(other.view)) return false;
    }
    Seat& seat = roster.seat[own_ticket.seat];
    if (seat.ticket == own_ticket.number) seat.view = view;
    return true;
  });
}

void unclaim() {
  const TimestampTz now = GetCurrentTimestamp();
  at_own_seat([&](Seat& seat) {
    seat.view = InvalidOid;
    seat.turn_began = now;
  });
}

// Of two workers with time to spare, the one in the lower seat stays.
bool should_leave() {
  const TimestampTz now = GetCurrentTimestamp();
  return locked([&](Roster& roster) {
    const auto has_time = [&](const Seat& other) {
      return other.database == MyDatabaseId && other.pid != 0 && !other.is_slow(now);
    };
    return roster.databases_waiting ||
           std::any_of(roster.seat.begin(), roster.seat.begin() + own_ticket.seat, has_time);
  });
}

void leave(const Report& report) {
  at_own_seat([&](Seat& seat) { seat.report = report; });
}

Vector<pid_t> stop_workers(Oid database) {
  Vector<pid_t> pids;
  for (int seat = 0; seat < seats; seat++) {
    if (const pid_t pid = stop(seat, database)) pids.push_back(pid);
  }
  return pids;
}

void restart_workers(Oid database) {
  for (int seat = 0; seat < seats; seat++) stop(seat, database);
  locked([](Roster& roster) { return ++roster.settings_changes; });
}

}  // namespace livemv::roster
