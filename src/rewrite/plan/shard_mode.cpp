#include "rewrite/plan/shard_mode.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "catalog/live_view.hpp"
#include "catalog/settings.hpp"
#include "pg/query.hpp"
#include "pg/scoped.hpp"
#include "rewrite/gate/conditions.hpp"

namespace livemv {
namespace {

const char* alias_for(const char* mode) { return psprintf("livemv_rewrite_%s", mode); }

Vector<RangeTblEntry*> tables_read_in(const Query* query) {
  Vector<RangeTblEntry*> tables;
  for (const Query* level : nodes_in<Query>(query)) {
    for (RangeTblEntry* entry : each<RangeTblEntry>(level->rtable)) {
      if (entry->rtekind == RTE_RELATION && entry->rellockmode == AccessShareLock)
        tables.push_back(entry);
    }
  }
  return tables;
}

// Null if none. Citus adds a number to an alias that is repeated.
const char* mode_named_by(const Vector<RangeTblEntry*>& tables) {
  for (const char* mode : {"off", "force"}) {
    const char* alias = alias_for(mode);
    for (const RangeTblEntry* table : tables) {
      if (table->alias != nullptr && std::string_view(table->alias->aliasname).starts_with(alias))
        return mode;
    }
  }
  return nullptr;
}

void pass_mode_on(const Vector<RangeTblEntry*>& tables) {
  const bool is_off = why_not_matching() != nullptr;
  if (!is_off && settings::rewrite() == settings::Rewrite::on) return;
  const char* alias = alias_for(is_off ? "off" : "force");
  for (RangeTblEntry* table : tables) {
    if (!is_citus_table(table->relid) || !OidIsValid(first_live_view_reading(table->relid)))
      continue;
    table->alias = makeAlias(alias, table->alias != nullptr ? table->alias->colnames : NIL);
    table->eref = makeAlias(alias, table->eref->colnames);
  }
}

}  // namespace

void with_shard_mode(Query* query, FunctionRef<void()> plan) {
  if (!is_citus_preloaded()) return plan();
  const Vector<RangeTblEntry*> tables = tables_read_in(query);
  const auto pass_on_and_plan = [&] { pass_mode_on(tables), plan(); };
  const char* mode = mode_named_by(tables);
  mode != nullptr ? with_settings({{"livemv.rewrite", mode}}, pass_on_and_plan)
                  : pass_on_and_plan();
}

}  // namespace livemv
