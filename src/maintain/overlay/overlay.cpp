// How a reader sees stored rows plus a delta without writing:
//
//   SELECT columns FROM (SELECT columns, ctid FROM stored
//                        UNION ALL SELECT columns, '(0,0)' FROM added) WHERE ctid NOT IN hidden
//
// The test keeps no state, so the planner may rescan it, push conditions down and use any index.
#include "maintain/maintain.hpp"
#include "maintain/plans.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

constexpr double assumed_rows = 100;

const char* hidden_name(Oid relid) { return psprintf("livemv hidden %u", relid); }
const char* added_name(Oid relid) { return psprintf("livemv added %u", relid); }

TupleDesc columns_of(Oid relid) {
  const Query* all = select_all(relation_entry(relid, false));
  return ExecTypeFromTL(all->targetList);
}

Node* is_not_hidden(Oid relid, Var* tid) {
  Param* hidden = makeNode(Param);
  hidden->paramkind = PARAM_SUBLINK;
  hidden->paramid = 1;
  hidden->paramtype = TIDOID;
  hidden->paramtypmod = -1;
  SubLink* link = makeNode(SubLink);
  link->subLinkType = ANY_SUBLINK;
  link->testexpr = as_node(make_opclause(TIDEqualOperator, BOOLOID, false, as_expr(tid),
                                         as_expr(hidden), InvalidOid, InvalidOid));
  link->subselect =
      as_node(select_all(tuplestore_entry(hidden_name(relid), hidden_columns(), assumed_rows)));
  return as_node(make_notclause(as_expr(link)));
}

}  // namespace

TupleDesc hidden_columns() {
  TupleDesc columns = CreateTemplateTupleDesc(1);
  describe_column(columns, 0, "tid", TIDOID);
  return columns;
}

Query* overlay_query(Oid relid, bool guarded, const List* conditions) {
  Query* stored = select_all(relation_entry(relid, false));
  const int width = list_length(stored->targetList);
  add_output(stored, makeVar(1, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0));

  Query* added = select_all(tuplestore_entry(added_name(relid), columns_of(relid), assumed_rows));
  add_output(added, makeConst(TIDOID, -1, InvalidOid, sizeof(ItemPointerData),
                              PointerGetDatum(create_array<ItemPointerData>(1)), false, false));
  // As a subquery, it can be the inner side of a nested loop beside an index scan.
  added->limitOffset = as_node(makeNullConst(INT8OID, -1, InvalidOid));

  Query* query = select_all(subquery_entry(union_all(list_of(stored, added))));
  if (guarded) {
    Var* tid = copy(cast<Var>(nth<TargetEntry>(stored->targetList, width)->expr));
    List* tests = lappend(copy(conditions), is_not_hidden(relid, tid));
    rte_at(stored, 1)->securityQuals = list_of(make_ands_explicit(tests));
  } else {
    add_condition(query,
                  is_not_hidden(relid, column_of(query, 1, static_cast<AttrNumber>(width + 1))));
  }
  query->targetList = list_truncate(query->targetList, width);
  return query;
}

void register_overlay(QueryEnvironment* environment, Oid relid, const Overlay& overlay) {
  register_tuplestore(environment, hidden_name(relid), hidden_columns(), overlay.hidden);
  register_tuplestore(environment, added_name(relid), columns_of(relid), overlay.added);
}

}  // namespace livemv
