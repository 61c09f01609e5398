// livemv.suspended_rows, which the rule of a suspended view calls.
#include "catalog/lent_code.hpp"
#include "catalog/suspension.hpp"
#include "commands/new_rule.hpp"
#include "pg/objects.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/reshape.hpp"
#include "pg/rights.hpp"
#include "rewrite/gate/definition_read.hpp"

namespace livemv {
namespace {

// Anybody can call the function, so the arguments only serve to find the view.
std::pair<Oid, Suspension> find_caller(const char* token, const char* text) {
  for (const Oid view : suspended_views()) {
    CHECK_FOR_INTERRUPTS();
    const auto suspension = find_suspension(view);
    if (suspension && strcmp(suspension->token, token) == 0 &&
        strcmp(stored_text(*suspension), text) == 0) {
      return {view, *suspension};
    }
  }
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("no suspended view has this definition"));
  pg_unreachable();
}

void name_view(void* description) {
  errcontext("definition of %s, whose source is suspended", static_cast<const char*>(description));
}

// A plain view lends its owner's rights to whoever may read it. A materialized view's definition
// is only ever run by its owner.
void lend_rights(Oid view, Query* query) {
  Relation relation = table_open(view, AccessShareLock);
  const bool lends =
      relation->rd_rel->relkind == RELKIND_VIEW && !RelationHasSecurityInvoker(relation);
  table_close(relation, NoLock);
  if (!lends) return;
  any_node(query, [&](Node* node, int /*depth*/) {
    const Query* level = as<Query>(node);
    for (RangeTblEntry* entry : each<RangeTblEntry>(level != nullptr ? level->rtable : NIL)) {
      if (entry->rtekind == RTE_RELATION) set_reader(level, entry, owner_of_relation(view));
    }
    return false;
  });
}

// FOR UPDATE passes over a function, so the rows would not be locked and nobody would know.
void refuse_row_locks(Oid view, const EState* state) {
  if (state == nullptr || state->es_plannedstmt == nullptr) return;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(state->es_plannedstmt->rtable)) {
    if (entry->relid != view || entry->rellockmode != RowShareLock) continue;
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot lock rows in %s until its source is resumed", describe_view(view)),
            errhint("Lock the rows in the table itself."));
  }
}

// A cast to the old type could round or cut a value.
void require_same_types(Oid view, TupleDesc wanted, TupleDesc found) {
  const Vector<AttrNumber> retyped = retyped_columns(wanted, found);
  if (retyped.empty() && found->natts >= columns_of_view(view)->natts) return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("%s cannot be computed until its source is resumed", describe_view(view)),
          retyped.empty()
              ? 0
              : errdetail("Column \"%s\" is changing from %s to %s.",
                          NameStr(TupleDescAttr(wanted, retyped[0] - 1)->attname),
                          type_of_column(wanted, retyped[0]), type_of_column(found, retyped[0])),
          errhint("Call livemv.resume() on the sources that livemv.suspensions lists for it."));
}

// Wraps the query so that it has exactly the wanted columns. A new definition may have more, and
// one with no columns has fewer.
Query* fitted(Query* query, TupleDesc wanted) {
  Query* outer = make_select();
  const int width = list_length(outputs_of(query));
  const int from = add_from(outer, subquery_entry(query));
  for (int attno = 1; attno <= wanted->natts; ++attno) {
    const auto* column = TupleDescAttr(wanted, attno - 1);
    add_output(outer, attno <= width ? as_node(column_of(outer, from, attno))
                                     : as_node(makeNullConst(column->atttypid, column->atttypmod,
                                                             column->attcollation)));
  }
  return outer;
}

}  // namespace

LIVEMV_FUNCTION(livemv_suspended_rows) {
  check_stack_depth();
  InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
  const auto& result = *reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  const auto [view, suspension] =
      find_caller(TextDatumGetCString(PG_GETARG_DATUM(0)), TextDatumGetCString(PG_GETARG_DATUM(1)));

  ErrorContextCallback callback{error_context_stack, name_view,
                                const_cast<char*>(describe_view(view))};
  error_context_stack = &callback;
  if (!acts_as_owner(GetUserId(), view)) {
    aclcheck_error(pg_class_aclcheck(view, GetUserId(), ACL_SELECT),
                   get_relkind_objtype(get_rel_relkind(view)), get_rel_name(view));
  }
  refuse_row_locks(view, result.econtext->ecxt_estate);
  Query* query = parse_to_run(view, suspension);
  require_same_code(view, suspension, query);
  require_same_types(view, result.setDesc, columns_for(view, query));
  lend_rights(view, query);
  query = nth<Query>(QueryRewrite(fitted(query, result.setDesc)), 0);
  store_rows_of(pg_plan_query(query, suspension.text, 0, nullptr), suspension.text,
                result.setResult, result.econtext->ecxt_per_query_memory, result.setDesc);
  error_context_stack = callback.previous;
  PG_RETURN_VOID();
}

}  // namespace livemv
