#include "catalog/live_view.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

bool is_maintaining = false;

bool differs(const PinnedSetting& setting) {
  const char* current = GetConfigOption(setting.name, true, false);
  return current != nullptr && strcmp(current, setting.value) != 0;
}

void set(const PinnedSetting& setting) {
  if (!differs(setting)) return;
  set_config_option(setting.name, setting.value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
                    0, false);
}

void under_settings(const LiveView& view, FunctionRef<void()> work) {
  // A user's code may change settings itself, so it always gets a level of its own.
  if (view.search_path == nullptr && std::ranges::none_of(view.pinned, differs)) {
    work();
    return;
  }
  const int level = NewGUCNestLevel();
  for (const PinnedSetting& setting : view.pinned) set(setting);
  if (view.search_path != nullptr) set({"search_path", view.search_path});
  work();
  AtEOXact_GUC(false, level);
}

}  // namespace

void as_owner(const LiveView& view, FunctionRef<void()> work) {
  const bool was_maintaining = std::exchange(is_maintaining, true);
  PG_TRY();
  {
    as_role(view.owner, [&] { under_settings(view, work); });
  }
  PG_FINALLY();
  { is_maintaining = was_maintaining; }
  PG_END_TRY();
}

bool maintaining() { return is_maintaining; }

}  // namespace livemv
