#include "catalog/abilities.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "catalog/extension.hpp"
#include "catalog/live_view.hpp"
#include "catalog/settings.hpp"

namespace livemv {
namespace {

const char* why_never_substituted(const LiveView& view) {
  const Definition& definition = *view.definition;
  if (definition.refusal) return definition.refusal->cause;
  if (!view.populated) return "the view is not populated";
  if (definition.is_volatile) return definition.unstable;
  if (definition.unstable == nullptr || view.options.max_staleness) return nullptr;
  return psprintf("max_staleness is not set, and the result can change with no write: %s",
                  definition.unstable);
}

Maintenance mode_of(const LiveView& view, bool follows_writes) {
  if (view.options.maintenance != Maintenance::automatic) return view.options.maintenance;
  if (!follows_writes && view.options.refresh_every) return Maintenance::manual;
  // Without the worker, nobody else would fold what a writer leaves.
  return settings::preloaded() ? Maintenance::automatic : Maintenance::immediate;
}

bool is_sharded(const LiveView& view) {
  const Definition& definition = *view.definition;
  const Options& options = view.options;
  return std::ranges::any_of(definition.unseen, is_citus_table) && view.populated &&
         !view.is_table() && view.problem == nullptr && definition.unstable == nullptr &&
         options.maintenance != Maintenance::manual && !options.refresh_every &&
         !options.keep_changes &&
         get_rel_namespace(view.relid) != find_extension().value_or(Extension{}).store;
}

}  // namespace

bool has_source_elsewhere(const LiveView& view) {
  return std::ranges::any_of(view.definition->sources, [](const Source& source) {
    return OidIsValid(get_rel_tablespace(source.relid));
  });
}

Abilities abilities_of(const LiveView& view) {
  Abilities can;
  can.is_running = view.populated && OidIsValid(view.journal);
  can.follows_writes = view.definition->unstable == nullptr && !view.definition->has_foreign_table;
  const Maintenance mode = can.mode = mode_of(view, can.follows_writes);
  can.has_stages = view.problem == nullptr && mode != Maintenance::manual;
  can.takes_changes = can.has_stages && can.follows_writes;
  can.logs_changes = (view.problem == nullptr || view.awaits_partition) &&
                     mode != Maintenance::manual && can.follows_writes;
  // A table that a restore of the schema alone has left is brought back by its first writer.
  can.writers_fold =
      can.has_stages && mode != Maintenance::deferred && (view.populated || view.is_table());
  can.is_sharded = is_sharded(view);
  can.worker_folds = !can.is_sharded && (mode != Maintenance::manual || view.options.refresh_every);
  can.needs_only_log = can.takes_changes && can.is_running && can.worker_folds &&
                       mode != Maintenance::immediate && !view.is_table() &&
                       !view.definition->pooled && !view.options.keep_changes &&
                       !has_source_elsewhere(view);
  can.never_substituted = why_never_substituted(view);
  return can;
}

}  // namespace livemv
