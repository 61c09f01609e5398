#include "pg/scoped.hpp"

#include "pg/code_guard.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

void point_into(void* text) {
  const int position = geterrposition();
  if (position <= 0) return;
  errposition(0);
  internalerrposition(position);
  internalerrquery(static_cast<const char*>(text));
}

}  // namespace

int security_context() {
  Oid user = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&user, &security);
  return security;
}

void with_identity(Oid role, int security, FunctionRef<void()> work) {
  Oid outer_role = InvalidOid;
  int outer_security = 0;
  GetUserIdAndSecContext(&outer_role, &outer_security);
  with_borrowed_rights([&] {
    SetUserIdAndSecContext(role, security);
    work();
  });
  SetUserIdAndSecContext(outer_role, outer_security);
}

void as_role(Oid role, FunctionRef<void()> work) {
  with_identity(role, security_context() | SECURITY_RESTRICTED_OPERATION, work);
}

void with_settings(std::initializer_list<SettingValue> settings, FunctionRef<void()> work) {
  const int level = NewGUCNestLevel();
  for (const auto& [name, value] : settings) change_setting(name, value);
  work();
  AtEOXact_GUC(false, level);
}

void change_setting(const char* name, const char* value) {
  set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void with_snapshot(FunctionRef<void()> work) {
  const bool push = !ActiveSnapshotSet();
  if (push) PushActiveSnapshot(GetTransactionSnapshot());
  work();
  if (push) PopActiveSnapshot();
}

void without_command_collection(FunctionRef<void()> work) {
  EventTriggerInhibitCommandCollection();
  with_cleanup(work, [&] { EventTriggerUndoInhibitCommandCollection(); });
}

void with_positions_in(const char* text, FunctionRef<void()> work) {
  ErrorContextCallback callback{error_context_stack, point_into, const_cast<char*>(text)};
  error_context_stack = &callback;
  work();
  error_context_stack = callback.previous;
}

// fetch_search_path() would create the temporary schema if search_path names that first.
List* search_path_schemas() {
#if PG_VERSION_NUM >= 170000
  return GetSearchPathMatcher(CurrentMemoryContext)->schemas;
#else
  return GetOverrideSearchPath(CurrentMemoryContext)->schemas;
#endif
}

const char* safe_search_path() {
  StringInfo path = makeStringInfo();
  for (const Oid schema : each<Oid>(search_path_schemas())) {
    if (isAnyTempNamespace(schema)) continue;
    appendStringInfo(path, "%s, ", quote_identifier(get_namespace_name(schema)));
  }
  appendStringInfoString(path, "pg_temp");
  return path->data;
}

}  // namespace livemv
