// Runs some work with one thing changed, and changes it back. After an ERROR the abort of the
// transaction or subtransaction does that, so none of these relies on a destructor.
#pragma once

#include "pg/errors.hpp"

namespace livemv {

// Changes a global variable for the length of `work`. No abort would restore it, so this does so
// after an ERROR too.
template <class T>
void with_value(T& variable, T value, FunctionRef<void()> work) {
  const T outer = std::exchange(variable, value);
  with_cleanup(work, [&] { variable = outer; });
}

// The current SECURITY_* bits.
int security_context();

// Our own flags, in bits of the security context that the server does not use. A flag must reach
// parallel workers, which a variable does not. A setting would, but any function may reset one, and
// changing one costs more than a small fold can spare. The abort after an ERROR restores these.
enum ContextFlag {
  in_definition = 0x2000,      // a definition is being evaluated
  in_maintenance = 0x4000,     // as_owner is running
  in_read_of_shards = 0x8000,  // a sharded view is being read by name
  in_drift_watch = 0x100000,   // refusing_drift is running
};
static_assert((SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION |
               SECURITY_NOFORCE_RLS) < in_definition);
inline bool has_context_flag(ContextFlag flag) { return (security_context() & flag) != 0; }

// Runs `work` as `role`, with exactly these SECURITY_* bits.
void with_identity(Oid role, int security, FunctionRef<void()> work);

// Runs `work` as `role`, in a restricted operation.
void as_role(Oid role, FunctionRef<void()> work);

struct SettingValue {
  const char* name;
  const char* value;
};

// Runs `work` in a new level of settings. Whatever `work` itself sets is undone too.
void with_settings(std::initializer_list<SettingValue> settings, FunctionRef<void()> work);

// Changes a setting until the enclosing with_settings ends.
void change_setting(const char* name, const char* value);

// Runs `work` with an active snapshot, which there may not be while a transaction commits.
void with_snapshot(FunctionRef<void()> work);

// Commits inside a procedure, which has connected to SPI for that.
inline void commit_and_go_on() {
  SPI_commit();
  EnsurePortalSnapshotExists();
}

// Hides DDL from the list of commands that event triggers get.
void without_command_collection(FunctionRef<void()> work);

// Makes the position of an error in `work` point into `text`, and not into the statement that
// passed it.
void with_positions_in(const char* text, FunctionRef<void()> work);

// The schemas that search_path names, and that exist.
List* search_path_schemas();

// The schemas that names resolve in now, with the temporary one moved to where it hides nothing.
const char* safe_search_path();

}  // namespace livemv
