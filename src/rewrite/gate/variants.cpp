// A variant is planned from a copy of the statement or of an alternative, in which each view that
// is not read as stored is replaced by a subquery: its overlay, its definition, or a scan of its
// computed rows. The variant is kept for later executions that take the same routes, unless it
// depends on this one's parameters, role or snapshot.
#include "rewrite/gate/variants.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "analysis/form/barrier.hpp"
#include "analysis/form/safety.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/seal.hpp"
#include "rewrite/gate/reader_conditions.hpp"
#include "rewrite/plan/alternatives.hpp"
#include "rewrite/plan/statement.hpp"

namespace livemv {
namespace {

// Outdated variants count towards this limit too. An open cursor may still run one, so they are
// freed only with the Routes.
constexpr int max_variants = 8;

struct Variant {
  const Alternative* alternative;
  bool backwards;
  // For each view that is not read as stored, this holds its OID and then its route.
  List* detours;
  PlannedStmt* plan;
  List* relations;
  Stamp stamp;
};

List* detours_of(const GateDecision& decision) {
  List* detours = NIL;
  for (const Read& read : decision.reads) {
    if (!read.is_detour()) continue;
    detours = lappend_oid(lappend_oid(detours, read.view), static_cast<Oid>(read.route));
  }
  return detours;
}

const char* computed_name(Oid view) { return psprintf("livemv definition %u", view); }

Query* computed_query(Oid view) {
  Relation relation = table_open(view, NoLock);
  const double stored = relation->rd_rel->reltuples;
  RangeTblEntry* entry =
      tuplestore_entry(computed_name(view), RelationGetDescr(relation), stored > 0 ? stored : 1000);
  entry->eref->aliasname = pstrdup(RelationGetRelationName(relation));
  table_close(relation, NoLock);
  return select_all(entry);
}

// System columns and samples describe stored rows, and these rows are stored nowhere.
bool describes_stored_rows(const Query* query, int rtindex) {
  return rte_at(query, rtindex)->tablesample != nullptr ||
         reads_column(query, rtindex, [](AttrNumber attno) { return attno < 0; });
}

void require_plain_columns(const Query* query, int rtindex) {
  const RangeTblEntry* entry = rte_at(query, rtindex);
  if (!describes_stored_rows(query, rtindex)) return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("live view \"%s\" is stale", get_rel_name(entry->relid)),
          errdetail("System columns and TABLESAMPLE apply only to stored rows."),
          errhint("Refresh the view, or set livemv.on_stale to \"serve\"."));
}

void reroute(Query* statement, const GateDecision& decision);

// A range table entry that is to be replaced by a subquery.
struct Detour {
  Query* query;
  int rtindex;
  const Read* read;
};

void replace_entry(const Detour& detour, const GateDecision& decision, bool guarded) {
  const Read& read = *detour.read;
  const List* conditions = harmless_conditions(detour.query, detour.rtindex);
  Query* rows = nullptr;
  if (read.route == Route::inlined) {
    const Definition& definition = *find_live_view(read.view)->definition;
    rows = copy(definition.query);
    guarded = guarded || risky_outputs(rows) != nullptr || has_risky_condition(rows);
    if (guarded) rows = narrowed(rows, definition, conditions);
  } else {
    rows = read.route == Route::compensated ? overlay_query(read.view, guarded, conditions)
                                            : computed_query(read.view);
  }
  seal(rows);
  read_subquery_instead(detour.query, detour.rtindex, rows);
  if (read.route != Route::inlined) return;

  reroute(rows, decision);
  if (!guarded) return;
  // The reader's conditions must not see source rows that the definition leaves out.
  RangeTblEntry* entry = rte_at(detour.query, detour.rtindex);
  entry->security_barrier = true;
  reinforce_barrier(entry);
  guard_barriers(holding(entry));
}

void reroute(Query* statement, const GateDecision& decision) {
  // An overlay reads the view itself, so the entries are all found before any is replaced.
  Vector<Detour> found;
  any_node(statement, [&](Node* node, int) {
    Query* query = as<Query>(node);
    for (int index = 1; query != nullptr && index <= list_length(query->rtable); ++index) {
      const RangeTblEntry* entry = rte_at(query, index);
      if (entry->rtekind != RTE_RELATION || entry->rellockmode != AccessShareLock) continue;
      const Read* read = decision.find(entry->relid);
      if (read == nullptr || !read->is_detour()) continue;
      require_plain_columns(query, index);
      found.push_back({query, index, read});
    }
    return false;
  });
  // Before 18 the planner missorts grouping sets over columns that it finds to be the same.
  const auto has_sets = [](Node* node, int) {
    return IsA(node, Query) && cast<Query>(node)->groupingSets != NIL;
  };
  const bool guarded = may_react_to_rows(statement) || any_node(statement, has_sets);
  for (const Detour& detour : found) replace_entry(detour, decision, guarded);
}

PlannedStmt* make_plan(const Routes& routes, const Alternative* alternative,
                       const GateDecision& decision, bool backwards) {
  Query* query = copy(alternative != nullptr ? alternative->query : routes.statement);
  if (names_citus_table(query)) {
    // Citus left the statement to the server, since its tables are in a WHERE that is always true.
    query = copy(bind_parameters(query, routes.bound ? decision.query->params : nullptr));
    query->jointree->quals = eval_const_expressions(nullptr, query->jointree->quals);
    refuse_citus_tables(query);
  }
  reroute(query, decision);
  for_each_entry(query, [](RangeTblEntry* entry) {
    if (entry->rtekind == RTE_RELATION) LockRelationOid(entry->relid, entry->rellockmode);
  });
  const PlanRequest request{decision.query->sourceText,
                            routes.cursor_options | (backwards ? CURSOR_OPT_SCROLL : 0),
                            routes.bound ? decision.query->params : nullptr};
  PushActiveSnapshot(decision.query->snapshot);
  PlannedStmt* plan = plan_stand_in(query, decision.written, request);
  PopActiveSnapshot();
  return plan;
}

const Variant* find_variant(const Routes& routes, const Alternative* alternative,
                            const List* detours, bool backwards) {
  for (const Variant* variant : each<Variant>(routes.variants)) {
    if (variant->alternative != alternative || variant->backwards != backwards ||
        !equal(variant->detours, detours) || !unchanged_since(variant->stamp, variant->relations)) {
      continue;
    }
    for (const RangeTblEntry* entry : each<RangeTblEntry>(variant->plan->rtable)) {
      if (entry->rtekind == RTE_RELATION) LockRelationOid(entry->relid, entry->rellockmode);
    }
    if (unchanged_since(variant->stamp, variant->relations)) return variant;
  }
  return nullptr;
}

void keep(Routes& routes, Variant variant, const GateDecision& decision) {
  const InContext with_routes(GetMemoryChunkContext(&routes));
  variant.detours = list_copy(variant.detours);
  variant.plan = copy(variant.plan);
  variant.relations = relations_of(variant.plan);
  for (const Read& read : decision.reads) {
    variant.relations = list_append_unique_oid(variant.relations, read.view);
    if (read.route != Route::inlined) continue;
    for (const Oid relid : find_live_view(read.view)->definition->relations) {
      variant.relations = list_append_unique_oid(variant.relations, relid);
    }
  }
  if (const auto key = key_of_rollback()) variant.relations = lappend_oid(variant.relations, *key);
  variant.stamp = current_stamp();
  routes.variants = lappend(routes.variants, create<Variant>(variant));

  // The plan cache then starts afresh when a variant is outdated.
  const InContext with_plan(GetMemoryChunkContext(decision.written));
  copy_dependencies(decision.written, variant.plan);
}

}  // namespace

bool needs_stored_rows(const Query* statement, Oid view) {
  return any_node(statement, [&](Node* node, int) {
    const Query* query = as<Query>(node);
    for (int index = 1; query != nullptr && index <= list_length(query->rtable); ++index) {
      if (rte_at(query, index)->relid == view && describes_stored_rows(query, index)) return true;
    }
    return false;
  });
}

PlannedStmt* plan_for(Routes& routes, const Alternative* alternative, GateDecision& decision,
                      bool backwards) {
  List* detours = detours_of(decision);
  if (detours == NIL && alternative == nullptr) return decision.written;
  if (detours == NIL && (!backwards || ExecSupportsBackwardScan(alternative->plan->planTree))) {
    return alternative->plan;
  }
  if (const Variant* known = find_variant(routes, alternative, detours, backwards)) {
    return known->plan;
  }

  const Stamp started = current_stamp();
  PlannedStmt* plan = make_plan(routes, alternative, decision, backwards);
  decision.owns_plan = true;
  const bool reusable = !routes.bound && !plan->transientPlan && current_stamp() == started &&
                        (!plan->dependsOnRole || decision.written->dependsOnRole);
  if (reusable && &routes == routes_of(decision.written) &&
      list_length(routes.variants) < max_variants) {
    keep(routes, {alternative, backwards, detours, plan, NIL, 0}, decision);
  }
  return plan;
}

QueryEnvironment* environment_for(const PlannedStmt* plan, const GateDecision& decision) {
  if (decision.stores.empty()) return decision.callers_environment;
  QueryEnvironment* environment = create_queryEnv();
  for (const Read& read : decision.reads) {
    if (read.route == Route::compensated) register_overlay(environment, read.view, read.overlay);
    if (read.route != Route::computed) continue;
    auto* rows = create<EphemeralNamedRelationData>();
    rows->md.name = const_cast<char*>(computed_name(read.view));
    rows->md.reliddesc = read.view;
    rows->md.enrtype = ENR_NAMED_TUPLESTORE;
    rows->reldata = read.rows;
    register_ENR(environment, rows);
  }
  for (const RangeTblEntry* entry : each<RangeTblEntry>(plan->rtable)) {
    if (entry->rtekind != RTE_NAMEDTUPLESTORE || get_ENR(environment, entry->enrname) != nullptr) {
      continue;
    }
    if (EphemeralNamedRelation own = get_ENR(decision.callers_environment, entry->enrname)) {
      register_ENR(environment, own);
    }
  }
  return environment;
}

}  // namespace livemv
