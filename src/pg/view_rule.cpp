#include "pg/view_rule.hpp"

#include "pg/catalogs.hpp"
#include "pg/query.hpp"
#include "pg/scoped.hpp"

namespace livemv {

Query* select_with_rights(Oid relid, List* outputs) {
  ParseState* parse = make_parsestate(nullptr);
  Relation relation = relation_open(relid, NoLock);
  const ParseNamespaceItem* item =
      addRangeTableEntryForRelation(parse, relation, AccessShareLock, nullptr, true, true);
  relation_close(relation, NoLock);
  for (const TargetEntry* output : each<TargetEntry>(outputs)) {
    if (Var* var = as<Var>(output->expr)) markVarForSelectPriv(parse, var);
  }

  Query* query = make_select();
  add_from(query, item->p_rte);
  query->targetList = outputs;
#if PG_VERSION_NUM >= 160000
  query->rteperminfos = parse->p_rteperminfos;
#endif
  return query;
}

Oid define_view(RangeVar* name, List* columns) {
  CreateStmt* statement = makeNode(CreateStmt);
  statement->relation = name;
  statement->tableElts = columns;
  const Oid view = DefineRelation(statement, RELKIND_VIEW, InvalidOid, nullptr, nullptr).objectId;
  CommandCounterIncrement();
  return view;
}

Oid define_materialized_view(const char* name, Oid schema, Oid owner, const Query* query,
                             Oid model) {
  const auto like = relation_row(model);
  bool is_null = true;
  const Datum options = like ? SysCacheGetAttr(RELOID, required_row(RELOID, model),
                                               Anum_pg_class_reloptions, &is_null)
                             : 0;
  const Oid view = heap_create_with_catalog(
      name, schema, like ? like->reltablespace : InvalidOid, InvalidOid, InvalidOid, InvalidOid,
      owner, like ? like->relam : HEAP_TABLE_AM_OID, ExecCleanTypeFromTL(query->targetList), NIL,
      RELKIND_MATVIEW, RELPERSISTENCE_PERMANENT, false, false, ONCOMMIT_NOOP, is_null ? 0 : options,
      /*use_user_acl=*/false, false, true, InvalidOid, nullptr);
  CommandCounterIncrement();
  NewRelationCreateToastTable(view, 0);
  as_role(owner, [&] { StoreViewQuery(view, copy(query), false); });
  CommandCounterIncrement();
  mark_populated(view);
  return view;
}

void mark_populated(Oid view) {
  Relation relation = table_open(view, NoLock);
  SetMatViewPopulatedState(relation, true);
  table_close(relation, NoLock);
}

void add_view_columns(Oid view, const List* columns) {
  List* commands = NIL;
  for (ColumnDef* column : each<ColumnDef>(columns)) {
    AlterTableCmd* command = makeNode(AlterTableCmd);
    command->subtype = AT_AddColumnToView;
    command->def = as_node(column);
    commands = lappend(commands, command);
  }
  // Inside other DDL, the server would add the commands to an ALTER TABLE that is not there.
  without_command_collection([&] { AlterTableInternal(view, commands, true); });
  CommandCounterIncrement();
}

Query* without_rule_entries(Query* stored) {
#if PG_VERSION_NUM < 160000
  OffsetVarNodes(as_node(stored), -2, 0);
  stored->rtable = list_copy_tail(stored->rtable, 2);
#endif
  return stored;
}

void store_view_rule(Oid view, Query* query) {
  StoreViewQuery(view, query, true);
  CommandCounterIncrement();
}

}  // namespace livemv
