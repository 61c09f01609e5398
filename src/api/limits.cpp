#include "api/limits.hpp"

#include "catalog/dependents.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

// Analyzes none of them, or enabling many would take quadratic time.
bool has_too_many_readers(Oid source) {
  const Set<Oid> readers = materialized_views_over(source);
  const auto is_live = [](Oid view) { return find_options_index(view).has_value(); };
  return readers.size() > max_views_per_source &&
         std::cmp_greater(std::ranges::count_if(readers, is_live), max_views_per_source);
}

// The view may also join a chain below it to one above.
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
    return Refusal{psprintf("%zu live views read %s already.", max_views_per_source,
                            qualified_name(source.relid)),
                   "One view that groups by a column can replace many that filter on it."};
  }
  if (!is_in_long_chain(view)) return std::nullopt;
  return Refusal{psprintf("More than %d live views would each read the next.", max_chain_length),
                 "Make some of them plain views."};
}

}  // namespace livemv
