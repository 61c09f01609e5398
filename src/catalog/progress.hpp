// What each process is refreshing, for livemv.progress. Nothing is shown where the library is not
// preloaded.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/memory.hpp"

namespace livemv {

enum class Command { refresh, enable, catch_up };
enum class Phase { preparing, folding, computing, comparing, applying, indexing };

// Reports `work` while it runs. If work on the same view is being reported already, that report
// continues.
void with_progress(Oid view, Command command, FunctionRef<void()> work);

// Starts the count of rows afresh. Does nothing outside with_progress.
void enter_phase(Phase phase);

// Counts a row for this process or, in a parallel worker, for its leader. Cheap.
void count_row();

struct Progress {
  int pid;
  Oid role;  // of the session
  Oid view;
  const char* command;
  const char* phase;
  uint64 rows;
  TimestampTz started;
};

// Lists the work that is under way in this database.
Vector<Progress> all_progress();

// Asks for the shared memory, while the library is being preloaded.
void install_progress();

}  // namespace livemv
