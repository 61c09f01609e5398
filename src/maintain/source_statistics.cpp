// A source's rows may be in many relations: partitions, children, or the members of a union. Each
// has its own size, indexes and statistics, and may number its columns differently.
#include "maintain/source_statistics.hpp"

#include "analysis/form/expression.hpp"
#include "catalog/options_index.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

// The density at the last VACUUM or ANALYZE, or else the densest, times the pages there are now.
double rows_in(Oid relid) {
  const auto row = relation_row(relid);
  if (!row || row->relkind == RELKIND_PARTITIONED_TABLE) return 0;
  double rows = std::max<double>(row->reltuples, 0);
  if (!is_heap_method(row->relam) || !ConditionalLockRelationOid(relid, AccessShareLock))
    return rows;
  if (Relation table = try_relation_open(relid, NoLock)) {
    const double width =
        get_rel_data_width(table, nullptr) + MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData);
    const double density = rows > 0 && row->relpages > 0 ? rows / row->relpages : BLCKSZ / width;
    rows = std::round(density * RelationGetNumberOfBlocks(table));
    relation_close(table, NoLock);
  }
  UnlockRelationOid(relid, AccessShareLock);
  return rows;
}

std::optional<Frequencies> analyzed(Oid relid, AttrNumber attno, bool inherited, double rows) {
  HeapTuple tuple = SearchSysCacheCopy3(STATRELATTINH, ObjectIdGetDatum(relid),
                                        Int16GetDatum(attno), BoolGetDatum(inherited));
  if (tuple == nullptr) return std::nullopt;
  const auto* column = form_of<FormData_pg_statistic>(tuple);
  if (column->stadistinct == 0 && column->stanullfrac < 1) return std::nullopt;
  const double distinct = std::max<double>(
      column->stadistinct > 0 ? column->stadistinct : -column->stadistinct * rows, 1);

  // The most common values come first.
  AttStatsSlot slot;
  get_attstatsslot(&slot, tuple, STATISTIC_KIND_MCV, InvalidOid, ATTSTATSSLOT_NUMBERS);
  const std::span<const float4> common(slot.numbers, slot.nnumbers);
  const double rest = 1 - column->stanullfrac - std::accumulate(common.begin(), common.end(), 0.0);
  const double other = std::max(rest, 0.0) / std::max(distinct - slot.nnumbers, 1.0);
  const double middle = distinct / 2;
  const Frequencies result{distinct,
                           middle < slot.nnumbers ? common[static_cast<size_t>(middle)] : other,
                           common.empty() ? other : common.front(), column->stanullfrac};
  free_attstatsslot(&slot);
  return result;
}

int position_of(const List* keys, const Node* key) {
  for (int i = 0; i < list_length(keys); ++i) {
    if (equal(list_nth(keys, i), key)) return i;
  }
  return -1;
}

// Where each of an index's keys is among `keys`, up to the first that is not there.
Vector<int> usable_prefix(const List* index_keys, const List* keys) {
  Vector<int> positions;
  for (const Node* key : each<Node>(index_keys)) {
    const int position = position_of(keys, key);
    if (position < 0) break;
    positions.push_back(position);
  }
  return positions;
}

Var* key_for_column(Oid table, AttrNumber attno) {
  Var* column = makeVar(1, attno, InvalidOid, -1, InvalidOid, 0);
  get_atttypetypmodcoll(table, attno, &column->vartype, &column->vartypmod, &column->varcollid);
  return column;
}

}  // namespace

Node* as_key(const void* expr) {
  return unlabelled(replace_nodes(expr, [](Node* node, int /*depth*/) -> Node* {
    const Var* var = as<Var>(node);
    if (var == nullptr) return nullptr;
    return as_node(makeVar(1, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0));
  }));
}

const char* index_statement(Oid table, const List* keys) {
  StringInfoData columns;
  initStringInfo(&columns);
  for (Node* key : each<Node>(keys)) {
    if (!OidIsValid(GetDefaultOpClass(exprType(key), BTREE_AM_OID))) continue;
    const char* separator = columns.len > 0 ? ", " : "";
    if (const Var* column = as<Var>(key)) {
      appendStringInfo(&columns, "%s%s", separator,
                       quote_identifier(get_attname(table, column->varattno, false)));
    } else if (tables_of(key) != nullptr && !contain_mutable_functions(key) &&
               !expression_returns_set(key)) {
      List* names = deparse_context_for(get_rel_name(table), table);
      appendStringInfo(&columns, "%s(%s)", separator, deparse_expression(key, names, false, false));
    }
  }
  if (columns.len == 0 || get_rel_relkind(table) == RELKIND_FOREIGN_TABLE) return nullptr;
  return psprintf("CREATE INDEX ON %s (%s)", qualified_name(table), columns.data);
}

SourceStatistics::SourceStatistics(const Source& source) : source_(source) {
  add_parts(source.relid, source.tables, nullptr);
  for (const Member& member : source.members) {
    if (member.is_pooled) add_parts(member.relid, member.tables, &member);
  }
}

void SourceStatistics::add_parts(Oid named, const Vector<Oid>& tables, const Member* member) {
  for (const Oid table : tables) {
    CHECK_FOR_INTERRUPTS();
    const double rows = rows_in(table);
    if (rows > 0) parts_.push_back({table, named, member, rows, indexes_on(table)});
    rows_ += rows;
  }
}

Vector<SourceStatistics::KnownIndex> SourceStatistics::indexes_on(Oid table) {
  Vector<KnownIndex> indexes;
  for (const Oid relid : indexes_of(table)) {
    HeapTuple row = cached_row(INDEXRELID, relid);
    if (row == nullptr) continue;
    const auto* index = form_of<FormData_pg_index>(row);
    if (!index->indisvalid || !heap_attisnull(row, Anum_pg_index_indpred, nullptr)) continue;
    const char* text = text_column(INDEXRELID, row, Anum_pg_index_indexprs);
    const List* expressions = text != nullptr ? cast<List>(stringToNode(text)) : NIL;
    List* keys = NIL;
    int next = 0;
    for (const AttrNumber attno : std::span(&index->indkey.values[0], index->indnkeyatts)) {
      keys = lappend(keys, attno != 0 ? as_node(key_for_column(table, attno))
                                      : as_key(list_nth(expressions, next++)));
    }
    indexes.push_back({relid, keys, index->indisunique});
  }
  return indexes;
}

// The key in the columns of `table`, which is the part or the relation that is named for it.
Node* SourceStatistics::key_in(const Part& part, Oid table, const Node* key) {
  if (part.member == nullptr && table == part.named) return as_node(key);
  return as_key(replace_nodes(key, [&](Node* node, int /*depth*/) -> Node* {
    const Var* var = as<Var>(node);
    if (var == nullptr || var->varattno <= 0) return nullptr;
    if (part.member != nullptr) {
      node = as_node(nth<TargetEntry>(part.member->rows->targetList, var->varattno - 1)->expr);
      if ((var = as<Var>(node)) == nullptr) return node;
    }
    const char* name = get_attname(part.named, var->varattno, false);
    return as_node(key_for_column(table, get_attnum(table, name)));
  }));
}

// Whether one value of the key is in one part alone: it is a member's label, or a partition key.
bool SourceStatistics::picks_part(const Part& part, const Node* key) {
  const Node* own = key_in(part, part.named, key);
  if (tables_of(own) == nullptr) return true;
  HeapTuple row = part.relid != part.named ? cached_row(PARTRELID, part.named) : nullptr;
  if (row == nullptr || !IsA(own, Var)) return false;
  const auto* scheme = form_of<FormData_pg_partitioned_table>(row);
  return scheme->partnatts == 1 && scheme->partattrs.values[0] == cast<Var>(own)->varattno;
}

bool SourceStatistics::may_see(Oid table, const Node* key) {
  bool may = check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
  if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
    for (const Var* column : nodes_in<Var>(list_of(key)))
      may &= pg_attribute_aclcheck(table, column->varattno, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
  }
  is_hidden_ |= !may;
  return may;
}

std::optional<Frequencies> SourceStatistics::frequencies_in(const Part& part, const Node* key) {
  const Node* own = key_in(part, part.relid, key);
  if (tables_of(own) == nullptr) return Frequencies{};
  for (const KnownIndex& index : part.indexes) {
    if (index.is_unique && list_length(index.keys) == 1 && list_member(index.keys, own))
      return Frequencies::even(part.rows);
  }
  if (!may_see(part.named, key_in(part, part.named, key))) return std::nullopt;
  if (const Var* column = as<Var>(own))
    return analyzed(part.relid, column->varattno, false, part.rows);
  for (const KnownIndex& index : part.indexes) {
    const auto attno = static_cast<AttrNumber>(position_of(index.keys, own) + 1);
    if (attno > 0) return analyzed(index.relid, attno, false, part.rows);
  }
  return std::nullopt;
}

// Every part is taken to have every value, unless the key picks the part or its values seldom
// repeat. Parts without statistics are taken to be like the others.
std::optional<Frequencies> SourceStatistics::combined_frequencies(const Node* key) {
  Frequencies total{0, 0, 0, 0};
  double rows = 0;
  for (const Part& part : parts_) {
    CHECK_FOR_INTERRUPTS();
    const std::optional<Frequencies> own = frequencies_in(part, key);
    if (!own) continue;
    const bool is_apart = own->distinct > part.rows / 2 || picks_part(part, key);
    const auto add = [](double& to, double more, bool sums) {
      to = sums ? to + more : std::max(to, more);
    };
    add(total.distinct, own->distinct, is_apart);
    add(total.median, own->median * part.rows, !is_apart);
    add(total.highest, own->highest * part.rows, !is_apart);
    total.nulls += own->nulls * part.rows;
    rows += part.rows;
  }
  if (rows == 0) return std::nullopt;
  return Frequencies{total.distinct, total.median / rows, total.highest / rows, total.nulls / rows};
}

std::optional<Frequencies> SourceStatistics::frequencies(const Node* key) {
  for (const auto& [seen, result] : known_) {
    if (equal(seen, key)) return result;
  }
  std::optional<Frequencies> result;
  if (source_.tables.size() > 1 && IsA(key, Var) && may_see(source_.relid, key))
    result = analyzed(source_.relid, cast<Var>(key)->varattno, true, rows_);
  if (!result) result = combined_frequencies(key);
  known_.emplace_back(key, result);
  return result;
}

double SourceStatistics::rows_read(const List* keys, const Vector<double>& shares,
                                   int sorted_by) const {
  double total = 0;
  double most_picked = 0;
  for (const Part& part : parts_) {
    CHECK_FOR_INTERRUPTS();
    List* own = NIL;
    bool is_picked = false;
    for (const Node* key : each<Node>(keys)) {
      own = lappend(own, key_in(part, part.relid, key));
      is_picked |= picks_part(part, key);
    }
    double least = part.rows;
    for (const KnownIndex& index : part.indexes) {
      const Vector<int> prefix = usable_prefix(index.keys, own);
      if (list_length(keys) > 1 && !prefix.empty() && prefix.front() == sorted_by) continue;
      double found = part.rows;
      for (const int i : prefix) {
        found *= shares[i] * (picks_part(part, nth<Node>(keys, i)) ? rows_ / part.rows : 1);
      }
      if (index.is_unique && std::ssize(prefix) == list_length(index.keys)) found = 1;
      least = std::min(least, found);
    }
    is_picked ? most_picked = std::max(most_picked, least) : total += least;
  }
  return total + most_picked;
}

Vector<const char*> SourceStatistics::missing_indexes(const List* keys) const {
  Vector<const char*> statements;
  Set<Oid> listed;
  for (const Part& part : parts_) {
    // An index on a partitioned table is made on its partitions. One on any other parent is not.
    const Oid table =
        get_rel_relkind(part.named) == RELKIND_PARTITIONED_TABLE ? part.named : part.relid;
    List* own = NIL;
    List* named = NIL;
    for (const Node* key : each<Node>(keys)) {
      if (tables_of(key_in(part, table, key)) == nullptr) continue;
      own = lappend(own, key_in(part, part.relid, key));
      named = lappend(named, key_in(part, table, key));
    }
    const bool exists = std::ranges::any_of(part.indexes, [&](const KnownIndex& index) {
      return std::ssize(usable_prefix(index.keys, own)) == list_length(own);
    });
    if (exists || !listed.insert(table).second) continue;
    if (const char* statement = index_statement(table, named)) statements.push_back(statement);
  }
  return statements;
}

}  // namespace livemv
