#include "pg/range_table.hpp"

#include "pg/catalogs.hpp"

namespace livemv {
namespace {

#if PG_VERSION_NUM >= 160000
RTEPermissionInfo* permissions_of(const Query* query, const RangeTblEntry* entry) {
  return nth<RTEPermissionInfo>(query->rteperminfos, static_cast<int>(entry->perminfoindex) - 1);
}
#else
RangeTblEntry* permissions_of(const Query* /*query*/, const RangeTblEntry* entry) {
  return const_cast<RangeTblEntry*>(entry);
}
#endif

bool reads_row_with_dropped_column(const Query* query, int rtindex) {
  return reads_column(query, rtindex, [](AttrNumber attno) { return attno == 0; }) &&
         std::ranges::any_of(columns_of_relation(rte_at(query, rtindex)->relid),
                             &FormData_pg_attribute::attisdropped);
}

}  // namespace

void move_entries(Query* target, [[maybe_unused]] const Query* source, const List* entries) {
  for (RangeTblEntry* entry : each<RangeTblEntry>(entries)) {
#if PG_VERSION_NUM >= 160000
    if (entry->perminfoindex != 0) {
      target->rteperminfos = lappend(target->rteperminfos, permissions_of(source, entry));
      entry->perminfoindex = list_length(target->rteperminfos);
    }
#endif
    target->rtable = lappend(target->rtable, entry);
  }
}

const Bitmapset* selected_columns(const Query* query, const RangeTblEntry* entry) {
  return permissions_of(query, entry)->selectedCols;
}

void set_selected_columns([[maybe_unused]] const Query* query, RangeTblEntry* entry,
                          Bitmapset* columns) {
#if PG_VERSION_NUM >= 160000
  if (entry->perminfoindex != 0)
    getRTEPermissionInfo(query->rteperminfos, entry)->selectedCols = columns;
#else
  entry->selectedCols = columns;
#endif
}

void set_reader(const Query* query, RangeTblEntry* entry, Oid role) {
  permissions_of(query, entry)->checkAsUser = role;
}

void forget_permissions([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 160000
  query->rteperminfos = NIL;
#endif
}

bool reads_column(const Query* query, int rtindex, FunctionRef<bool(AttrNumber)> is_wanted) {
  return any_node(query, [&](Node* node, int depth) {
    const Var* var = as<Var>(node);
    return var != nullptr && var->varno == rtindex && std::cmp_equal(var->varlevelsup, depth) &&
           is_wanted(var->varattno);
  });
}

void make_subquery(RangeTblEntry* entry, Query* subquery) {
  RangeTblEntry* fresh = makeNode(RangeTblEntry);
  fresh->rtekind = RTE_SUBQUERY;
  fresh->subquery = subquery;
  fresh->alias = entry->alias;
  fresh->eref = entry->eref;
  fresh->inFromCl = entry->inFromCl;
  *entry = *fresh;
}

void read_subquery_instead(Query* query, int rtindex, Query* rows) {
  RangeTblEntry* entry = rte_at(query, rtindex);
  List* policies = entry->securityQuals;
  // If the planner merged the subquery into the query, it would lose the policies, and
  // `row IS NOT NULL` would test the NULL that stands for a dropped column.
  const bool stays_apart = policies != NIL || reads_row_with_dropped_column(query, rtindex);
  make_subquery(entry, rows);
  entry->securityQuals = policies;
  entry->security_barrier = stays_apart;
}

int add_join_entry(Query* query, JoinType type) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_JOIN;
  entry->jointype = type;
  entry->eref = makeAlias("unnamed_join", NIL);
  entry->inFromCl = true;
  query->rtable = lappend(query->rtable, entry);
  return list_length(query->rtable);
}

List* values_of(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_VALUES ? entry->values_lists : NIL;
}

List* group_expressions([[maybe_unused]] const RangeTblEntry* entry) {
#if PG_VERSION_NUM >= 180000
  return entry->groupexprs;
#else
  return NIL;
#endif
}

void forget_group_entry([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 180000
  query->hasGroupRTE = false;
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) entry->groupexprs = NIL;
#endif
}

void clear_marks(Var* var) {
  var->varnosyn = var->varno;
  var->varattnosyn = var->varattno;
#if PG_VERSION_NUM >= 160000
  var->varnullingrels = nullptr;
#endif
}

}  // namespace livemv
