// What the launcher, the workers and the commands that stop them share. Losing any of it costs
// time, never an answer.
#pragma once

#include "catalog/settings.hpp"
#include "pg/memory.hpp"

namespace livemv::roster {

constexpr int seats = settings::most_workers;
constexpr TimestampTz never = DT_NOEND;

// One worker's right to one seat. It lapses when the launcher frees the seat, or starts again.
struct Ticket {
  int seat;
  uint64 number;
};

// What a worker leaves for the launcher.
struct Report {
  bool turned_off = false;
  // The wakeup count that the worker read before its last round.
  uint32 wakeups = 0;
  TimestampTz next_due = never;
};

void install();

// The launcher calls the next six functions.
Ticket assign(int seat, Oid database);
std::optional<Report> release(int seat);  // none if the worker died
void dismiss_all();
// When the round began, if it has gone on so long that other views should not wait for it.
std::optional<TimestampTz> slow_round(int seat);
void set_databases_waiting(bool waiting);
uint64 settings_changes();

// A worker calls the next seven functions. sit() returns its database, or none if it was stopped
// before it started.
std::optional<Oid> sit(Ticket ticket);
void begin_round();
void end_round();
// Claims a view for this worker. Returns false if another worker of this database has claimed one
// of `needed`.
bool claim(Oid view, const Set<Oid>& needed);
void unclaim();
// Whether another database needs the seat, or this one has a worker with time to spare.
bool should_leave();
void leave(const Report& report);

// Ends the database's workers for a command, and returns the processes that were signalled.
Vector<pid_t> stop_workers(Oid database);
// Ends the database's workers after a commit that changed its settings. It neither allocates nor
// fails.
void restart_workers(Oid database);

}  // namespace livemv::roster
