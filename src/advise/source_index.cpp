#include "advise/source_index.hpp"

#include "advise/estimate.hpp"
#include "analysis/proof/keys.hpp"
#include "analysis/time/clock.hpp"
#include "pg/catalogs.hpp"
#include "pg/planner.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"

namespace livemv::advise {
namespace {

constexpr double entries_per_page = 360;

struct Imagined {
  // Tells our own planning from that of a function which it calls, whose plans are run.
  ParamListInfo mark = nullptr;
  const List* tables = NIL;
  const char* column = nullptr;
};

Imagined imagined;

const SourceIndex* index_for(const Query* level, const Node* condition) {
  const std::optional<Comparison> test = as_comparison(condition);
  if (!test || is_near_now(test->left) == is_near_now(test->right)) return nullptr;
  const auto* column = as<Var>(unlabelled(is_near_now(test->left) ? test->right : test->left));
  if (column == nullptr || column->varlevelsup != 0 || !is_time(column->vartype)) return nullptr;
  const RangeTblEntry* table = rte_at(level, column->varno);
  if (table->rtekind != RTE_RELATION || table->relkind == RELKIND_FOREIGN_TABLE ||
      has_index_on(table->relid, column->varattno) || !can_read(table->relid, column->varattno)) {
    return nullptr;
  }
  return create<SourceIndex>(table->relid, get_attname(table->relid, column->varattno, false));
}

IndexOptInfo* describe_index(RelOptInfo* relation, Oid table, AttrNumber column) {
  const Oid type = get_atttype(table, column);
  const Oid family = get_opclass_family(GetDefaultOpClass(type, BTREE_AM_OID));
  const Var* key = makeVar(static_cast<int>(relation->relid), column, type, -1, InvalidOid, 0);
  IndexOptInfo* index = makeNode(IndexOptInfo);
  index->hypothetical = true;
  index->rel = relation;
  index->tuples = relation->tuples;
  index->pages = 2 + static_cast<BlockNumber>(relation->tuples / entries_per_page);
  index->tree_height = 1;
  index->ncolumns = index->nkeycolumns = 1;
  index->indexkeys = create<int>(column);
  index->indextlist = list_of(makeTargetEntry(as_expr(key), 1, nullptr, false));
  index->indexcollations = create<Oid>(InvalidOid);
  index->opfamily = index->sortopfamily = create<Oid>(family);
  index->opcintype = create<Oid>(type);
  index->reverse_sort = index->nulls_first = create<bool>(false);
  index->canreturn = create<bool>(true);
  index->relam = BTREE_AM_OID;
  index->amhasgettuple = index->amhasgetbitmap = true;
  index->amcostestimate = reinterpret_cast<decltype(index->amcostestimate)>(
      GetIndexAmRoutineByAmId(BTREE_AM_OID, false)->amcostestimate);
  return index;
}

}  // namespace

const char* SourceIndex::target() const {
  return psprintf("%s (%s)", qualified_name(table), quote_identifier(column));
}

const char* SourceIndex::sql() const {
  const char* name =
      ChooseRelationName(get_rel_name(table), column, "idx", get_rel_namespace(table), false);
  return psprintf("CREATE INDEX IF NOT EXISTS %s ON %s;", quote_identifier(name), target());
}

const SourceIndex* index_for_clock_bound(const Query* statement) {
  for (const Query* level : nodes_in<Query>(statement)) {
    for (const OpExpr* test : nodes_in<OpExpr>(level->jointree, 0)) {
      if (const SourceIndex* index = index_for(level, as_node(test))) return index;
    }
  }
  return nullptr;
}

PlannedStmt* plan_with_index(Query* query, const SourceIndex& index) {
  const List* tables = get_rel_relkind(index.table) == RELKIND_PARTITIONED_TABLE
                           ? find_all_inheritors(index.table, NoLock, nullptr)
                           : lappend_oid(NIL, index.table);
  PlannedStmt* plan = nullptr;
  with_value(imagined, {makeParamList(0), tables, index.column},
             [&] { plan = plan_verbatim(query, nullptr, 0, imagined.mark); });
  return plan;
}

void add_imagined_index(PlannerInfo* root, Oid table, bool is_parent, RelOptInfo* relation) {
  if (is_parent || root->glob->boundParams != imagined.mark ||
      !list_member_oid(imagined.tables, table)) {
    return;
  }
  IndexOptInfo* index = describe_index(relation, table, get_attnum(table, imagined.column));
  relation->indexlist = lappend(relation->indexlist, index);
}

}  // namespace livemv::advise
