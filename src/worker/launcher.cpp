// The launcher is connected to no database. It starts a worker for one when:
//
// - it first sees the database: at a start or a promotion, or as a new copy of a template;
// - a writer there has woken it;
// - the time that its last worker reported has come;
// - its workers are all held up in a slow round, so that other views need not wait.
#include "catalog/settings.hpp"
#include "catalog/wake.hpp"
#include "worker/backoff.hpp"
#include "worker/roster.hpp"
#include "worker/worker.hpp"

namespace livemv {
namespace {

constexpr long tick_milliseconds = 200;
constexpr long pause_microseconds = 10000;
constexpr int64 listing_interval = USECS_PER_SEC;

struct Database {
  TimestampTz due = 0;
  // The wakeup count that a worker has covered, or is about to.
  uint32 wakeups = 0;
  // Its worker found itself turned off, so none is started until some setting changes.
  bool turned_off = false;
  // How many of its workers have died in a row.
  int deaths = 0;
  // When its latest worker was started.
  TimestampTz started = 0;
};

struct Worker {
  BackgroundWorkerHandle* handle = nullptr;  // null if the seat is free
  Oid database = InvalidOid;
  // The version of the settings under which the worker started.
  uint64 settings = 0;
  // When the last slow round that the launcher noticed began.
  TimestampTz slow_round = 0;
};

BackgroundWorker describe_process(const char* type, const char* function) {
  BackgroundWorker process{};
  process.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  process.bgw_start_time = BgWorkerStart_RecoveryFinished;
  strlcpy(process.bgw_library_name, "livemv", sizeof(process.bgw_library_name));
  strlcpy(process.bgw_function_name, function, sizeof(process.bgw_function_name));
  strlcpy(process.bgw_type, type, sizeof(process.bgw_type));
  strlcpy(process.bgw_name, type, sizeof(process.bgw_name));
  return process;
}

class Launcher {
 public:
  void tick() {
    now_ = GetCurrentTimestamp();
    follow_settings();
    if (now_ - listed_ >= listing_interval || now_ < listed_) list_databases();
    for (int seat = 0; seat < roster::seats; seat++) check_on(seat);
    roster::set_databases_waiting(!settings::paused() && !start_workers());
  }

 private:
  void follow_settings() {
    if (ConfigReloadPending) {
      ConfigReloadPending = false;
      ProcessConfigFile(PGC_SIGHUP);
      reloads_++;
    }
    const uint64 version = reloads_ + roster::settings_changes();
    if (std::exchange(settings_, version) == version) return;
    for (auto& [oid, database] : databases_) {
      if (std::exchange(database.turned_off, false)) database.due = now_;
    }
  }

  void list_databases() {
    MemoryContext caller = CurrentMemoryContext;
    Map<Oid, Database> listed;
    StartTransactionCommand();
    Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(catalog, 0, nullptr);
    while (HeapTuple tuple = heap_getnext(scan, ForwardScanDirection)) {
      auto* form = reinterpret_cast<Form_pg_database>(GETSTRUCT(tuple));
      if (!form->datallowconn || database_is_invalid_form(form)) continue;
      const auto known = databases_.find(form->oid);
      listed[form->oid] = known != databases_.end() ? known->second : Database{};
    }
    table_endscan(scan);
    table_close(catalog, AccessShareLock);
    CommitTransactionCommand();
    MemoryContextSwitchTo(caller);
    databases_.swap(listed);
    listed_ = now_;
  }

  void check_on(int seat) {
    Worker& worker = workers_[seat];
    if (worker.handle == nullptr) return;
    Database dropped;
    const auto known = databases_.find(worker.database);
    Database& database = known != databases_.end() ? known->second : dropped;

    pid_t pid = 0;
    if (GetBackgroundWorkerPid(worker.handle, &pid) == BGWH_STOPPED) {
      take_report(worker, database, roster::release(seat));
      pfree(worker.handle);
      worker = {};
    } else if (const auto began = roster::slow_round(seat); began && *began != worker.slow_round) {
      worker.slow_round = *began;
      database.due = now_;
    }
  }

  void take_report(const Worker& worker, Database& database,
                   std::optional<roster::Report> report) const {
    database.deaths = report ? 0 : database.deaths + 1;
    if (!report) {
      database.due = now_ + backoff::delay_after(database.deaths);
    } else if (!report->turned_off) {
      database.due = std::min(database.due, report->next_due);
      database.wakeups = report->wakeups;
    } else if (worker.settings == settings_) {
      database.turned_off = true;
    } else {
      database.due = now_;
    }
  }

  // Requests sort in the order in which they are served. A helper, which is a further worker for a
  // database, comes after every database that has none. Otherwise the longest wait goes first.
  struct Request {
    bool helper;
    TimestampTz last_started;
    Oid database;

    auto operator<=>(const Request&) const = default;  // NOLINT(modernize-use-nullptr)
  };

  std::optional<Request> request_of(Oid oid, const Database& database) const {
    const bool woken = database.deaths <= 1 && wakeups(oid) != database.wakeups;
    if (database.turned_off || (!woken && now_ < database.due)) return std::nullopt;
    bool helper = false;
    for (int seat = 0; seat < roster::seats; seat++) {
      if (workers_[seat].database != oid) continue;
      if (!roster::slow_round(seat)) return std::nullopt;
      helper = true;
    }
    return Request{helper, database.started, oid};
  }

  // False if a database is left with work and no worker.
  bool start_workers() {
    Set<Request> requests;
    for (const auto& [oid, database] : databases_) {
      if (const auto request = request_of(oid, database)) requests.insert(*request);
    }
    for (const Request& request : requests) {
      if (!start_worker(request.database)) return request.helper;
    }
    if (!requests.empty()) complained_ = false;
    return true;
  }

  bool start_worker(Oid oid) {
    const auto is_free = [](const Worker& worker) { return worker.handle == nullptr; };
    if (roster::seats - std::ranges::count_if(workers_, is_free) >= settings::max_workers())
      return false;
    const auto seat = static_cast<int>(std::ranges::find_if(workers_, is_free) - workers_.begin());

    BackgroundWorker process = describe_process("livemv worker", "livemv_worker_main");
    process.bgw_restart_time = BGW_NEVER_RESTART;
    process.bgw_notify_pid = MyProcPid;
    const roster::Ticket ticket = roster::assign(seat, oid);
    memcpy(process.bgw_extra, &ticket, sizeof(ticket));

    const uint32 covered = wakeups(oid);
    BackgroundWorkerHandle* handle = nullptr;
    if (!RegisterDynamicBackgroundWorker(&process, &handle)) {
      roster::release(seat);
      complain();
      return false;
    }
    workers_[seat] = {handle, oid, settings_};
    Database& database = databases_[oid];
    database.due = roster::never;
    database.wakeups = covered;
    database.started = now_;
    return true;
  }

  void complain() {
    if (std::exchange(complained_, true)) return;
    ereport(
        LOG, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
        errmsg("livemv is out of background worker slots"),
        errdetail("Live views that lag stay behind until a slot is free. Reads are still right."),
        errhint("You might need to increase \"max_worker_processes\"."));
  }

  Map<Oid, Database> databases_;
  std::array<Worker, roster::seats> workers_;
  TimestampTz now_ = 0;
  TimestampTz listed_ = 0;
  uint64 reloads_ = 0;
  uint64 settings_ = 0;
  bool complained_ = false;
};

void register_launcher() {
  BackgroundWorker process = describe_process("livemv launcher", "livemv_launcher_main");
  process.bgw_restart_time = 5;
  RegisterBackgroundWorker(&process);
}

}  // namespace

void install_worker() {
  roster::install();
  backoff::install();
  if (!IsBinaryUpgrade) register_launcher();
}

extern "C" PGDLLEXPORT void livemv_launcher_main(Datum /*argument*/) {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  pqsignal(SIGINT, SIG_IGN);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
  MemoryContextSwitchTo(create_context(TopMemoryContext, "livemv launcher"));
  // Workers of an earlier launcher may still be running.
  roster::dismiss_all();

  listen_for_wakeups();
  Launcher launcher;
  while (!ShutdownRequestPending) {
    be_ready_for_wakeup();
    launcher.tick();
    // Writers that no worker serves must not keep it busy.
    pg_usleep(pause_microseconds);
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, tick_milliseconds,
              PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
  // Exit code 1 makes the postmaster start another launcher, unless it is shutting down.
  proc_exit(1);
}

}  // namespace livemv
