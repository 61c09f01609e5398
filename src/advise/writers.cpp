#include "advise/writers.hpp"

#include "catalog/statistics.hpp"
#include "maintain/maintain.hpp"
#include "pg/catalogs.hpp"

namespace livemv::advise {
namespace {

int64 total_of(const Source& source, std::initializer_list<PGFunction> counters) {
  int64 total = 0;
  for (const Oid table : source.tables) {
    for (const PGFunction counter : counters)
      total += DatumGetInt64(DirectFunctionCall1(counter, ObjectIdGetDatum(table)));
  }
  return total;
}

int64 changes_to(const Source& source) {
  return total_of(source, {pg_stat_get_tuples_updated, pg_stat_get_tuples_deleted});
}

int64 writes_to(const Source& source) {
  return total_of(source, {pg_stat_get_tuples_inserted}) + changes_to(source);
}

// A stage that is recomputed by key pays for its hot key on that key's every write. The worst case
// of any other is an extreme that leaves, or a write to one row of a joined table.
double usual_rows(const Strategy& strategy) {
  return strategy.name == std::string_view("keyed") ? strategy.rows.worst : strategy.rows.typical;
}

const char* who_folds(const WriteCost& cost, double worst) {
  if (cost.rows_per_write > many_rows_per_write) {
    return psprintf(
        "a write reads about %.0f rows, so the worker will fold it, and reads pay until then",
        cost.rows_per_write);
  }
  if (worst <= many_rows_per_write) return "a write reads few rows";
  return psprintf("most writes read few rows; the worker will fold those that read up to %.0f",
                  worst);
}

}  // namespace

WriteCost write_cost_of(const Trial& trial) {
  const Definition& definition = analyze_sketch(trial.sketch);
  WriteCost cost{.writes = writes_to(definition)};
  const auto* costliest = strategy_names.begin();
  double weights = 0;
  double worst = 0;
  for (const Strategy& strategy : estimate_strategies(definition)) {
    const auto source = std::ranges::find(definition.inputs(), strategy.source, &Source::relid);
    const auto weight = static_cast<double>(writes_to(*source) + 1);
    weights += weight;
    cost.rows_per_write += weight * strategy.rows.typical;
    worst = std::max(worst, strategy.rows.worst);
    costliest = std::max(costliest, std::ranges::find(strategy_names, strategy.name));
    cost.missing_indexes.insert(cost.missing_indexes.end(), strategy.missing_indexes.begin(),
                                strategy.missing_indexes.end());
  }
  cost.rows_per_write /= std::max(weights, 1.0);
  cost.strategy = std::min(costliest, &strategy_names.back())->data();
  cost.reason = who_folds(cost, worst);
  return cost;
}

// A joined table counts by its share of the writes. Its inserts do not, since most were its load,
// and a new row joins nothing yet.
double usual_rows_per_write(const Sketch& sketch) {
  double rows = 0;
  Scratch().run([&] {
    const Definition& definition = analyze_sketch(sketch);
    const auto writes = static_cast<double>(writes_to(definition) + 1);
    for (const Strategy& strategy : estimate_strategies(definition)) {
      const auto source = std::ranges::find(definition.inputs(), strategy.source, &Source::relid);
      const bool is_grouped = source->is_pool() || source->relid == sketch.largest_table();
      rows += is_grouped
                  ? usual_rows(strategy)
                  : strategy.rows.typical * static_cast<double>(changes_to(*source)) / writes;
    }
  });
  return rows;
}

int64 writes_to(const Definition& definition) {
  int64 writes = 0;
  for (const Source& source : definition.sources) writes += writes_to(source);
  return writes;
}

Vector<const LiveView*> unused_views() {
  Vector<const LiveView*> unused;
  for (const Oid relid : all_live_views()) {
    const LiveView* view = find_live_view(relid);
    // A maintained table may be there for its constraints, triggers or publications.
    if (view == nullptr || get_rel_relkind(relid) != RELKIND_MATVIEW) continue;
    const bool is_read = counted(relid, Counter::rewrites) != uint64{0} ||
                         counted(relid, Counter::reads) != uint64{0} ||
                         OidIsValid(first_live_view_reading(relid));
    // The first fold filled it. Writers of the other kinds of view pay before any second one.
    const bool costs_writes =
        writes_to(*view->definition) > 0 &&
        (!view->can.writers_fold || counted(relid, Counter::folds) > uint64{1});
    if (!is_read && costs_writes) unused.push_back(view);
  }
  return unused;
}

}  // namespace livemv::advise
