#include "analysis/definition/tree_hash.hpp"

#include "pg/catalogs.hpp"

namespace livemv {

void TreeHash::add_text(const char* text) {
  add(text == nullptr ? 0
                      : hash_bytes_extended(reinterpret_cast<const unsigned char*>(text),
                                            static_cast<int>(strlen(text)), 0));
}

void TreeHash::add_type(Oid type) {
  if (identity_ == Identity::name && !is_built_in(type)) {
    add_text(format_type_be_qualified(type));
  } else {
    add(type);
  }
}

void TreeHash::add_operator(Oid op) { add_function(OidIsValid(op) ? get_opcode(op) : InvalidOid); }

void TreeHash::add_collation(Oid collation) {
  HeapTuple row = collation >= FirstGenbkiObjectId ? cached_row(COLLOID, collation) : nullptr;
  if (row == nullptr) {
    add(collation);
    return;
  }
  const auto* form = form_of<FormData_pg_collation>(row);
  add_text(NameStr(form->collname));
  add_node("collation", form->collprovider, form->collisdeterministic);
}

void TreeHash::add_aggregate(Oid aggregate) {
  HeapTuple row = cached_row(AGGFNOID, aggregate);
  if (row == nullptr) return;
  const auto* form = form_of<FormData_pg_aggregate>(row);
  for (const Oid support : {form->aggtransfn, form->aggfinalfn, form->aggcombinefn,
                            form->aggmtransfn, form->aggminvtransfn, form->aggmfinalfn}) {
    add_function(support);
  }
  add_operator(form->aggsortop);
  add_type(form->aggtranstype);
  add_text(text_column(AGGFNOID, row, Anum_pg_aggregate_agginitval));
  add_text(text_column(AGGFNOID, row, Anum_pg_aggregate_aggminitval));
}

void TreeHash::add_function(Oid function) {
  HeapTuple row = is_built_in(function) ? nullptr : cached_row(PROCOID, function);
  if (row == nullptr) {
    add(function);
    return;
  }
  for (int i = 0; i < list_length(functions_); ++i) {
    if (list_nth_oid(functions_, i) != function) continue;
    add_node("again", i);
    return;
  }
  functions_ = lappend_oid(functions_, function);

  const auto* form = form_of<FormData_pg_proc>(row);
  add_node("function", form->prokind, form->provolatile, form->proisstrict, form->prosecdef,
           form->proretset);
  add_text(get_language_name(form->prolang, true));
  add_type(form->prorettype);
  for (int i = 0; i < form->pronargs; ++i) add_type(form->proargtypes.values[i]);
  add_text(text_column(PROCOID, row, Anum_pg_proc_prosrc));
  add_text(text_column(PROCOID, row, Anum_pg_proc_probin));
  for (const AttrNumber column : {Anum_pg_proc_prosqlbody, Anum_pg_proc_proargdefaults}) {
    char* stored = text_column(PROCOID, row, column);
    add_tree(stored != nullptr ? stringToNode(stored) : nullptr);
  }
  bool is_null = false;
  const Datum settings = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proconfig, &is_null);
  add_text(is_null ? nullptr : OidOutputFunctionCall(F_ARRAY_OUT, settings));
  if (form->prokind == PROKIND_AGGREGATE) add_aggregate(function);
}

void TreeHash::add_clauses(const List* clauses) {
  add(list_length(clauses));
  for (SortGroupClause* clause : each<SortGroupClause>(clauses)) {
    add_node("order", clause->tleSortGroupRef, clause->nulls_first);
    add_operator(clause->eqop);
    add_operator(clause->sortop);
  }
}

void TreeHash::add_constant(const Const* constant) {
  add_node("constant", constant->constisnull);
  if (constant->constisnull) return;
  if (constant->constbyval) {
    add(constant->constlen < 8 ? DatumGetUInt32(constant->constvalue)
                               : DatumGetUInt64(constant->constvalue));
    return;
  }
  const char* bytes = DatumGetPointer(constant->constvalue);
  size_t size = datumGetSize(constant->constvalue, false, constant->constlen);
  if (constant->constlen == -1) {
    varlena* whole = PG_DETOAST_DATUM_PACKED(constant->constvalue);
    bytes = VARDATA_ANY(whole);
    size = VARSIZE_ANY_EXHDR(whole);
  }
  add(hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes), static_cast<int>(size),
                          0));
}

void TreeHash::add_entry(const RangeTblEntry* entry) {
  switch (entry->rtekind) {
    case RTE_RELATION:
      add_node("relation", entry->inh);
      identity_ == Identity::name ? add_text(get_rel_name(entry->relid)) : add(entry->relid);
      add_tree(entry->tablesample);
      break;
    case RTE_SUBQUERY:
      add_tree(entry->subquery);
      break;
    case RTE_JOIN:
      add_tree(entry->joinaliasvars);
      return;
    case RTE_FUNCTION:
      add_node("functions", entry->funcordinality);
      add_tree(entry->functions);
      break;
    case RTE_VALUES:
      add_tree(entry->values_lists);
      break;
    case RTE_CTE:
      add_node(entry->ctename, entry->ctelevelsup, entry->self_reference);
      break;
    default:
      add_text(nodeToString(entry));
  }
}

void TreeHash::add_query(const Query* query) {
  add_node("select", query->groupDistinct, query->hasDistinctOn,
           query->limitCount != nullptr && query->limitOption == LIMIT_OPTION_WITH_TIES);
  for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) add_entry(entry);
  for (const void* part : std::initializer_list<const void*>{
           query->cteList, query->jointree, query->targetList, query->groupingSets,
           query->havingQual, query->limitOffset, query->limitCount, query->setOperations}) {
    add_tree(part);
  }
  add_clauses(query->groupClause);
  add_clauses(query->distinctClause);
  add_clauses(query->sortClause);
  for (WindowClause* window : each<WindowClause>(query->windowClause)) {
    add_node("window", window->winref, window->frameOptions);
    add_clauses(window->partitionClause);
    add_clauses(window->orderClause);
    add_tree(window->startOffset);
    add_tree(window->endOffset);
  }
  // A whole row that stayed a Var shows the names of its columns.
  any_node(query, [&](Node* node, int depth) {
    const Var* var = as<Var>(node);
    if (var != nullptr && var->varattno == 0 && var->varlevelsup == static_cast<Index>(depth)) {
      add_tree(rte_at(query, var->varno)->eref->colnames);
    }
    return false;
  });
}

bool TreeHash::add_call(const Node* node) {
  if (const FuncExpr* call = as<FuncExpr>(node)) {
    add_node("call", call->funcvariadic);
    add_function(call->funcid);
  } else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr)) {
    add_node("operator", IsA(node, DistinctExpr), IsA(node, NullIfExpr));
    add_operator(reinterpret_cast<const OpExpr*>(node)->opno);
  } else if (const ScalarArrayOpExpr* any = as<ScalarArrayOpExpr>(node)) {
    add_node("any", any->useOr);
    add_operator(any->opno);
  } else if (const Aggref* aggregate = as<Aggref>(node)) {
    add_node("aggregate", aggregate->aggvariadic, aggregate->agglevelsup,
             list_length(aggregate->aggdirectargs));
    add_function(aggregate->aggfnoid);
    add_clauses(aggregate->aggorder);
    add_clauses(aggregate->aggdistinct);
    add_tree(aggregate->aggdirectargs);
    add_tree(aggregate->args);
    add_tree(aggregate->aggfilter);
    add_collation(aggregate->inputcollid);
    return true;
  } else if (const WindowFunc* window = as<WindowFunc>(node)) {
    add_node("over", window->winref, list_length(window->args));
    add_function(window->winfnoid);
  } else {
    return false;
  }
  add_collation(exprInputCollation(node));
  walk_children(node, [&](Node* child) { return add_tree(child), false; });
  return true;
}

bool TreeHash::add_expression(const Node* node) {
  if (const Var* var = as<Var>(node)) {
    add_node("column", var->varno, var->varattno, var->varlevelsup);
  } else if (const Const* constant = as<Const>(node)) {
    add_constant(constant);
  } else if (const Param* param = as<Param>(node)) {
    add_node("parameter", param->paramkind, param->paramid);
  } else if (const BoolExpr* boolean = as<BoolExpr>(node)) {
    add_node("boolean", boolean->boolop);
  } else if (IsA(node, NullTest)) {
    const auto* test = reinterpret_cast<const NullTest*>(node);
    add_node("is null", test->nulltesttype, test->argisrow);
  } else if (const BooleanTest* test = as<BooleanTest>(node)) {
    add_node("is true", test->booltesttype);
  } else if (const CaseExpr* choice = as<CaseExpr>(node)) {
    add_node("case", choice->arg != nullptr);
  } else if (const MinMaxExpr* extreme = as<MinMaxExpr>(node)) {
    add_node("greatest", extreme->op);
    add_collation(extreme->inputcollid);
  } else if (const SubLink* link = as<SubLink>(node)) {
    add_node("sublink", link->subLinkType);
  } else if (const FieldSelect* field = as<FieldSelect>(node)) {
    add_node("field", field->fieldnum);
  } else if (const RowExpr* row = as<RowExpr>(node)) {
    add_node("row");
    add_tree(row->row_typeid == RECORDOID ? row->colnames : NIL);
  } else if (const ArrayExpr* array = as<ArrayExpr>(node)) {
    add_node("array", array->multidims);
  } else if (const GroupingFunc* grouping = as<GroupingFunc>(node)) {
    add_node("grouping", grouping->agglevelsup);
  } else if (IsA(node, CoalesceExpr) || IsA(node, CaseTestExpr) || IsA(node, RelabelType) ||
             IsA(node, CollateExpr) || IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain) ||
             IsA(node, CoerceToDomainValue) || IsA(node, ArrayCoerceExpr)) {
    add_node("plain", IsA(node, CoalesceExpr), IsA(node, CoerceViaIO), IsA(node, CoerceToDomain),
             IsA(node, CaseTestExpr));
  } else {
    return false;
  }
  walk_children(node, [&](Node* child) { return add_tree(child), false; });
  return true;
}

bool TreeHash::add_structure(const Node* node) {
  const CommonTableExpr* cte = as<CommonTableExpr>(node);
  const Query* query = as<Query>(node);
  if (query != nullptr && query->commandType == CMD_SELECT) {
    add_query(query);
  } else if (cte != nullptr && cte->search_clause == nullptr && cte->cycle_clause == nullptr) {
    add_node(cte->ctename, cte->cterecursive);
    add_tree(cte->ctequery);
  } else if (const List* list = as<List>(node)) {
    for (Node* item : each<Node>(list)) add_tree(item);
  } else if (IsA(node, IntList)) {
    for (const int item : each<int>(reinterpret_cast<const List*>(node))) add(item);
  } else if (IsA(node, String)) {
    add_text(reinterpret_cast<const String*>(node)->sval);
  } else if (const TargetEntry* output = as<TargetEntry>(node)) {
    add_node("output", output->ressortgroupref, output->resjunk);
    add_tree(output->expr);
  } else if (const RangeTblRef* reference = as<RangeTblRef>(node)) {
    add_node("entry", reference->rtindex);
  } else if (const FromExpr* from = as<FromExpr>(node)) {
    add_tree(from->fromlist);
    add_tree(from->quals);
  } else if (const JoinExpr* join = as<JoinExpr>(node)) {
    add_node("join", join->jointype);
    add_tree(list_of(join->larg, join->rarg, join->quals));
  } else if (const SetOperationStmt* operation = as<SetOperationStmt>(node)) {
    add_node("set", operation->op, operation->all);
    for (const Oid type : each<Oid>(operation->colTypes)) add_type(type);
    add_tree(list_of(operation->larg, operation->rarg));
  } else if (const GroupingSet* set = as<GroupingSet>(node)) {
    add_node("grouping set", set->kind);
    add_tree(set->content);
  } else if (const RangeTblFunction* function = as<RangeTblFunction>(node)) {
    for (const Oid type : each<Oid>(function->funccoltypes)) add_type(type);
    add_tree(list_of(function->funcexpr, function->funccolnames, function->funccoltypmods));
  } else {
    return false;
  }
  return true;
}

void TreeHash::add_tree(const void* tree) {
  check_stack_depth();
  const Node* node = as_node(tree);
  add_node("(");
  if (node != nullptr && (add_call(node) || add_expression(node))) {
    add_type(exprType(node));
    add(exprTypmod(node));
    add_collation(exprCollation(node));
  } else if (node != nullptr && !add_structure(node)) {
    add_text(nodeToString(node));
  }
  add_node(")");
}

}  // namespace livemv
