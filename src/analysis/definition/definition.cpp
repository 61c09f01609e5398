// Analyzes a definition in four steps, from the catalog caches alone:
//
// 1. Expand its plain views and the functions that read tables, checking rights and policies, and
// flatten it.
// 2. Find its sources, the columns read of each, and the tables that store their rows.
// 3. Find what else the result depends on. The fingerprint hashes that, the query and the tables.
// 4. If it reads a union, make the second form of it, in which the members are one source.
#include "analysis/definition/definition.hpp"

#include "analysis/definition/effects.hpp"
#include "analysis/definition/expand_views.hpp"
#include "analysis/definition/fingerprint.hpp"
#include "analysis/definition/inheritance.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "analysis/definition/pool.hpp"
#include "analysis/definition/tree_hash.hpp"
#include "analysis/form/expression.hpp"
#include "analysis/form/flatten.hpp"
#include "analysis/proof/keys.hpp"
#include "analysis/time/clock_tests.hpp"
#include "pg/catalogs.hpp"
#include "pg/locks.hpp"

namespace livemv {
namespace {

template <class T>
void sort_unique(Vector<T>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

Source& source_for(Vector<Source>& sources, const RangeTblEntry* entry) {
  for (Source& source : sources) {
    if (source.relid == entry->relid && source.inherit == entry->inh) return source;
  }
  return sources.emplace_back(Source{entry->relid, entry->inh, entry->relkind, {}, false, {}});
}

void find_sources_in(const Query* query, Definition& definition, bool pooled) {
  Vector<Source>& sources = pooled ? definition.pooled->sources : definition.sources;
  const auto is_source = [&](const RangeTblEntry* entry) {
    return entry->rtekind == RTE_RELATION && (pooled || entry->relkind != RELKIND_VIEW);
  };
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    if (is_source(entry)) source_for(sources, entry);
    if (entry->joinaliasvars != NIL) {
      definition.refuse("It reads the whole row of a join on the nullable side of an outer join.",
                        "Name the columns instead.");
    }
  }
  for_each_var(query, [&](Var* var) {
    const RangeTblEntry* entry = rte_at(query, var->varno);
    if (!is_source(entry)) return;
    Source& source = source_for(sources, entry);
    if (var->varattno <= 0 || virtual_column_expression(entry->relid, var->varattno) != nullptr) {
      source.opaque = true;
    } else {
      source.columns.push_back(var->varattno);
    }
  });
}

void check_table(const FormData_pg_class* table, Definition& definition) {
  const char* name = NameStr(table->relname);
  if (is_built_in(table->oid) || table->relkind == RELKIND_TOASTVALUE) {
    definition.refuse(psprintf("It reads \"%s\", a system table, which has no triggers.", name),
                      "Keep it a plain materialized view.");
  } else if (table->relkind == RELKIND_SEQUENCE) {
    definition.refuse(psprintf("It reads \"%s\", a sequence, which has no triggers.", name),
                      "Keep it a plain materialized view.");
  } else if (table->relpersistence == RELPERSISTENCE_TEMP) {
    definition.refuse(
        psprintf("It reads \"%s\", a temporary table, which one connection alone sees.", name),
        "Read its parent with ONLY, or drop the temporary table.");
  }
}

void find_tables(Source& source, Definition& definition, TreeHash& hash) {
  const Family family = family_of(source.relid, source.inherit);
  for (const Oid relid : family.tables) {
    HeapTuple row = cached_row(RELOID, relid);
    if (row == nullptr) continue;
    const auto* table = form_of<FormData_pg_class>(row);
    check_table(table, definition);
    source.tables.push_back(relid);
    definition.relations.push_back(relid);
    if (relid != source.relid)
      definition.fingerprint +=
          term_of_table(static_cast<int>(&source - definition.sources.data()), relid);
    if (relid == source.relid || table->relpersistence != RELPERSISTENCE_PERMANENT) {
      hash.add(relid);
      hash.add(table->relpersistence);
    }
    if (hides_writes(*table) || (relid == source.relid && may_be_chunk(*table))) {
      definition.unseen.insert(relid);
      definition.has_foreign_table = true;
      if (table->relkind != RELKIND_FOREIGN_TABLE) hash.add_text("unseen");
    }
  }
  source.detaching = family.detaching;
  for (const Oid relid : family.detaching) {
    definition.relations.push_back(relid);
    hash.add_text("detaching");
    hash.add(relid);
  }
}

// A whole row shows the virtual columns too, whose expressions flattening did not spell out.
List* hidden_expressions(const Definition& definition) {
  List* expressions = NIL;
  for (const Source& source : definition.sources) {
    if (!source.opaque) continue;
    for (const auto* column : columns_of_relation(source.relid)) {
      Node* expr = virtual_column_expression(source.relid, column->attnum);
      if (expr != nullptr) expressions = lappend(expressions, expr);
    }
  }
  return expressions;
}

// For a column that is NOT NULL, maintenance passes over the NULL cases of NOT IN and of a window's
// partition, and takes IS NULL to mean that an outer join found no row. A pending change or an old
// snapshot may hold NULLs from before it was.
void hash_not_null(const Definition& definition, TreeHash& hash) {
  const auto has = [&](FunctionRef<bool(Node*)> test) {
    return any_node(definition.query, [&](Node* node, int) { return test(node); });
  };
  const auto needs_it = [&](Node* node) {
    const SubLink* link = as<SubLink>(node);
    return IsA(node, WindowFunc) || (link != nullptr && (link->subLinkType == ANY_SUBLINK ||
                                                         link->subLinkType == ALL_SUBLINK));
  };
  const auto is_outer_join = [](Node* node) {
    return IsA(node, JoinExpr) && cast<JoinExpr>(node)->jointype != JOIN_INNER;
  };
  if (!has(needs_it) &&
      !(has(is_outer_join) && has([](Node* node) { return IsA(node, NullTest); })))
    return;
  for (const Source& source : definition.sources) {
    for (const AttrNumber attno : source.columns) {
      hash.add(is_not_null(source.relid, source.inherit, attno) ? 1 : 0);
    }
  }
}

// The effects with some constant time for the clock, if the definition can follow the clock.
std::optional<Effects> effects_apart_from_clock(const Definition& definition, NameScope scope) {
  if (definition.has_foreign_table || clock_tests(definition.query).value_or(NIL) == NIL)
    return std::nullopt;
  const Node* some_time = as_node(makeNullConst(TIMESTAMPTZOID, -1, InvalidOid));
  Effects effects = find_effects(with_clock(definition.query, some_time), scope);
  return effects.unstable == nullptr ? std::optional(std::move(effects)) : std::nullopt;
}

// A use of the clock in a condition is harmless, so this names one that is not.
void blame_clock(const Query* query, NameScope scope, Effects& effects) {
  const Node* use = effects.is_volatile ? nullptr : untested_clock(query);
  if (use == nullptr) return;
  const Effects of_use = find_effects(use, scope);
  effects.unstable = of_use.unstable;
  effects.remedy = of_use.remedy;
  for (const FuncExpr* call : nodes_in<FuncExpr>(query)) {
    if (!call->funcretset || !any_node(call, [&](Node* node, int) { return node == use; }))
      continue;
    effects.unstable = psprintf("%s in %s()", of_use.unstable, get_func_name(call->funcid));
    effects.remedy = "Give the series a fixed end, and compare its values with the clock in WHERE.";
  }
}

void pool_sources(Oid view, Definition& definition) {
  PooledQuery pooled = pool_unions(view, definition.stated);
  definition.pooled = Pooled{pooled.query, {}};
  for (const Query* query : nodes_in<Query>(pooled.query)) find_sources_in(query, definition, true);

  Map<std::pair<Oid, bool>, const Vector<Oid>*> tables;
  for (const Source& source : definition.sources) {
    tables[{source.relid, source.inherit}] = &source.tables;
  }
  // A table that is missing here was added by DDL during this analysis, which will be done again.
  const auto tables_of = [&](Oid relid, bool inherit) {
    const auto found = tables.find({relid, inherit});
    return found != tables.end() ? *found->second : family_of(relid, inherit).tables;
  };
  for (Source& source : definition.pooled->sources) {
    sort_unique(source.columns);
    if (!source.is_pool()) {
      source.tables = tables_of(source.relid, source.inherit);
      continue;
    }
    source.members = std::move(pooled.members[source.relid]);
    for (Member& member : source.members) {
      if (member.is_pooled) member.tables = tables_of(member.relid, rte_at(member.rows, 1)->inh);
    }
  }
}

}  // namespace

uint64 term_of_table(int source, Oid table) {
  TreeHash hash;
  hash.add(source);
  hash.add(table);
  return hash.value();
}

Definition* analyze_definition(Oid view, Query* stated, NameScope scope, Calls calls) {
  [[maybe_unused]] const Set<Oid> held = locked_relations();
  auto* definition = new (palloc(sizeof(Definition))) Definition();
  definition->stated = stated;
  const Expansion expansion = expand_views(view, *definition, calls);
  definition->query = flatten(expansion.query);
  for (const Query* query : nodes_in<Query>(definition->query))
    find_sources_in(query, *definition, false);

  TreeHash hash;
  const List* hidden = hidden_expressions(*definition);
  hash.add_tree(definition->query);
  hash.add_tree(hidden);
  for (Source& source : definition->sources) {
    sort_unique(source.columns);
    find_tables(source, *definition, hash);
  }
  hash_not_null(*definition, hash);

  const std::optional<Effects> apart = effects_apart_from_clock(*definition, scope);
  Effects effects = apart ? *apart : find_effects(as_node(definition->query), scope);
  if (effects.unstable != nullptr) blame_clock(definition->query, scope, effects);
  definition->follows_clock = apart.has_value();
  if (!definition->refusal) definition->refusal = effects.refusal;
  definition->unstable = effects.unstable;
  definition->remedy = effects.remedy;
  definition->is_volatile = effects.is_volatile;
  definition->names_settings = effects.names_settings;
  definition->calls_user_code = effects.calls_user_code || !definition->inlined.empty();
  for (size_t bit = 0; bit < setting::names.size(); ++bit) {
    if ((effects.settings >> bit & 1) != 0) definition->settings.push_back(setting::names[bit]);
  }
  hash.add(hash_user_objects(effects, scope, *definition));
  definition->fingerprint += hash.value();
  definition->functions.insert(definition->functions.end(), definition->inlined.begin(),
                               definition->inlined.end());
  sort_unique(definition->relations);
  if (expansion.has_union && !definition->refusal && definition->unstable == nullptr &&
      !definition->has_foreign_table) {
    pool_sources(view, *definition);
  }
  // Analysis has locked none of the user's relations that it read.
  for ([[maybe_unused]] const Oid relid : locked_relations())
    Assert(held.contains(relid) || is_built_in(relid) ||
           !std::ranges::binary_search(definition->relations, relid));
  return definition;
}

}  // namespace livemv
