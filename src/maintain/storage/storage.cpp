// No catalog lists a view's side relations and indexes. Each is found by a label that is computed
// from the program, and whatever has no such label is dropped:
//
//   s1_5f3a09c2              the side relation of stage 1, and a hash of its layout
//   s1_5f3a09c2_k7d01e4b6    its locator, and a hash of the columns in that
//   s1_5f3a09c2_o00000000    the index by which it is read in order
//   rows_i0c9b22d1           an index on the view itself, for a fold's lookups
//
// Labels are a stored format. If one changes, existing views lose their storage until a refresh.
#include "maintain/storage/storage.hpp"

#include "analysis/definition/libraries.hpp"
#include "capture/feed.hpp"
#include "capture/journal.hpp"
#include "capture/own_changes.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/side_relation.hpp"
#include "maintain/compile/lookups.hpp"
#include "maintain/maintain.hpp"
#include "maintain/storage/row_key.hpp"
#include "maintain/storage/row_order.hpp"
#include "pg/catalogs.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

uint32 hash_columns(uint32 hash, const Columns& columns) {
  for (const int column : columns) hash = hash_combine(hash, murmurhash32(column + 1));
  return hash_combine(hash, columns.size());
}

// A whole row of a table is stored and hashed by the columns that the table has.
uint32 hash_fields(uint32 hash, Oid type) {
  const Oid table = table_of_rows(type);
  if (!OidIsValid(table)) return hash;
  for (const auto* field : columns_of_relation(table)) {
    hash = hash_combine(hash, field->atttypid);
  }
  return hash;
}

// An index must not outlive the library that ordered its strings.
uint32 hash_order(uint32 hash, TupleDesc columns, const Vector<OrderKey>& keys) {
  for (const OrderKey& key : keys) {
    const Oid collation = TupleDescAttr(columns, key.column)->attcollation;
    hash = hash_columns(hash,
                        {key.column, is_descending(columns, key) ? 1 : 0, key.nulls_first ? 1 : 0});
    if (OidIsValid(collation))
      hash = hash_combine(hash, static_cast<uint32>(hash_collation_library(collation)));
  }
  return hash;
}

// The definition's fingerprint tells definitions apart. This tells apart the programs of one.
uint32 hash_layout(const Program& program, InputId last) {
  const uint64 member = program.stage(last).member;
  uint32 hash = 0;
  for (InputId id = program.source_count(); id <= last; ++id) {
    const Stage& stage = program.stage(id);
    if (stage.member != member) continue;
    hash = hash_combine(hash, static_cast<uint32>(stage.kind->traits.id));
    for (int i = 0; i < stage.columns->natts; ++i) {
      const FormData_pg_attribute* column = TupleDescAttr(stage.columns, i);
      hash = hash_combine(hash_combine(hash, column->atttypid), column->atttypmod);
      hash = hash_fields(hash, column->atttypid);
    }
    for (const Columns& columns : stage.kind->traits.layout) hash = hash_columns(hash, columns);
    if (const std::optional<Ordering>& ordering = stage.kind->traits.ordered_by) {
      hash = hash_columns(hash, columns_of(ordering->partition));
      hash = hash_order(hash, stage.columns, ordering->order);
    }
  }
  return hash;
}

// Stages are counted within a union's member, so that the others keep their storage when it goes.
const char* relation_label(const Program& program, InputId stage) {
  const uint64 member = program.stage(stage).member;
  int number = 0;
  for (InputId id = program.source_count(); id < stage; ++id) {
    if (program.stage(id).member == member) ++number;
  }
  return psprintf("s%d_%08x", number, hash_layout(program, stage) ^ static_cast<uint32>(member));
}

const char* index_label(const Program& program, InputId stage, char kind, uint32 columns) {
  const char* relation = stage == program.view() ? "rows" : relation_label(program, stage);
  return psprintf("%s_%c%08x", relation, kind, columns);
}

// A composite value hashes differently once its type gains or loses an attribute.
uint32 hash_attributes(uint32 hash, TupleDesc columns) {
  check_stack_depth();
  for (int i = 0; i < columns->natts; ++i) {
    if (TupleDescAttr(columns, i)->attisdropped) continue;
    const Oid type = innermost_type(TupleDescAttr(columns, i)->atttypid);
    if (get_typtype(type) != TYPTYPE_COMPOSITE) continue;
    TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
    for (int field = 0; field < fields->natts; ++field) {
      hash = hash_combine(hash, TupleDescAttr(fields, field)->atttypid + 1);
    }
    hash = hash_attributes(hash, fields);
  }
  return hash;
}

const char* locator_label(const Program& program, InputId stage) {
  uint32 hash = hash_attributes(0, program.stage(stage).columns);
  for (const Columns& columns : locator_columns(program.stage(stage))) {
    hash = hash_columns(hash, columns);
  }
  return index_label(program, stage, 'k', hash);
}

Var* column_var(Oid relid, int column) {
  Oid type = InvalidOid;
  int32 typmod = -1;
  Oid collation = InvalidOid;
  const auto attno = static_cast<AttrNumber>(column + 1);
  get_atttypetypmodcoll(relid, attno, &type, &typmod, &collation);
  return makeVar(1, attno, type, typmod, collation, 0);
}

Node* hash_call(Oid relid, const Columns& columns) {
  List* arguments = NIL;
  for (size_t i = 0; i < std::min(columns.size(), RowKey::hashed_columns); ++i) {
    Var* column = column_var(relid, columns[i]);
    arguments = OidIsValid(column->vartype) ? lappend(arguments, column)
                                            : lappend(arguments, dropped_column_value());
  }
  if (arguments == NIL)
    return as_node(makeConst(INT4OID, -1, InvalidOid, 4, Int32GetDatum(0), false, true));
  return as_node(makeFuncExpr(extension_function("hash"), INT4OID, arguments, InvalidOid,
                              InvalidOid, COERCE_EXPLICIT_CALL));
}

List* locator_keys(Oid relid, const Stage& stage) {
  List* keys = NIL;
  for (const Columns& columns : locator_columns(stage))
    keys = lappend(keys, hash_call(relid, columns));
  return keys;
}

const char* ordered_label(const Program& program, InputId stage) {
  return index_label(program, stage, 'o', hash_attributes(0, program.stage(stage).columns));
}

List* ordered_keys(Oid relid, TupleDesc columns, const Ordering& ordering) {
  List* keys = NIL;
  if (!ordering.partition.empty()) keys = list_of(hash_call(relid, columns_of(ordering.partition)));
  for (const OrderKey& key : ordering.order) {
    IndexElem* element = makeNode(IndexElem);
    element->expr = as_node(column_var(relid, key.column));
    element->ordering = is_descending(columns, key) ? SORTBY_DESC : SORTBY_ASC;
    element->nulls_ordering = key.nulls_first ? SORTBY_NULLS_FIRST : SORTBY_NULLS_LAST;
    keys = lappend(keys, element);
  }
  return keys;
}

// The most bytes that a value can take, if its type says.
std::optional<int> longest_value(const Var* column) {
  int32 typmod = column->vartypmod;
  const Oid type = getBaseTypeAndTypmod(column->vartype, &typmod);
  const int length = get_typlen(type) > 0 ? get_typlen(type) : type_maximum_size(type, typmod);
  return length > 0 ? std::optional(length) : std::nullopt;
}

// A B-tree takes values of any type that is short; a hash index takes one of any length.
std::pair<const char*, List*> lookup_index(Oid relid, const Columns& columns) {
  List* ordered = NIL;
  List* hashed = NIL;
  int room = BLCKSZ / 4;
  for (const int column : columns) {
    Var* var = column_var(relid, column);
    const int length = longest_value(var).value_or(BLCKSZ);
    if (length <= room && OidIsValid(GetDefaultOpClass(var->vartype, BTREE_AM_OID))) {
      ordered = lappend(ordered, var);
      room -= length + MAXIMUM_ALIGNOF;
    } else if (OidIsValid(lookup_type_cache(var->vartype, TYPECACHE_HASH_PROC)->hash_proc)) {
      hashed = lappend(hashed, var);
    }
  }
  if (ordered != NIL) return {"btree", list_truncate(ordered, INDEX_MAX_KEYS)};
  return {"hash", list_truncate(hashed, 1)};
}

// A side relation's columns are named c1, c2 and so on, since a stage's names may repeat.
TupleDesc numbered(TupleDesc columns) {
  TupleDesc result = CreateTupleDescCopy(columns);
  for (int i = 0; i < result->natts; ++i) {
    namestrcpy(&TupleDescAttr(result, i)->attname, psprintf("c%d", i + 1));
  }
  return result;
}

class StorageBuilder {
 public:
  explicit StorageBuilder(const LiveView& view) : view_(view) {}

  void add_stages(const Program& program) {
    Map<InputId, Oid> relations;
    for (InputId id = program.source_count(); id < program.input_count(); ++id) {
      if (!program.is_stored(id)) continue;
      const Stage& stage = program.stage(id);
      const Oid relid =
          id == program.view() ? view_.relid : relation(relation_label(program, id), stage);
      relations[id] = relid;
      index(relid, locator_label(program, id), "btree", locator_keys(relid, stage));
      if (const std::optional<Ordering>& order = stage.kind->traits.ordered_by)
        index(relid, ordered_label(program, id), "btree",
              ordered_keys(relid, stage.columns, *order));
    }
    for (const auto& [input, columns] : lookups_of(program)) {
      if (program.is_source(input)) continue;
      const auto [method, keys] = lookup_index(relations[input], columns);
      const char* label = index_label(program, input, 'i', hash_columns(0, columns));
      if (keys != NIL) index(relations[input], label, method, keys);
    }
  }

  bool finish() {
    const bool dropped = drop_side_objects(view_, [&](const char* label) {
      return std::string_view(label).starts_with(journal_label) ||
             std::string_view(label).starts_with(feed_label) || strcmp(label, holder_label) == 0 ||
             labels_.contains(label);
    });
    return dropped || created_;
  }

 private:
  Oid relation(const char* label, const Stage& stage) {
    labels_.insert(label);
    const Oid relid = find_side_relation(view_, label);
    created_ |= !OidIsValid(relid);
    return OidIsValid(relid) ? relid : create_side_relation(view_, label, numbered(stage.columns));
  }

  void index(Oid relid, const char* label, const char* method, const List* keys) {
    labels_.insert(label);
    if (OidIsValid(find_side_index(view_, relid, label))) return;
    create_side_index(view_, relid, label, method, keys);
    created_ = true;
  }

  const LiveView& view_;
  Set<std::string_view> labels_;
  bool created_ = false;
};

}  // namespace

Vector<Columns> locator_columns(const Stage& stage) {
  if (stage.key_is_unique) return {stage.key};
  Columns others;
  for (int column = 0; column < stage.columns->natts; ++column) {
    if (std::count(stage.key.begin(), stage.key.end(), column) == 0) others.push_back(column);
  }
  if (stage.key.empty()) return {others};
  return {stage.key, others};
}

Storage find_storage(const LiveView& view, const Program& program, InputId stage) {
  const Oid relid = stage == program.view()
                        ? view.relid
                        : find_side_relation(view, relation_label(program, stage));
  if (!OidIsValid(relid)) return {};
  const bool is_ordered = program.stage(stage).kind->traits.ordered_by.has_value();
  return {relid, find_side_index(view, relid, locator_label(program, stage)),
          is_ordered ? find_side_index(view, relid, ordered_label(program, stage)) : InvalidOid};
}

bool prepare_storage(Oid relid) {
  const LiveView* view = find_live_view(relid);
  if (view == nullptr) return false;
  const bool new_journal = create_journal(*view);
  // A writer that found no journal has left no trace of its changes.
  if (new_journal && view->definition != nullptr) {
    for (const Source& source : view->definition->sources) {
      for (const Oid table : source.tables) LockRelationOid(table, ShareLock);
    }
  }
  prepare_feed(*view);
  if (view->problem != nullptr) return new_journal;
  StorageBuilder builder(*view);
  if (view->can.has_stages) builder.add_stages(compile(*view->definition));
  const bool changed = builder.finish() || new_journal;
  // An older snapshot would find the new relations empty.
  if (changed) amend_debt(relid, [](Debt& debt) { debt.new_generation = true; });
  CommandCounterIncrement();
  return changed;
}

}  // namespace livemv
