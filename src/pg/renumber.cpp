// A join lists the columns of its sides, so renumbering a range table entry renumbers each join
// above it in turn.
#include "pg/renumber.hpp"

#include "pg/catalogs.hpp"
#include "pg/range_table.hpp"

namespace livemv {
namespace {

// Returns false for a column that goes. Zero, for the whole relation, and system columns stay.
template <class Number>
bool renumber(Number& number, const Renumbering& numbers) {
  return number <= 0 || (number = numbers[number - 1]) != 0;
}

int entry_of(const Node* from_item) {
  const auto* join = as<JoinExpr>(from_item);
  return join != nullptr ? join->rtindex : cast<RangeTblRef>(from_item)->rtindex;
}

// `fresh` has something for each place that no old item takes.
List* rearranged(const List* items, const Renumbering& numbers, const List* fresh) {
  List* result = list_copy(fresh);
  for (int i = 0; i < list_length(items); ++i) {
    if (numbers[i] != 0) lfirst(list_nth_cell(result, numbers[i] - 1)) = list_nth(items, i);
  }
  return result;
}

void renumber_entry(Query* query, int rtindex, const Renumbering& numbers, const List* names);

// A join's columns are those of its USING, then the others of its left side, then of its right.
void follow_side(Query* query, const JoinExpr* join, bool is_left, const Renumbering& numbers,
                 const List* side_names) {
  RangeTblEntry* entry = rte_at(query, join->rtindex);
  List*& side = is_left ? entry->joinleftcols : entry->joinrightcols;
  const int merged = entry->joinmergedcols;
  const int first = is_left ? merged : list_length(entry->joinleftcols);
  const int old_end = first + list_length(side) - merged;

  List* columns = NIL;
  for (int i = 0; i < merged; ++i)
    columns = lappend_int(columns, numbers[list_nth_int(side, i) - 1]);
  List* names = list_truncate(list_copy(entry->eref->colnames), first);
  Map<int, AttrNumber> places;
  for (int number = 1; number <= list_length(side_names); ++number) {
    if (list_member_int(columns, number)) continue;
    columns = lappend_int(columns, number);
    names = lappend(names, list_nth(side_names, number - 1));
    places[number] = static_cast<AttrNumber>(list_length(names));
  }
  const int shift = list_length(names) - old_end;
  names = list_concat(names, list_copy_tail(entry->eref->colnames, old_end));

  Renumbering own;
  for (int i = 0; i < list_length(entry->joinaliasvars); ++i) {
    const bool is_of_side = i >= first && i < old_end;
    own.push_back(static_cast<AttrNumber>(
        is_of_side ? places[numbers[list_nth_int(side, merged + i - first) - 1]]
                   : i + 1 + (i < first ? 0 : shift)));
  }
  side = columns;
  List* unread = NIL;
  while (list_length(unread) < list_length(names))
    unread = lappend(unread, makeBoolConst(false, true));
  entry->joinaliasvars = rearranged(entry->joinaliasvars, own, unread);
  renumber_entry(query, join->rtindex, own, names);
}

void renumber_entry(Query* query, int rtindex, const Renumbering& numbers, const List* names) {
  check_stack_depth();
  const auto renumber_vars = [&](const void* tree, int above) {
    any_node(tree, [&](Node* node, int depth) {
      Var* var = as<Var>(node);
      if (var == nullptr || static_cast<int>(var->varlevelsup) != depth + above) return false;
      if (var->varno == rtindex) renumber(var->varattno, numbers);
      if (static_cast<int>(var->varnosyn) == rtindex) renumber(var->varattnosyn, numbers);
      return false;
    });
  };
  renumber_vars(query, 0);
  any_node(query, [&](Node* node, int depth) {
    if (const auto* other = as<RangeTblEntry>(node)) renumber_vars(other->joinaliasvars, depth);
    return false;
  });

  RangeTblEntry* entry = rte_at(query, rtindex);
  entry->eref->colnames = rearranged(entry->eref->colnames, numbers, names);
  if (entry->alias != nullptr && entry->alias->colnames != NIL)
    entry->alias->colnames = entry->eref->colnames;
  for (const JoinExpr* join : nodes_in<JoinExpr>(query->jointree, 0)) {
    const bool is_left = entry_of(join->larg) == rtindex;
    if (is_left || entry_of(join->rarg) == rtindex)
      follow_side(query, join, is_left, numbers, entry->eref->colnames);
  }
}

void renumber_in_rule(Oid reader, Oid view, const Renumbering& numbers, const List* names) {
  HeapTuple row = SearchSysCacheCopy2(RULERELNAME, ObjectIdGetDatum(reader),
                                      CStringGetDatum(ViewSelectRuleName));
  const void* actions = stringToNode(text_column(RULERELNAME, row, Anum_pg_rewrite_ev_action));
  for (Query* query : nodes_in<Query>(actions)) {
    for (int rtindex = 1; rtindex <= list_length(query->rtable); ++rtindex) {
      RangeTblEntry* entry = rte_at(query, rtindex);
      if (entry->rtekind != RTE_RELATION || entry->relid != view) continue;
      Bitmapset* selected = nullptr;
      for (int member = -1;
           (member = bms_next_member(selected_columns(query, entry), member)) >= 0;) {
        int number = member + FirstLowInvalidHeapAttributeNumber;
        if (renumber(number, numbers))
          selected = bms_add_member(selected, number - FirstLowInvalidHeapAttributeNumber);
      }
      set_selected_columns(query, entry, selected);
      renumber_entry(query, rtindex, numbers, names);
    }
  }
  Relation catalog = table_open(RewriteRelationId, RowExclusiveLock);
  int column = Anum_pg_rewrite_ev_action;
  Datum value = CStringGetTextDatum(nodeToString(actions));
  bool is_null = false;
  row = heap_modify_tuple_by_cols(row, RelationGetDescr(catalog), 1, &column, &value, &is_null);
  CatalogTupleUpdate(catalog, &row->t_self, row);
  table_close(catalog, RowExclusiveLock);
  CacheInvalidateRelcacheByRelid(reader);
}

template <class Row, class Number>
void renumber_rows(Oid catalog, Oid index, std::initializer_list<CatalogKey> keys,
                   Number Row::*column, const Renumbering& numbers) {
  edit_rows<Row>(catalog, index, keys, [&](Row& row) { return renumber(row.*column, numbers); });
}

}  // namespace

Renumbering renumbering_between(TupleDesc before, TupleDesc after) {
  Renumbering numbers;
  for (int i = 0; i < before->natts; ++i) {
    const int found = SPI_fnumber(after, NameStr(TupleDescAttr(before, i)->attname));
    numbers.push_back(static_cast<AttrNumber>(std::max(found, 0)));
  }
  return numbers;
}

void renumber_columns(Oid view, const Renumbering& numbers, const Set<Oid>& readers) {
  Vector<Node*> named(numbers.size() - std::ranges::count(numbers, 0));
  for (const auto* column : columns_of_relation(view)) {
    const AttrNumber number = numbers[column->attnum - 1];
    if (number != 0) named[number - 1] = as_node(makeString(pstrdup(NameStr(column->attname))));
  }
  List* names = NIL;
  for (Node* name : named) names = lappend(names, name);
  for (const Oid reader : readers) renumber_in_rule(reader, view, numbers, names);

  constexpr Oid relations = RelationRelationId;
  renumber_rows(AttributeRelationId, AttributeRelidNumIndexId, {{Anum_pg_attribute_attrelid, view}},
                &FormData_pg_attribute::attnum, numbers);
  renumber_rows(StatisticRelationId, StatisticRelidAttnumInhIndexId,
                {{Anum_pg_statistic_starelid, view}}, &FormData_pg_statistic::staattnum, numbers);
  renumber_rows(DescriptionRelationId, DescriptionObjIndexId,
                {{Anum_pg_description_objoid, view}, {Anum_pg_description_classoid, relations}},
                &FormData_pg_description::objsubid, numbers);
  renumber_rows(SecLabelRelationId, SecLabelObjectIndexId,
                {{Anum_pg_seclabel_objoid, view}, {Anum_pg_seclabel_classoid, relations}},
                &FormData_pg_seclabel::objsubid, numbers);
  renumber_rows(SharedDependRelationId, SharedDependDependerIndexId,
                {{Anum_pg_shdepend_dbid, MyDatabaseId},
                 {Anum_pg_shdepend_classid, relations},
                 {Anum_pg_shdepend_objid, view}},
                &FormData_pg_shdepend::objsubid, numbers);
  renumber_rows(DependRelationId, DependDependerIndexId,
                {{Anum_pg_depend_classid, relations}, {Anum_pg_depend_objid, view}},
                &FormData_pg_depend::objsubid, numbers);
  renumber_rows(DependRelationId, DependReferenceIndexId,
                {{Anum_pg_depend_refclassid, relations}, {Anum_pg_depend_refobjid, view}},
                &FormData_pg_depend::refobjsubid, numbers);
  edit_rows<FormData_pg_class>(relations, ClassOidIndexId, {{Anum_pg_class_oid, view}},
                               [&](FormData_pg_class& row) {
                                 return row.relnatts = static_cast<int16>(named.size()), true;
                               });
  CommandCounterIncrement();
}

}  // namespace livemv
