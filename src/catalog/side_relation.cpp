#include "catalog/side_relation.hpp"

#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/write_guard.hpp"
#include "pg/catalogs.hpp"
#include "pg/objects.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

constexpr size_t longest_label = 30;

Oid store_schema() {
  const auto extension = find_extension();
  return extension ? extension->store : InvalidOid;
}

const char* labelled_name(const LiveView& view, const char* label) {
  if (strlen(label) > longest_label) elog(ERROR, "label \"%s\" is too long", label);
  return object_name(view.id, label);
}

bool is_owned_by(Oid relid, Oid owner) {
  const auto row = relation_row(relid);
  return row && row->relowner == owner;
}

std::optional<ObjectName> object_name_of(Oid relid) {
  const char* name = get_rel_name(relid);
  return name != nullptr ? parse_object_name(name) : std::nullopt;
}

// A refresh and DDL on a source may both find that an object is missing. The caller must look for
// it again once it has this lock.
void lock_storage(const LiveView& view) {
  LockDatabaseObject(RewriteRelationId, view.relid, 0, ExclusiveLock);
}

bool is_locked_exclusively(Oid relid) {
  Relation relation = table_open(relid, AccessShareLock);
  const bool locked = CheckRelationLockedByMe(relation, AccessExclusiveLock, false);
  table_close(relation, AccessShareLock);
  return locked;
}

void announce_change(Oid view) {
  CacheInvalidateRelcacheByRelid(view);
  CommandCounterIncrement();
}

// Truncation takes an ACCESS EXCLUSIVE lock, which cancels queries on standbys.
Datum storage_options(const char* option_namespace) {
  DefElem* option =
      makeDefElem(pstrdup("vacuum_truncate"), as_node(makeString(pstrdup("off"))), -1);
  option->defnamespace = const_cast<char*>(option_namespace);
  std::array<char*, 2> allowed{option->defnamespace, nullptr};
  return transformRelOptions(0, list_of(option), option->defnamespace, allowed.data(), false,
                             false);
}

// Makes a query of typed NULLs. It serves as the relation's rule, from which pg_dump can make the
// relation again.
Query* typed_nulls(TupleDesc columns) {
  Query* query = make_select();
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    add_output(query, makeNullConst(column->atttypid, column->atttypmod, column->attcollation),
               NameStr(column->attname));
  }
  return query;
}

// Copies the columns without what a table's descriptor may carry, such as defaults and NOT NULL.
TupleDesc plain_columns(TupleDesc columns) {
  TupleDesc plain = CreateTemplateTupleDesc(columns->natts);
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    const auto number = static_cast<AttrNumber>(i + 1);
    TupleDescInitEntry(plain, number, NameStr(column->attname), column->atttypid, column->atttypmod,
                       0);
    TupleDescInitEntryCollation(plain, number, column->attcollation);
  }
  return plain;
}

bool is_scalar_domain(Oid type) {
  Oid stored = getBaseType(type);
  if (stored == type) return false;
  while (type_is_array(stored)) stored = getBaseType(get_element_type(stored));
  return get_typtype(stored) == TYPTYPE_BASE || get_typtype(stored) == TYPTYPE_ENUM;
}

bool forget_type(Oid catalog, Oid object, Oid type) {
  const bool found = deleteDependencyRecordsForSpecific(catalog, object, DEPENDENCY_NORMAL,
                                                        TypeRelationId, type) > 0;
  CommandCounterIncrement();
  return found;
}

// ALTER DOMAIN checks every column that depends on the domain, and ours may hold values that the
// sources no longer do. The relation's rule still keeps the domain from being dropped.
//
// ALTER TABLE refuses to rewrite a table whose row type is depended on, so the relation depends on
// the table instead. Any other composite type must go on knowing where its values are stored.
void hide_from_types(Oid relid) {
  for (const auto* column : columns_of_relation(relid)) {
    if (column->attisdropped) continue;
    const Oid type = column->atttypid;
    if (is_scalar_domain(type)) forget_type(RelationRelationId, relid, type);

    const Oid table = table_of_rows(type);
    if (!OidIsValid(table) || !forget_type(RelationRelationId, relid, type)) continue;
    forget_type(RewriteRelationId, get_rewrite_oid(relid, ViewSelectRuleName, false), type);
    const ObjectAddress side{RelationRelationId, relid, 0};
    const ObjectAddress source{RelationRelationId, table, 0};
    recordDependencyOn(&side, &source, DEPENDENCY_NORMAL);
    CommandCounterIncrement();
  }
}

void revoke_all(Oid relid) {
  Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
  HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
  bool is_null = true;
  const Datum grants =
      row != nullptr ? heap_getattr(row, Anum_pg_class_relacl, RelationGetDescr(catalog), &is_null)
                     : 0;
  if (!is_null) {
    LockRelationOid(relid, ShareUpdateExclusiveLock);
    Oid* grantees = nullptr;
    const int count = aclmembers(DatumGetAclPCopy(grants), &grantees);
    const Oid owner = form_of<FormData_pg_class>(row)->relowner;
    int column = Anum_pg_class_relacl;
    Datum none = 0;
    is_null = true;
    row = heap_modify_tuple_by_cols(row, RelationGetDescr(catalog), 1, &column, &none, &is_null);
    CatalogTupleUpdate(catalog, &row->t_self, row);
    updateAclDependencies(RelationRelationId, relid, 0, owner, count, grantees, 0, nullptr);
    CommandCounterIncrement();
  }
  table_close(catalog, RowExclusiveLock);
}

}  // namespace

Oid find_side_relation(const LiveView& view, const char* label) {
  const auto row = relation_row(get_relname_relid(labelled_name(view, label), store_schema()));
  const bool fits = row && row->relkind == RELKIND_MATVIEW && row->relowner == view.owner;
  return fits ? row->oid : InvalidOid;
}

Oid create_side_relation(const LiveView& view, const char* label, TupleDesc columns, Query* rule) {
  lock_storage(view);
  Oid relid = find_side_relation(view, label);
  if (OidIsValid(relid)) return relid;

  const auto create = [&] {
    relid = heap_create_with_catalog(
        labelled_name(view, label), store_schema(), get_rel_tablespace(view.relid), InvalidOid,
        InvalidOid, InvalidOid, view.owner, HEAP_TABLE_AM_OID, plain_columns(columns), NIL,
        RELKIND_MATVIEW, RELPERSISTENCE_PERMANENT, false, false, ONCOMMIT_NOOP,
        storage_options(nullptr), /*use_user_acl=*/false, false, true, InvalidOid, nullptr);
    CommandCounterIncrement();
    NewRelationCreateToastTable(relid, storage_options("toast"));
    StoreViewQuery(relid, rule != nullptr ? rule : typed_nulls(columns), false);
    CommandCounterIncrement();

    Relation relation = table_open(relid, AccessExclusiveLock);
    SetMatViewPopulatedState(relation, false);
    table_close(relation, NoLock);
  };
  // An extension's script may be running, and neither the relation nor its types are to be members.
  with_value(creating_extension, false,
             [&] { with_snapshot([&] { as_role(view.owner, create); }); });
  // The relation must be found again by its name and its owner alone.
  Assert(find_side_relation(view, label) == relid);
  hide_from_types(relid);
  announce_change(view.relid);
  return relid;
}

bool drop_side_objects(const LiveView& view, FunctionRef<bool(const char* label)> keep) {
  Vector<Oid> objects = indexes_of(view.relid);
  for (const Oid relid : side_relations_of(view.id)) {
    if (is_owned_by(relid, view.owner)) objects.push_back(relid);
  }

  bool dropped = false;
  for (const Oid object : objects) {
    const auto name = object_name_of(object);
    if (!name || name->label == nullptr || (name->id == view.id && keep(name->label))) continue;
    if (read_options_index(object)) continue;
    if (get_rel_relkind(object) == RELKIND_INDEX && !is_locked_exclusively(view.relid)) continue;
    lock_storage(view);
    if (relation_row(object)) drop_object(RelationRelationId, object, DROP_CASCADE);
    dropped = true;
  }
  if (dropped) announce_change(view.relid);
  return dropped;
}

Oid table_of_rows(Oid type) {
  const Oid relid = get_typ_typrelid(type_is_array(type) ? get_element_type(type) : type);
  const char kind = get_rel_relkind(relid);
  return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ? relid : InvalidOid;
}

void drop_side_relations_holding(Oid table) {
  const auto holds = [&](const FormData_pg_attribute* column) {
    return table_of_rows(column->atttypid) == table;
  };
  for (const Oid relid : relations_using(RelationRelationId, table)) {
    const auto name = object_name_of(relid);
    if (!name || name->label == nullptr || strcmp(name->label, holder_label) == 0 ||
        get_rel_namespace(relid) != store_schema() ||
        std::ranges::none_of(columns_of_relation(relid), holds)) {
      continue;
    }
    const Oid view = view_served_by(relid).value_or(InvalidOid);
    drop_object(RelationRelationId, relid, DROP_CASCADE);
    if (OidIsValid(view)) announce_change(view);
  }
}

Oid find_side_index(const LiveView& view, Oid relid, const char* label) {
  const Oid index = get_relname_relid(labelled_name(view, label), get_rel_namespace(relid));
  return OidIsValid(index) && IndexGetRelation(index, true) == relid ? index : InvalidOid;
}

Oid create_side_index(const LiveView& view, Oid relid, const char* label, const char* method,
                      const List* keys) {
  lock_storage(view);
  if (const Oid index = find_side_index(view, relid, label); OidIsValid(index)) return index;

  auto* statement = makeNode(IndexStmt);
  statement->idxname = pstrdup(labelled_name(view, label));
  statement->accessMethod = pstrdup(method);
  const Oid tablespace = get_rel_tablespace(relid);
  statement->tableSpace =
      get_tablespace_name(OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace);
  for (const Node* key : each<Node>(keys)) {
    IndexElem* element = IsA(key, IndexElem) ? copy(cast<IndexElem>(key)) : makeNode(IndexElem);
    if (element->expr == nullptr) element->expr = copy(key);
    element->indexcolname = pstrdup("key");
    statement->indexParams = lappend(statement->indexParams, element);
  }
  const Oid index = define_index(relid, statement);
  announce_change(view.relid);
  return index;
}

Vector<Oid> side_relations_of(uint64 id) {
  Vector<Oid> relations;
  const Oid store = store_schema();
  scan_relations_named(object_name(id, ""), [&](const FormData_pg_class& row) {
    if (row.relnamespace == store && row.relkind == RELKIND_MATVIEW) relations.push_back(row.oid);
  });
  return relations;
}

void drop_remains(Oid view, uint64 id, Oid owner) {
  if (!find_options_index(view)) drop_write_guard(view);
  for (const Oid index : indexes_of(view)) {
    const auto name = object_name_of(index);
    if (name && name->id == id && !read_options_index(index))
      drop_object(RelationRelationId, index);
  }
  if (!views_with_id(id).empty()) return;
  for (const Oid relid : side_relations_of(id)) {
    if (is_owned_by(relid, owner)) drop_object(RelationRelationId, relid, DROP_CASCADE);
  }
}

void secure_side_relations(uint64 id, Oid owner) {
  for (const Oid relid : side_relations_of(id)) {
    revoke_all(relid);
    hide_from_types(relid);
    if (is_owned_by(relid, owner)) continue;
    ATExecChangeOwner(relid, owner, /*recursing=*/true, AccessExclusiveLock);
    CommandCounterIncrement();
  }
}

bool is_shard_view(Oid relid) {
  const auto row = relation_row(relid);
  return row && row->relnamespace == store_schema() &&
         std::string_view(NameStr(row->relname)).starts_with(shard_view_name);
}

std::optional<Oid> view_served_by(Oid relid) {
  if (const auto options = read_options_index(relid)) return options->view;
  const auto name = object_name_of(relid);
  if (!name) return std::nullopt;
  if (get_rel_namespace(relid) == store_schema()) {
    const Vector<Oid> views = views_with_id(name->id);
    return views.empty() ? InvalidOid : views.front();
  }
  const auto options = find_options_index(IndexGetRelation(relid, true));
  if (!options || options->enrollment.id != name->id) return std::nullopt;
  return options->view;
}

}  // namespace livemv
