// A materialized view's heap is emptied before its columns are edited, so that no row is ever read
// as what it is not. A rollback brings the old file back with the old catalog rows.
#include "pg/reshape.hpp"

#include "pg/catalogs.hpp"
#include "pg/column_versions.hpp"
#include "pg/heap_swaps.hpp"
#include "pg/objects.hpp"
#include "pg/query.hpp"
#include "pg/renumber.hpp"
#include "pg/rights.hpp"
#include "pg/view_text.hpp"

namespace livemv {
namespace {

using Object = std::pair<Oid, Oid>;  // a catalog, and an OID in it

// Zero stands for the relation as a whole.
Set<Object> users_of(Oid relid, const Vector<AttrNumber>& columns) {
  Set<Object> users;
  scan_rows<FormData_pg_depend>(
      DependRelationId, DependReferenceIndexId,
      {{Anum_pg_depend_refclassid, RelationRelationId}, {Anum_pg_depend_refobjid, relid}},
      [&](const FormData_pg_depend& row) {
        if (std::ranges::count(columns, row.refobjsubid) > 0) users.emplace(row.classid, row.objid);
      });
  return users;
}

// Invalid unless the object is the rule that defines a view.
Oid view_defined_by(const Object& object) {
  Oid view = InvalidOid;
  if (object.first != RewriteRelationId) return view;
  scan_rows<FormData_pg_rewrite>(RewriteRelationId, RewriteOidIndexId,
                                 {{Anum_pg_rewrite_oid, object.second}},
                                 [&](const FormData_pg_rewrite& rule) {
                                   if (rule.ev_type == '0' + CMD_SELECT) view = rule.ev_class;
                                 });
  return view;
}

bool has_same_type(const FormData_pg_attribute* one, const FormData_pg_attribute* other) {
  return one->atttypid == other->atttypid && one->atttypmod == other->atttypmod &&
         one->attcollation == other->attcollation;
}

// What it takes to make an index again.
struct IndexRecipe {
  const char* statement = nullptr;
  char* comment = nullptr;
  bool clustered = false;
  const char* name = nullptr;  // if it is to have another
};

IndexRecipe recipe_of(Oid index) {
  IndexRecipe recipe;
  with_fixed_syntax([&] { recipe.statement = pg_get_indexdef_string(index); });
  recipe.comment = GetComment(index, RelationRelationId, 0);
  recipe.clustered = get_index_isclustered(index);
  return recipe;
}

Oid make_index(Oid view, const IndexRecipe& recipe) {
  Oid index = InvalidOid;
  with_fixed_syntax([&] {
    as_role(owner_of_relation(view), [&] {
      const auto* raw = nth<RawStmt>(raw_parser(recipe.statement, RAW_PARSE_DEFAULT), 0);
      IndexStmt* statement = transformIndexStmt(view, cast<IndexStmt>(raw->stmt), recipe.statement);
      statement->idxcomment = recipe.comment;
      if (recipe.name != nullptr) statement->idxname = pstrdup(recipe.name);
      statement->reset_default_tblspc = true;
      index = define_index(view, statement);
    });
  });
  if (!recipe.clustered) return index;
  Relation relation = table_open(view, NoLock);
  mark_index_clustered(relation, index, true);
  table_close(relation, NoLock);
  CommandCounterIncrement();
  return index;
}

// Statistics on plain columns hold no type but in their data.
bool clear_statistics(Oid object) {
  if (!heap_attisnull(required_row(STATEXTOID, object), Anum_pg_statistic_ext_stxexprs, nullptr)) {
    return false;
  }
  for (const bool inherited : {false, true}) RemoveStatisticsDataById(object, inherited);
  return true;
}

void refuse_for(Oid view, const Object& user) {
  const ObjectAddress address{user.first, user.second, 0};
  const char* description = getObjectDescription(&address, false);
  ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
          errmsg("cannot change a column of \"%s\" because %s depends on it", get_rel_name(view),
                 description),
          errhint("Drop %s, and create it again afterwards.", description));
}

bool is_index(const Object& object) {
  return object.first == RelationRelationId && get_rel_relkind(object.second) == RELKIND_INDEX;
}

Vector<IndexRecipe> release_columns(Oid view, const ColumnChanges& changes,
                                    FunctionRef<bool(Oid)> is_disposable) {
  Vector<IndexRecipe> recipes;
  for (const Object& user : users_of(view, changes.all())) {
    if (is_index(user)) {
      if (!is_disposable(user.second) && outlasts(user.second, changes))
        recipes.push_back(recipe_of(user.second));
      drop_object(user.first, user.second);
    } else if (user.first == StatisticExtRelationId ? !clear_statistics(user.second)
                                                    : !OidIsValid(view_defined_by(user))) {
      refuse_for(view, user);
    }
  }
  return recipes;
}

void empty_heap(Oid view) {
  Relation relation = table_open(view, NoLock);
  SetMatViewPopulatedState(relation, false);
  const FormData_pg_class row = *relation_row(view);
  table_close(relation, NoLock);
  const Oid heap =
      make_new_heap(view, row.reltablespace, row.relam, row.relpersistence, AccessExclusiveLock);
  with_swaps(Swaps::known, [&] {
    finish_heap_swap(view, heap, false, false, false, true, RecentXmin, ReadNextMultiXactId(),
                     row.relpersistence);
  });
  CommandCounterIncrement();
}

void record_type(Oid view, const FormData_pg_attribute& column) {
  const ObjectAddress depender{RelationRelationId, view, column.attnum};
  const ObjectAddress type{TypeRelationId, column.atttypid, 0};
  const ObjectAddress collation{CollationRelationId, column.attcollation, 0};
  recordDependencyOn(&depender, &type, DEPENDENCY_NORMAL);
  if (OidIsValid(column.attcollation)) recordDependencyOn(&depender, &collation, DEPENDENCY_NORMAL);
}

void forget_type(Oid view, AttrNumber attno) {
  Relation catalog = table_open(DependRelationId, RowExclusiveLock);
  scan_catalog(DependRelationId, DependDependerIndexId,
               {{Anum_pg_depend_classid, RelationRelationId}, {Anum_pg_depend_objid, view}},
               [&](HeapTuple row, TupleDesc) {
                 if (form_of<FormData_pg_depend>(row)->objsubid != attno) return;
                 CatalogTupleDelete(catalog, &row->t_self);
               });
  table_close(catalog, RowExclusiveLock);
}

void retype_column(Oid view, const FormData_pg_attribute& wanted) {
  Relation catalog = table_open(AttributeRelationId, RowExclusiveLock);
  HeapTuple row = SearchSysCacheCopyAttNum(view, wanted.attnum);
  auto* column = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row));
  column->atttypid = wanted.atttypid;
  column->atttypmod = wanted.atttypmod;
  column->attcollation = wanted.attcollation;
  column->attndims = wanted.attndims;
  column->attlen = wanted.attlen;
  column->attbyval = wanted.attbyval;
  column->attalign = wanted.attalign;
  column->attstorage = wanted.attstorage;
  column->attcompression = wanted.attcompression;
  CatalogTupleUpdate(catalog, &row->t_self, row);
  table_close(catalog, RowExclusiveLock);

  forget_type(view, wanted.attnum);
  record_type(view, wanted);
  RemoveStatistics(view, wanted.attnum);
}

void add_column(Oid view, const FormData_pg_attribute& wanted) {
  insert_column_row(view, wanted);
  record_type(view, wanted);

  Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
  HeapTuple row = required_row(RELOID, view);
  reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relnatts = wanted.attnum;
  CatalogTupleUpdate(catalog, &row->t_self, row);
  table_close(catalog, RowExclusiveLock);
  CommandCounterIncrement();
}

void check_types(Oid view, TupleDesc columns, bool retypes) {
  Relation relation = table_open(view, NoLock);
  const Oid row_type = relation->rd_rel->reltype;
  CheckAttributeNamesTypes(columns, relation->rd_rel->relkind, 0);
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    CheckAttributeType(NameStr(column->attname), column->atttypid, column->attcollation,
                       list_make1_oid(row_type), 0);
  }
  if (retypes) find_composite_type_dependencies(row_type, relation, nullptr);
  table_close(relation, NoLock);
}

// A stored expression may hold a value of the view's row type, or build one. A column of the type
// is the server's to refuse, and another view's query is the caller's.
void refuse_users_of_type(Oid view, Oid type) {
  check_stack_depth();
  Set<Object> users;
  scan_rows<FormData_pg_depend>(
      DependRelationId, DependReferenceIndexId,
      {{Anum_pg_depend_refclassid, TypeRelationId}, {Anum_pg_depend_refobjid, type}},
      [&](const FormData_pg_depend& row) { users.emplace(row.classid, row.objid); });
  for (const Object& user : users) {
    if (user.first == TypeRelationId) {
      refuse_users_of_type(view, user.second);
    } else if (user.first == ProcedureRelationId) {
      HeapTuple row = required_row(PROCOID, user.second);
      if (!heap_attisnull(row, Anum_pg_proc_prosqlbody, nullptr) ||
          !heap_attisnull(row, Anum_pg_proc_proargdefaults, nullptr))
        refuse_for(view, user);
    } else if (!OidIsValid(view_defined_by(user)) &&
               (user.first != RelationRelationId || is_index(user))) {
      refuse_for(view, user);
    }
  }
}

// A column that is added goes to the end first, and then to its place.
void edit_columns(Oid view, TupleDesc after, const ColumnChanges& changes) {
  Renumbering numbers = changes.numbers;
  const auto as_column = [&](int number, size_t attno) {
    FormData_pg_attribute column = *TupleDescAttr(after, number - 1);
    column.attnum = static_cast<AttrNumber>(attno);
    return column;
  };
  for (const AttrNumber attno : changes.retyped)
    retype_column(view, as_column(numbers[attno - 1], attno));
  CommandCounterIncrement();
  for (int number = 1; number <= after->natts; ++number) {
    if (std::ranges::count(changes.numbers, number) > 0) continue;
    numbers.push_back(static_cast<AttrNumber>(number));
    add_column(view, as_column(number, numbers.size()));
  }
  // Columns that are about to move get one version, so that they are in order all the way.
  if (!changes.all().empty())
    renew_versions_from(view, changes.renumbers() ? 1 : changes.retyped.front());
  if (changes.renumbers()) {
    Set<Oid> readers = views_using(view, every_column(view));
    readers.erase(view);
    renumber_columns(view, numbers, readers);
  }
}

}  // namespace

ColumnChanges::ColumnChanges(TupleDesc before, TupleDesc after)
    : numbers(renumbering_between(before, after)), widens(after->natts > before->natts) {
  for (int index = 0; index < before->natts; ++index) {
    const auto attno = static_cast<AttrNumber>(index + 1);
    const AttrNumber number = numbers[index];
    if (number != attno) (number == 0 ? dropped : moved).push_back(attno);
    if (number != 0 &&
        !has_same_type(TupleDescAttr(before, attno - 1), TupleDescAttr(after, number - 1)))
      retyped.push_back(attno);
  }
}

Vector<AttrNumber> ColumnChanges::all() const {
  Vector<AttrNumber> columns = dropped;
  columns.insert(columns.end(), moved.begin(), moved.end());
  columns.insert(columns.end(), retyped.begin(), retyped.end());
  return columns;
}

Vector<AttrNumber> every_column(Oid view) {
  Vector<AttrNumber> columns{0};
  for (const auto* column : columns_of_relation(view)) columns.push_back(column->attnum);
  return columns;
}

void check_columns(Oid view, TupleDesc after) {
  const ColumnChanges changes(columns_of_view(view), after);
  if (!changes.all().empty()) refuse_users_of_type(view, get_rel_type_id(view));
  check_types(view, after, !changes.all().empty());
  if (!changes.renumbers()) return;
  // Even an object that uses no column may list them all, in a join.
  const Set<Object> of_columns = users_of(view, changes.all());
  for (const Object& user : users_of(view, every_column(view))) {
    const bool has_query = user.first == RewriteRelationId || user.first == ProcedureRelationId ||
                           user.first == PolicyRelationId;
    if ((has_query || of_columns.contains(user)) && !is_index(user) &&
        !OidIsValid(view_defined_by(user)))
      refuse_for(view, user);
  }
}

bool outlasts(Oid index, const ColumnChanges& changes) {
  if (!users_of(IndexGetRelation(index, false), changes.dropped)
           .contains({RelationRelationId, index}))
    return true;
  ereport(NOTICE, errmsg("index \"%s\" goes with its column", get_rel_name(index)));
  return false;
}

Oid copy_index(Oid index, Oid view, const char* name) {
  IndexRecipe recipe = recipe_of(index);
  recipe.name = name;
  return make_index(view, recipe);
}

TupleDesc columns_of_view(Oid view) {
  Relation relation = table_open(view, AccessShareLock);
  TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(relation));
  table_close(relation, NoLock);
  return columns;
}

TupleDesc columns_for(Oid view, const Query* query) {
  TupleDesc columns = ExecCleanTypeFromTL(query->targetList);
  TupleDesc now = columns_of_view(view);
  for (int i = 0; i < std::min(columns->natts, now->natts); ++i) {
    TupleDescAttr(columns, i)->attname = TupleDescAttr(now, i)->attname;
  }
  return columns;
}

Vector<AttrNumber> retyped_columns(TupleDesc before, TupleDesc after) {
  Vector<AttrNumber> retyped;
  for (int i = 0; i < std::min(before->natts, after->natts); ++i) {
    if (!has_same_type(TupleDescAttr(before, i), TupleDescAttr(after, i)))
      retyped.push_back(TupleDescAttr(before, i)->attnum);
  }
  return retyped;
}

const char* type_of_column(TupleDesc columns, AttrNumber attno) {
  const auto* column = TupleDescAttr(columns, attno - 1);
  const char* type = format_type_with_typemod(column->atttypid, column->atttypmod);
  const Oid collation = column->attcollation;
  if (!OidIsValid(collation) || collation == get_typcollation(column->atttypid)) return type;
  return psprintf("%s COLLATE %s", type, generate_collation_name(collation));
}

Set<Oid> views_using(Oid relid, const Vector<AttrNumber>& columns) {
  Set<Oid> views;
  for (const Object& user : users_of(relid, columns)) {
    if (const Oid view = view_defined_by(user); OidIsValid(view)) views.insert(view);
  }
  return views;
}

void replace_view_query(Oid view, const Query* query, TupleDesc columns, Heap heap,
                        FunctionRef<bool(Oid)> is_disposable) {
  require_not_in_use(view, "redefine");
  check_columns(view, columns);
  const ColumnChanges changes(columns_of_view(view), columns);
  if (changes.none()) return replace_view_query(view, query);

  const Vector<IndexRecipe> recipes = release_columns(view, changes, is_disposable);
  const bool empties = heap == Heap::outdated && get_rel_relkind(view) == RELKIND_MATVIEW;
  if (empties) empty_heap(view);
  edit_columns(view, columns, changes);
  if (empties) NewRelationCreateToastTable(view, 0);
  CommandCounterIncrement();
  replace_view_query(view, query);
  for (const IndexRecipe& recipe : recipes) make_index(view, recipe);
}

void replace_view_query(Oid view, const Query* query) {
  Query* named = copy(query);
  AttrNumber attno = 0;
  for (TargetEntry* output : each<TargetEntry>(outputs_of(named))) {
    output->resname = get_attname(view, ++attno, false);
  }
  as_role(owner_of_relation(view), [&] { StoreViewQuery(view, named, true); });
  CacheInvalidateRelcacheByRelid(view);
  CommandCounterIncrement();
}

}  // namespace livemv
