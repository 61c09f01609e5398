#include "analysis/proof/keys.hpp"

#include "analysis/definition/inheritance.hpp"
#include "pg/catalogs.hpp"
#include "pg/steps.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

// Keys hold across partitions, but not across inheritance children. A materialized view's hold
// for its stored rows alone, and a read of a stale one may compute others.
bool keys_hold(Oid relid, bool inherit) {
  const char kind = get_rel_relkind(relid);
  return kind == RELKIND_PARTITIONED_TABLE ||
         (kind == RELKIND_RELATION && family_of(relid, inherit).tables.size() == 1);
}

Vector<HeapTuple> whole_indexes(Oid relid) {
  Vector<HeapTuple> indexes;
  for (HeapTuple row :
       rows_with(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, relid)) {
    const auto* index = form_of<FormData_pg_index>(row);
    if (index->indisvalid && index->indislive &&
        heap_attisnull(row, Anum_pg_index_indpred, nullptr)) {
      indexes.push_back(row);
    }
  }
  return indexes;
}

const oidvector* oids_in(HeapTuple index, AttrNumber column) {
  bool is_null = false;
  return reinterpret_cast<oidvector*>(
      DatumGetPointer(SysCacheGetAttr(INDEXRELID, index, column, &is_null)));
}

Oid equality_of(Oid opclass) {
  HeapTuple row = cached_row(CLAOID, opclass);
  if (row == nullptr) return InvalidOid;
  const auto* form = form_of<FormData_pg_opclass>(row);
  if (form->opcmethod != BTREE_AM_OID) return InvalidOid;
  return get_opfamily_member(form->opcfamily, form->opcintype, form->opcintype,
                             BTEqualStrategyNumber);
}

// Whether values that the column's own equality calls equal are equal for the index too.
bool compares_as_column(HeapTuple row, int position) {
  const auto* index = form_of<FormData_pg_index>(row);
  HeapTuple attribute = SearchSysCacheCopyAttNum(index->indrelid, index->indkey.values[position]);
  if (attribute == nullptr) return false;
  const auto* column = form_of<FormData_pg_attribute>(attribute);
  const Oid equality = equality_of(oids_in(row, Anum_pg_index_indclass)->values[position]);
  return OidIsValid(equality) &&
         equality == equality_of(GetDefaultOpClass(column->atttypid, BTREE_AM_OID)) &&
         (column->attcollation == oids_in(row, Anum_pg_index_indcollation)->values[position] ||
          get_collation_isdeterministic(column->attcollation));
}

// A foreign key on partitioned tables is a tree of constraints, each with its own triggers.
bool triggers_fire(Oid constraint) {
  check_stack_depth();
  for (HeapTuple row : rows_with(TriggerRelationId, TriggerConstraintIndexId,
                                 Anum_pg_trigger_tgconstraint, constraint)) {
    const char enabled = form_of<FormData_pg_trigger>(row)->tgenabled;
    if (enabled != TRIGGER_FIRES_ON_ORIGIN && enabled != TRIGGER_FIRES_ALWAYS) return false;
  }
  return std::ranges::all_of(
      rows_with(ConstraintRelationId, ConstraintParentIndexId, Anum_pg_constraint_conparentid,
                constraint),
      [](HeapTuple child) { return triggers_fire(form_of<FormData_pg_constraint>(child)->oid); });
}

const FormData_pg_constraint* root_of(const FormData_pg_constraint* constraint) {
  while (OidIsValid(constraint->conparentid)) {
    HeapTuple parent = cached_row(CONSTROID, constraint->conparentid);
    if (parent == nullptr) return nullptr;
    constraint = form_of<FormData_pg_constraint>(parent);
  }
  return constraint;
}

// A cascade is an ordinary DELETE or UPDATE, which a BEFORE trigger or a rule can turn away.
bool action_may_be_cancelled(const FormData_pg_constraint* key) {
  const auto sets = [](char action) {
    return action == FKCONSTR_ACTION_SETNULL || action == FKCONSTR_ACTION_SETDEFAULT;
  };
  const bool deletes = key->confdeltype == FKCONSTR_ACTION_CASCADE;
  const bool updates = sets(key->confdeltype) || sets(key->confupdtype) ||
                       key->confupdtype == FKCONSTR_ACTION_CASCADE;
  if (!deletes && !updates) return false;
  const Family family = family_of(key->conrelid, true);
  for (const Oid table : family.tables) {
    for (HeapTuple row :
         rows_with(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, table)) {
      const int16 type = form_of<FormData_pg_trigger>(row)->tgtype;
      if (TRIGGER_FOR_ROW(type) && TRIGGER_FOR_BEFORE(type) &&
          ((deletes && TRIGGER_FOR_DELETE(type)) || (updates && TRIGGER_FOR_UPDATE(type)))) {
        return true;
      }
    }
  }
  return !rows_with(RewriteRelationId, RewriteRelRulenameIndexId, Anum_pg_rewrite_ev_class,
                    key->conrelid)
              .empty();
}

ForeignKey read_foreign_key(HeapTuple row) {
  int count = 0;
  std::array<AttrNumber, INDEX_MAX_KEYS> columns{};
  std::array<AttrNumber, INDEX_MAX_KEYS> referenced{};
  std::array<Oid, INDEX_MAX_KEYS> operators{};
  DeconstructFkConstraintRow(row, &count, columns.data(), referenced.data(), operators.data(),
                             nullptr, nullptr, nullptr, nullptr);
  const auto* constraint = form_of<FormData_pg_constraint>(row);
  return {constraint->oid,
          constraint->confrelid,
          {columns.begin(), columns.begin() + count},
          {referenced.begin(), referenced.begin() + count},
          {operators.begin(), operators.begin() + count}};
}

Vector<UniqueKey> read_unique_keys(Oid relid, bool inherit) {
  Vector<UniqueKey> keys;
  if (!keys_hold(relid, inherit)) return keys;
  bool has_primary = false;
  for (HeapTuple row : whole_indexes(relid)) {
    const auto* index = form_of<FormData_pg_index>(row);
    if (!index->indisunique || !index->indimmediate) continue;
    UniqueKey key{{}, true, get_index_constraint(index->indexrelid)};
    for (int i = 0; i < index->indnkeyatts && compares_as_column(row, i); ++i) {
      key.columns.push_back(index->indkey.values[i]);
      key.not_null &= has_valid_not_null(relid, index->indkey.values[i]);
    }
    if (std::cmp_not_equal(key.columns.size(), index->indnkeyatts)) continue;
    keys.insert(index->indisprimary ? keys.begin() : keys.end(), std::move(key));
    has_primary |= index->indisprimary;
  }
  std::sort(keys.begin() + (has_primary ? 1 : 0), keys.end(),
            [](const UniqueKey& a, const UniqueKey& b) {
              return a.columns.size() != b.columns.size() ? a.columns.size() < b.columns.size()
                                                          : a.columns < b.columns;
            });
  return keys;
}

Vector<ForeignKey> read_foreign_keys(Oid relid, bool inherit) {
  Vector<ForeignKey> keys;
  if (!keys_hold(relid, inherit)) return keys;
  for (HeapTuple row : rows_with(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
                                 Anum_pg_constraint_conrelid, relid)) {
    const auto* constraint = form_of<FormData_pg_constraint>(row);
    if (constraint->contype != CONSTRAINT_FOREIGN || !constraint->convalidated ||
        constraint->condeferrable || !is_enforced_equality(constraint)) {
      continue;
    }
    // The copy for one partition of the referenced table promises nothing by itself.
    const auto* root = root_of(constraint);
    if (root != nullptr && root->confrelid == constraint->confrelid && triggers_fire(root->oid) &&
        !action_may_be_cancelled(constraint)) {
      keys.push_back(read_foreign_key(row));
    }
  }
  return keys;
}

// What `read` gives for a table, remembered until anything at all is invalidated. A search asks for
// the same keys again and again, and each reading scans several catalogs.
template <class Key>
Vector<Key> remembered(Oid relid, bool inherit, Vector<Key> (*read)(Oid, bool)) {
  using Known = Map<std::pair<Oid, bool>, Vector<Key>>;
  static MemoryContext context = create_context(CacheMemoryContext, "livemv keys");
  static Known* known = nullptr;
  static Stamp known_at = 0;

  take_steps(microsecond / 2);
  const Stamp before = current_stamp();
  if (known_at == before) {
    if (const auto found = known->find({relid, inherit}); found != known->end())
      return found->second;
  }
  Vector<Key> keys;
  without_step_limit([&] { keys = read(relid, inherit); });
  if (current_stamp() != before) return keys;

  const InContext in_cache(context);
  if (std::exchange(known_at, 0) != before) {
    MemoryContextReset(context);
    known = create<Known>();
  }
  known->emplace(std::pair{relid, inherit}, Vector<Key>(keys));
  known_at = before;
  return keys;
}

}  // namespace

Vector<UniqueKey> unique_keys(Oid relid, bool inherit) {
  return remembered(relid, inherit, read_unique_keys);
}

Vector<ForeignKey> foreign_keys(Oid relid, bool inherit) {
  return remembered(relid, inherit, read_foreign_keys);
}

bool is_not_null(Oid relid, bool inherit, AttrNumber attno) {
  take_steps(microsecond / 2);
  if (attno <= 0 || !has_valid_not_null(relid, attno)) return false;
  const char* name = get_attname(relid, attno, true);
  return name != nullptr && std::ranges::all_of(family_of(relid, inherit).tables, [&](Oid table) {
           return get_rel_relkind(table) != RELKIND_FOREIGN_TABLE &&
                  (table == relid || has_valid_not_null(table, get_attnum(table, name)));
         });
}

bool equal_is_identical(Oid type, int32 typmod, Oid collation) {
  check_stack_depth();
  type = getBaseTypeAndTypmod(type, &typmod);
  if (const Oid element = get_element_type(type); OidIsValid(element)) {
    return equal_is_identical(element, typmod, collation);
  }
  if (type == NUMERICOID) return typmod >= 0;
  if (type == INTERVALOID || (type == BPCHAROID && typmod < 0)) return false;
  if (type == INT4RANGEOID || type == INT8RANGEOID || type == DATERANGEOID) return true;
  if (!OidIsValid(collation) && type_is_collatable(type)) return false;

  const TypeCacheEntry* entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
  if (!OidIsValid(entry->btree_opf)) return false;
  const Oid input = entry->btree_opintype;
  const Oid test = get_opfamily_proc(entry->btree_opf, input, input, BTEQUALIMAGE_PROC);
  return OidIsValid(test) &&
         DatumGetBool(OidFunctionCall1Coll(test, collation, ObjectIdGetDatum(input)));
}

bool has_index_on(Oid relid, AttrNumber attno) {
  return std::ranges::any_of(whole_indexes(relid), [&](HeapTuple row) {
    return form_of<FormData_pg_index>(row)->indkey.values[0] == attno;
  });
}

}  // namespace livemv
