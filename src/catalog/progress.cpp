// The server's own progress reports are for a fixed list of commands, so these have their own
// slots, one for each process.
#include "catalog/progress.hpp"

#include "pg/errors.hpp"
#include "pg/shared_struct.hpp"

namespace livemv {
namespace {

constexpr std::array command_names{"refresh", "enable", "catch-up"};
constexpr std::array phase_names{"preparing", "folding",  "computing",
                                 "comparing", "applying", "indexing"};
constexpr int rows_per_report = 128;

struct Report {
  int pid;  // 0 if there is no work
  Oid database;
  Oid role;
  Oid view;
  Command command;
  Phase phase;
  uint64 rows;
  TimestampTz started;
};

struct Slot {
  Slot() { SpinLockInit(&lock); }

  slock_t lock;
  Report report{};
};

int unreported_rows = 0;
bool is_working = false;

void with_report(const PGPROC* process, FunctionRef<void(Report&)> access) {
  const std::span<Slot> slots = SharedStruct<Slot>::all();
  const auto number = static_cast<size_t>(process - ProcGlobal->allProcs);
  if (number >= slots.size()) return;
  SpinLockAcquire(&slots[number].lock);
  access(slots[number].report);
  SpinLockRelease(&slots[number].lock);
}

Report report_of(const PGPROC* process) {
  Report result{};
  with_report(process, [&](const Report& report) { result = report; });
  return result;
}

void publish(const Report& current) {
  is_working = current.pid != 0;
  unreported_rows = 0;
  with_report(MyProc, [&](Report& report) { report = current; });
}

// A FATAL error does not unwind with_progress.
void clear_at_exit() {
  static bool registered = false;
  if (!std::exchange(registered, true)) before_shmem_exit([](int, Datum) { publish({}); }, 0);
}

}  // namespace

void with_progress(Oid view, Command command, FunctionRef<void()> work) {
  const Report outer = is_working ? report_of(MyProc) : Report{};
  if (outer.view == view) {
    work();
    return;
  }
  clear_at_exit();
  publish({MyProcPid, MyDatabaseId, GetSessionUserId(), view, command, Phase::preparing, 0,
           GetCurrentTimestamp()});
  with_cleanup(work, [&] { publish(outer); });
}

void enter_phase(Phase phase) {
  if (!is_working) return;
  unreported_rows = 0;
  with_report(MyProc, [&](Report& report) {
    report.phase = phase;
    report.rows = 0;
  });
}

void count_row() {
  if (++unreported_rows < rows_per_report) return;
  unreported_rows = 0;
  with_report(IsParallelWorker() ? MyProc->lockGroupLeader : MyProc,
              [](Report& report) { report.rows += rows_per_report; });
}

Vector<Progress> all_progress() {
  Vector<Progress> found;
  for (const PGPROC& process : std::span(ProcGlobal->allProcs, SharedStruct<Slot>::all().size())) {
    const Report report = report_of(&process);
    if (report.pid == 0 || report.database != MyDatabaseId) continue;
    found.push_back({report.pid, report.role, report.view,
                     command_names[static_cast<size_t>(report.command)],
                     phase_names[static_cast<size_t>(report.phase)], report.rows, report.started});
  }
  return found;
}

void install_progress() { SharedStruct<Slot>::request("livemv progress", &MaxBackends); }

}  // namespace livemv
