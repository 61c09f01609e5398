#include "catalog/settings.hpp"

namespace livemv::settings {
namespace {

constexpr int unset = -1;

constexpr config_enum_entry choice(const char* name, auto value, bool hidden = false) {
  return {name, static_cast<int>(value), hidden};
}

constexpr std::array rewrite_choices{
    choice("on", Rewrite::on),           choice("off", Rewrite::off),
    choice("force", Rewrite::force),     choice("true", Rewrite::on, true),
    choice("false", Rewrite::off, true), choice("yes", Rewrite::on, true),
    choice("no", Rewrite::off, true),    choice("1", Rewrite::on, true),
    choice("0", Rewrite::off, true),     choice(nullptr, 0)};

constexpr std::array on_stale_choices{choice("", unset, true), choice("compute", OnStale::compute),
                                      choice("serve", OnStale::serve),
                                      choice("error", OnStale::error), choice(nullptr, 0)};

int rewrite_value = static_cast<int>(Rewrite::on);
int on_stale_value = unset;
bool parallel_refresh_value = false;
bool paused_value = false;
bool shortcuts_value = true;
bool worker_value = true;
int max_workers_value = 3;
int allowance_value = 3;
bool was_preloaded = false;

// A cached plan holds the choices that were made under the old value.
void replan(int value, void* /*extra*/) {
  if (value != rewrite_value) ResetPlanCache();
}

}  // namespace

void define() {
  was_preloaded = process_shared_preload_libraries_in_progress;

  DefineCustomEnumVariable(
      "livemv.rewrite", "Answers queries from live views that they do not name.",
      "\"on\" does so where that is cheaper, and \"force\" wherever it is right.", &rewrite_value,
      static_cast<int>(Rewrite::on), rewrite_choices.data(), PGC_USERSET, GUC_EXPLAIN, nullptr,
      replan, nullptr);
  DefineCustomEnumVariable("livemv.on_stale", "Sets what a read by name of a stale live view gets.",
                           "Empty leaves it to each view's on_stale option.", &on_stale_value,
                           unset, on_stale_choices.data(), PGC_USERSET, GUC_EXPLAIN, nullptr,
                           nullptr, nullptr);
  DefineCustomBoolVariable("livemv.parallel_refresh",
                           "Refreshes plain materialized views the way live ones are refreshed.",
                           nullptr, &parallel_refresh_value, false, PGC_USERSET, 0, nullptr,
                           nullptr, nullptr);
  DefineCustomBoolVariable("livemv.paused", "Stops the maintenance of all live views.",
                           "Writers only mark views stale, and nothing is folded.", &paused_value,
                           false, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("livemv.worker", "Lets the background worker maintain live views.",
                           "Set it for the server, or with ALTER DATABASE for one database.",
                           &worker_value, true, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("livemv.debug_shortcuts", "Lets maintenance take its shortcuts.",
                           "No result depends on it. Tests run with it on and off.",
                           &shortcuts_value, true, PGC_SUSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE,
                           nullptr, nullptr, nullptr);
  DefineCustomIntVariable("livemv.allowance",
                          "Sets the time that a statement may spend on live views.",
                          "This is on top of as much time as its own work takes.", &allowance_value,
                          3, 1, INT_MAX, PGC_USERSET, GUC_UNIT_MS, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("livemv.max_workers", "Sets how many background workers run at once.",
                          "They and the launcher count against max_worker_processes.",
                          &max_workers_value, 3, 1, most_workers, PGC_SIGHUP, 0, nullptr, nullptr,
                          nullptr);
}

Rewrite rewrite() { return static_cast<Rewrite>(rewrite_value); }

std::optional<OnStale> on_stale() {
  if (on_stale_value == unset) return std::nullopt;
  return static_cast<OnStale>(on_stale_value);
}

bool parallel_refresh() { return parallel_refresh_value; }
bool paused() { return paused_value; }
bool shortcuts() { return shortcuts_value; }
bool worker() { return worker_value; }
int max_workers() { return max_workers_value; }
int64 allowance() { return int64{allowance_value} * 1000; }
bool preloaded() { return was_preloaded; }

}  // namespace livemv::settings
