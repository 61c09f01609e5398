#include "catalog/live_view.hpp"
#include "pg/code_guard.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

// The views for which as_owner is running, innermost first.
struct Computing {
  Oid view;
  const Computing* outer;
};
const Computing* computing = nullptr;

bool differs(const PinnedSetting& setting) {
  const char* current = GetConfigOption(setting.name, true, false);
  return current != nullptr && strcmp(current, setting.value) != 0;
}

void set(const PinnedSetting& setting) {
  if (differs(setting)) change_setting(setting.name, setting.value);
}

void under_settings(const LiveView& view, FunctionRef<void()> work) {
  // A user's code may change settings itself, so it always gets a level of its own.
  if (view.search_path == nullptr && std::ranges::none_of(view.pinned, differs)) {
    work();
    return;
  }
  with_settings({}, [&] {
    for (const PinnedSetting& setting : view.pinned) set(setting);
    if (view.search_path != nullptr) set({"search_path", view.search_path});
    work();
  });
}

}  // namespace

void as_owner(const LiveView& view, FunctionRef<void()> work) {
  Assert(is_code_guarded());
  constexpr int bits = SECURITY_RESTRICTED_OPERATION | in_maintenance | in_definition;
  const Computing self{view.relid, computing};
  with_value(computing, &self, [&] {
    with_identity(view.owner, (security_context() & ~in_read_of_shards) | bits,
                  [&] { under_settings(view, work); });
  });
}

void as_reader_of_shards(const LiveView& view, Oid role, FunctionRef<void()> work) {
  as_owner(view, [&] { with_identity(role, security_context() | in_read_of_shards, work); });
}

bool is_being_computed(Oid view) {
  const Computing* entry = computing;
  while (entry != nullptr && entry->view != view) entry = entry->outer;
  return entry != nullptr;
}

bool maintaining() { return has_context_flag(in_maintenance); }

}  // namespace livemv
