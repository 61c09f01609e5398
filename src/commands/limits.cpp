#include "commands/limits.hpp"

#include "catalog/dependents.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "locking/fold_locks.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

// This analyzes no reader, because enabling many views would then take quadratic time.
bool has_too_many_readers(Oid source) {
  const Set<Oid> readers = materialized_views_over(source);
  const auto is_live = [](Oid view) { return find_options_index(view).has_value(); };
  return std::ssize(readers) > most_views_per_source() &&
         std::ranges::count_if(readers, is_live) > most_views_per_source();
}

// The views downstream are checked too, since this one may join a chain below it to one above.
bool is_in_long_chain(const LiveView& view) {
  return std::ranges::any_of(downstream_of({view.holder}, [](Oid) { return true; }),
                             [](Oid holder) {
                               const LiveView* link = find_live_view(defined_by(holder));
                               return link != nullptr && link->depth >= max_chain_length;
                             });
}

}  // namespace

std::optional<Refusal> passed_limit(const LiveView& view) {
  for (const Source& source : view.definition->sources) {
    if (!has_too_many_readers(source.relid)) continue;
    return Refusal{psprintf("%d live views read %s already.", most_views_per_source(),
                            qualified_name(source.relid)),
                   "Raise max_locks_per_transaction, or replace views that filter on a column with "
                   "one that groups by it."};
  }
  if (!is_in_long_chain(view)) return std::nullopt;
  return Refusal{psprintf("More than %d live views would each read the next.", max_chain_length),
                 "Make some of them plain views."};
}

}  // namespace livemv
