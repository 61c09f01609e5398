#include "refresh/divide.hpp"

#include "pg/catalogs.hpp"
#include "pg/expressions.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv {
namespace {

// The planner gives an Append of more branches too few workers.
constexpr int most_workers = 3;

bool has_foreign_rows(Oid relid) {
  for (const Oid table : each<Oid>(find_all_inheritors(relid, NoLock, nullptr))) {
    if (get_rel_relkind(table) == RELKIND_FOREIGN_TABLE) return true;
  }
  return false;
}

// Every run of it reads the same rows, and each result comes from one group.
bool is_divisible(const Query* query) {
  for (const RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
    const bool is_table = entry->rtekind == RTE_RELATION && entry->tablesample == nullptr &&
                          !has_foreign_rows(entry->relid) && entry->securityQuals == NIL;
    if (!is_table && entry->rtekind != RTE_JOIN && group_expressions(entry) == NIL) return false;
  }
  return query->groupClause != NIL && query->groupingSets == NIL && !query->hasWindowFuncs &&
         !query->hasSubLinks && query->cteList == NIL && query->distinctClause == NIL &&
         query->sortClause == NIL && query->limitCount == nullptr &&
         query->limitOffset == nullptr && !contain_volatile_functions(as_node(query));
}

Node* int4_constant(int32 value) {
  return as_node(
      makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false, true));
}

Node* int4_call(Oid function, List* arguments, Oid collation = InvalidOid) {
  return as_node(
      makeFuncExpr(function, INT4OID, arguments, InvalidOid, collation, COERCE_EXPLICIT_CALL));
}

// Only columns count. An expression could fail on a row that the query's conditions drop.
Node* hash_of_keys(Query* query) {
  Node* hash = nullptr;
  for (SortGroupClause* key : each<SortGroupClause>(query->groupClause)) {
    const Var* column = as<Var>(get_sortgroupclause_expr(key, query->targetList));
    if (const List* keys =
            column != nullptr ? group_expressions(rte_at(query, column->varno)) : NIL)
      column = as<Var>(nth<Node>(keys, column->varattno - 1));
    Oid function = InvalidOid;
    if (column == nullptr || column->varattno <= 0 || !key->hashable ||
        rte_at(query, column->varno)->rtekind != RTE_RELATION ||
        !get_op_hash_functions(key->eqop, &function, nullptr) || !is_built_in(function))
      continue;
    Node* own = make_coalesce(int4_call(function, list_of(copy(column)), column->varcollid),
                              int4_constant(0));
    hash = hash == nullptr
               ? own
               : int4_call(F_INT4XOR, list_make2(int4_call(F_HASHINT4, list_of(hash)), own));
  }
  return hash;
}

// The planner takes an inequality to pass a third of the rows, and an equality a two-hundredth.
Expr* is_in_share(const Node* hash, int share, int shares) {
  Node* bits = int4_call(F_INT4AND, list_make2(copy(hash), int4_constant(0xffffff)));
  Node* turned = int4_call(F_INT4PL, list_make2(bits, int4_constant(share)));
  Node* place = int4_call(F_INT4MOD, list_make2(turned, int4_constant(shares)));
  return make_opclause(Int4LessOperator, BOOLOID, false, as_expr(place), as_expr(int4_constant(1)),
                       InvalidOid, InvalidOid);
}

}  // namespace

Query* divide_groups(const Query* query) {
  if (!parallel_leader_participation || !is_divisible(query)) return nullptr;
  const Node* hash = hash_of_keys(copy(query));
  if (hash == nullptr) return nullptr;
  const int shares = std::min(max_parallel_workers_per_gather, most_workers) + 1;
  List* branches = NIL;
  for (int share = 0; share < shares; ++share) {
    Query* branch = copy(query);
    add_condition(branch, is_in_share(hash, share, shares));
    branches = lappend(branches, branch);
  }
  return union_all(branches);
}

}  // namespace livemv
