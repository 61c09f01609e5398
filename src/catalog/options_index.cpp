#include "catalog/options_index.hpp"

#include "catalog/extension.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

constexpr std::string_view name_prefix = "livemv_";
constexpr size_t id_digits = 16;

// The argument of the index's one expression, if that is a call of livemv.options.
const char* options_text(HeapTuple index_row, Oid options_function) {
  bool missing = false;
  const Datum stored = SysCacheGetAttr(INDEXRELID, index_row, Anum_pg_index_indexprs, &missing);
  if (missing) return nullptr;
  const List* expressions = cast<List>(stringToNode(TextDatumGetCString(stored)));
  const auto* call = as<FuncExpr>(linitial(expressions));
  if (call == nullptr || call->funcid != options_function) return nullptr;
  const auto* argument = as<Const>(linitial(call->args));
  if (argument == nullptr || argument->constisnull) return nullptr;
  return TextDatumGetCString(argument->constvalue);
}

// Whether it is the name of some id's options index.
bool is_plain_name(const char* name) {
  const auto parsed = parse_object_name(name);
  return parsed && parsed->label == nullptr;
}

void for_each_options_index(FunctionRef<void(Oid index)> visit) {
  const auto extension = find_extension();
  if (!extension) return;
  scan_rows<FormData_pg_depend>(DependRelationId, DependReferenceIndexId,
                                {{Anum_pg_depend_refclassid, ProcedureRelationId},
                                 {Anum_pg_depend_refobjid, extension->options_function}},
                                [&](const FormData_pg_depend& row) {
                                  if (row.classid == RelationRelationId) visit(row.objid);
                                });
}

Node* options_call(const Enrollment& enrollment) {
  Const* text = makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
                          CStringGetTextDatum(encode(enrollment)), false, false);
  return as_node(makeFuncExpr(extension_function("options"), INT4OID, list_of(text), InvalidOid,
                              DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL));
}

void create_index(Oid view, const Enrollment& enrollment) {
  auto* key = makeNode(IndexElem);
  key->expr = options_call(enrollment);
  key->indexcolname = pstrdup("options");
  auto* statement = makeNode(IndexStmt);
  statement->idxname = pstrdup(object_name(enrollment.id));
  statement->accessMethod = pstrdup("btree");
  statement->indexParams = list_of(key);
  statement->whereClause = makeBoolConst(false, false);
  define_index(view, statement);
}

// No row ever passes the predicate, so nothing depends on the value of the expression.
void replace_expression(Oid index, const Enrollment& enrollment) {
  Relation catalog = table_open(IndexRelationId, RowExclusiveLock);
  HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
  if (row == nullptr) elog(ERROR, "cache lookup failed for index %u", index);
  int column = Anum_pg_index_indexprs;
  Datum value = CStringGetTextDatum(nodeToString(list_of(options_call(enrollment))));
  bool is_null = false;
  row = heap_modify_tuple_by_cols(row, RelationGetDescr(catalog), 1, &column, &value, &is_null);
  with_snapshot([&] { CatalogTupleUpdate(catalog, &row->t_self, row); });
  table_close(catalog, RowExclusiveLock);
}

}  // namespace

const char* object_name(uint64 id, const char* label) {
  return psprintf("%s%016llx%s%s", name_prefix.data(), static_cast<unsigned long long>(id),
                  label != nullptr ? "_" : "", label != nullptr ? label : "");
}

std::optional<ObjectName> parse_object_name(const char* name) {
  const std::string_view text = name;
  if (!text.starts_with(name_prefix)) return std::nullopt;
  const char* digits = name + name_prefix.size();
  if (strspn(digits, "0123456789abcdef") != id_digits) return std::nullopt;
  const char* rest = digits + id_digits;
  if (*rest != '\0' && *rest != '_') return std::nullopt;
  return ObjectName{strtoull(digits, nullptr, 16), *rest == '_' ? rest + 1 : nullptr};
}

std::optional<OptionsIndex> read_options_index(Oid index) {
  const char* index_name = get_rel_name(index);
  const auto extension = index_name != nullptr ? find_extension() : std::nullopt;
  HeapTuple row = extension ? SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index)) : nullptr;
  if (row == nullptr) return std::nullopt;
  const Oid view = form_of<FormData_pg_index>(row)->indrelid;
  const bool is_valid = form_of<FormData_pg_index>(row)->indisvalid;
  const char* text = options_text(row, extension->options_function);
  ReleaseSysCache(row);

  if (text == nullptr || !can_be_live(get_rel_relkind(view))) return std::nullopt;
  auto enrollment = decode(text);
  if (!enrollment) return std::nullopt;
  // CREATE TABLE ... LIKE copies the index under another name, to a table that has no query. So
  // does REINDEX CONCURRENTLY, whose spare copy is never valid.
  const bool has_own_name = strcmp(index_name, object_name(enrollment->id)) == 0;
  if (!has_own_name &&
      (get_rel_relkind(view) != RELKIND_MATVIEW || is_plain_name(index_name) || !is_valid))
    return std::nullopt;
  return OptionsIndex{index, view, std::move(*enrollment)};
}

Vector<Oid> indexes_of(Oid relid) {
  Vector<Oid> indexes;
  scan_rows<FormData_pg_index>(
      IndexRelationId, IndexIndrelidIndexId, {{Anum_pg_index_indrelid, relid}},
      [&](const FormData_pg_index& row) { indexes.push_back(row.indexrelid); });
  std::sort(indexes.begin(), indexes.end());
  return indexes;
}

std::optional<OptionsIndex> find_options_index(Oid view) {
  if (!can_be_live(get_rel_relkind(view)) || !find_extension()) return std::nullopt;
  for (const Oid index : indexes_of(view)) {
    if (auto found = read_options_index(index)) return found;
  }
  return std::nullopt;
}

Vector<Oid> enrolled_views() {
  Set<Oid> views;
  for_each_options_index([&](Oid index) { views.insert(IndexGetRelation(index, true)); });
  views.erase(InvalidOid);
  return {views.begin(), views.end()};
}

Vector<Oid> views_with_id(uint64 id) {
  Vector<Oid> views;
  const char* usual = object_name(id);
  for_each_options_index([&](Oid index) {
    const char* name = get_rel_name(index);
    if (name == nullptr || (is_plain_name(name) && strcmp(name, usual) != 0)) return;
    const auto found = read_options_index(index);
    if (found && found->enrollment.id == id) views.push_back(found->view);
  });
  return views;
}

Vector<Oid> tables_with_id(uint64 id) {
  Vector<Oid> tables;
  scan_relations_named(object_name(id), [&](const FormData_pg_class& row) {
    const auto found = read_options_index(row.oid);
    if (found && get_rel_relkind(found->view) == RELKIND_RELATION) tables.push_back(found->view);
  });
  return tables;
}

bool any_enrolled_view() {
  const auto extension = find_extension();
  return extension && has_row(DependRelationId, DependReferenceIndexId,
                              {{Anum_pg_depend_refclassid, ProcedureRelationId},
                               {Anum_pg_depend_refobjid, extension->options_function}});
}

uint64 unused_id() {
  for (;;) {
    uint64 id = 0;
    if (!pg_strong_random(&id, sizeof(id))) elog(ERROR, "could not generate a random number");
    bool used = id == 0;
    scan_relations_named(object_name(id), [&](const FormData_pg_class&) { used = true; });
    if (!used) return id;
  }
}

void store_enrollment(Oid view, const Enrollment& enrollment) {
  LockRelationOid(view, ShareUpdateExclusiveLock);
  const auto stored = find_options_index(view);
  if (!stored) {
    create_index(view, enrollment);
  } else if (strcmp(encode(stored->enrollment), encode(enrollment)) != 0) {
    replace_expression(stored->index, enrollment);
    if (stored->enrollment.id != enrollment.id && is_plain_name(get_rel_name(stored->index))) {
      CommandCounterIncrement();
      RenameRelationInternal(stored->index, object_name(enrollment.id), true, true);
    }
    CacheInvalidateRelcacheByRelid(view);
    CommandCounterIncrement();
  }
}

}  // namespace livemv
