#include "pg/query.hpp"

#include "pg/catalogs.hpp"
#include "pg/range_table.hpp"

namespace livemv {
namespace {

RangeTblEntry* make_entry(RTEKind kind, const char* name, List* column_names) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = kind;
  entry->eref = makeAlias(name, column_names);
  entry->inFromCl = true;
  return entry;
}

Node* add_entry(Query* query, RangeTblEntry* entry) {
  query->rtable = lappend(query->rtable, entry);
  return make_from_item(list_length(query->rtable));
}

// The tree is balanced, so that a union of a thousand arms recurses ten deep.
Node* union_tree(Query* query, const List* arms, int first, int end) {
  if (end - first == 1) return add_entry(query, subquery_entry(nth<Query>(arms, first)));
  SetOperationStmt* node = makeNode(SetOperationStmt);
  node->op = SETOP_UNION;
  node->all = true;
  node->larg = union_tree(query, arms, first, std::midpoint(first, end));
  node->rarg = union_tree(query, arms, std::midpoint(first, end), end);
  for (TargetEntry* output : each<TargetEntry>(outputs_of(nth<Query>(arms, 0)))) {
    Node* expr = as_node(output->expr);
    node->colTypes = lappend_oid(node->colTypes, exprType(expr));
    node->colTypmods = lappend_int(node->colTypmods, exprTypmod(expr));
    node->colCollations = lappend_oid(node->colCollations, exprCollation(expr));
  }
  return as_node(node);
}

void add_columns_of(Query* query, int rtindex) {
  AttrNumber attno = 0;
  for (String* name : each<String>(rte_at(query, rtindex)->eref->colnames)) {
    Var* column = column_of(query, rtindex, ++attno);
    const bool is_dropped = !OidIsValid(column->vartype);
    add_output(query, is_dropped ? as_node(dropped_column_value()) : as_node(column), name->sval);
  }
}

}  // namespace

Query* make_select() {
  Query* query = makeNode(Query);
  query->commandType = CMD_SELECT;
  query->canSetTag = true;
  query->jointree = makeFromExpr(NIL, nullptr);
  return query;
}

RangeTblEntry* relation_entry(Oid relid, bool inherit) {
  const char* name = get_rel_name(relid);
  if (name == nullptr) elog(ERROR, "cache lookup failed for relation %u", relid);
  List* names = NIL;
  for (const FormData_pg_attribute* column : columns_of_relation(relid)) {
    names = lappend(names, makeString(pstrdup(column->attisdropped ? "" : column->attname.data)));
  }
  RangeTblEntry* entry = make_entry(RTE_RELATION, name, names);
  entry->relid = relid;
  entry->relkind = get_rel_relkind(relid);
  entry->rellockmode = AccessShareLock;
  entry->inh = inherit;
  return entry;
}

RangeTblEntry* subquery_entry(Query* subquery) {
  List* names = NIL;
  for (TargetEntry* output : each<TargetEntry>(outputs_of(subquery))) {
    names = lappend(names, makeString(pstrdup(output->resname ? output->resname : "?column?")));
  }
  RangeTblEntry* entry = make_entry(RTE_SUBQUERY, "subquery", names);
  entry->subquery = subquery;
  return entry;
}

RangeTblEntry* tuplestore_entry(const char* name, TupleDesc columns, double rows) {
  RangeTblEntry* entry = make_entry(RTE_NAMEDTUPLESTORE, name, NIL);
  entry->enrname = pstrdup(name);
  entry->enrtuples = rows;
  for (int i = 0; i < columns->natts; ++i) {
    Form_pg_attribute column = TupleDescAttr(columns, i);
    entry->eref->colnames =
        lappend(entry->eref->colnames, makeString(pstrdup(NameStr(column->attname))));
    entry->coltypes = lappend_oid(entry->coltypes, column->atttypid);
    entry->coltypmods = lappend_int(entry->coltypmods, column->atttypmod);
    entry->colcollations = lappend_oid(entry->colcollations, column->attcollation);
  }
  return entry;
}

int add_from(Query* query, RangeTblEntry* entry) {
  query->jointree->fromlist = lappend(query->jointree->fromlist, add_entry(query, entry));
  return list_length(query->rtable);
}

TargetEntry* add_output(Query* query, const void* expr, const char* name) {
  const auto resno = static_cast<AttrNumber>(list_length(query->targetList) + 1);
  TargetEntry* output = makeTargetEntry(as_expr(expr), resno, pstrdup(name), false);
  query->targetList = lappend(query->targetList, output);
  return output;
}

void add_condition(Query* query, const void* condition) {
  query->jointree->quals = make_and_qual(query->jointree->quals, as_node(condition));
}

Var* column_of(const Query* query, int rtindex, AttrNumber attno) {
  const RangeTblEntry* entry = rte_at(query, rtindex);
  if (entry->rtekind == RTE_SUBQUERY) {
    return makeVarFromTargetEntry(rtindex, get_tle_by_resno(entry->subquery->targetList, attno));
  }
  if (entry->rtekind == RTE_NAMEDTUPLESTORE) {
    return makeVar(rtindex, attno, list_nth_oid(entry->coltypes, attno - 1),
                   list_nth_int(entry->coltypmods, attno - 1),
                   list_nth_oid(entry->colcollations, attno - 1), 0);
  }
  Oid type = InvalidOid;
  int32 typmod = -1;
  Oid collation = InvalidOid;
  get_atttypetypmodcoll(entry->relid, attno, &type, &typmod, &collation);
  return makeVar(rtindex, attno, type, typmod, collation, 0);
}

Const* dropped_column_value() { return makeNullConst(INT4OID, -1, InvalidOid); }

Query* select_all(RangeTblEntry* entry) {
  Query* query = make_select();
  add_columns_of(query, add_from(query, entry));
  return query;
}

Query* union_all(const List* arms) {
  if (list_length(arms) == 1) return nth<Query>(arms, 0);
  Query* query = make_select();
  query->setOperations = union_tree(query, arms, 0, list_length(arms));
  add_columns_of(query, 1);
  return query;
}

List* conjuncts(const void* condition) {
  check_stack_depth();
  if (condition == nullptr) return NIL;
  if (!is_andclause(condition)) return list_of(condition);
  List* result = NIL;
  for (Node* argument : each<Node>(cast<BoolExpr>(condition)->args)) {
    result = list_concat(result, conjuncts(argument));
  }
  return result;
}

List* outputs_of(const Query* query) {
  List* outputs = NIL;
  for (TargetEntry* entry : each<TargetEntry>(query->targetList)) {
    if (!entry->resjunk) outputs = lappend(outputs, entry);
  }
  return outputs;
}

List* expand_columns(RangeTblEntry* entry) {
  List* columns = NIL;
#if PG_VERSION_NUM >= 180000
  expandRTE(entry, 1, 0, VAR_RETURNING_DEFAULT, -1, true, nullptr, &columns);
#else
  expandRTE(entry, 1, 0, -1, true, nullptr, &columns);
#endif
  return columns;
}

void add_group_key(Query* query, TargetEntry* key) {
  SortGroupClause* clause = makeNode(SortGroupClause);
  clause->tleSortGroupRef = assignSortGroupRef(key, query->targetList);
  get_sort_group_operators(exprType(as_node(key->expr)), false, true, false, &clause->sortop,
                           &clause->eqop, nullptr, &clause->hashable);
  query->groupClause = lappend(query->groupClause, clause);
}

Node* make_from_item(int rtindex) {
  RangeTblRef* item = makeNode(RangeTblRef);
  item->rtindex = rtindex;
  return as_node(item);
}

JoinExpr* make_join(Query* query, JoinType type, void* left, void* right, Node* condition) {
  JoinExpr* join = makeNode(JoinExpr);
  join->jointype = type;
  join->larg = as_node(left);
  join->rarg = as_node(right);
  join->quals = condition;
  join->rtindex = add_join_entry(query, type);
  return join;
}

}  // namespace livemv
