#include "advise/print.hpp"

#include "advise/parameters.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"
#include "pg/scoped.hpp"
#include "pg/view_text.hpp"

namespace livemv::advise {
namespace {

constexpr int max_keys_in_name = 3;

bool has_name(const Vector<const char*>& names, const char* name) {
  return std::ranges::any_of(names, [&](const char* other) { return strcmp(other, name) == 0; });
}

// `first_second`, cut to fit, and with a number if that is in use.
const char* free_name(const char* first, const char* second, FunctionRef<bool(const char*)> used) {
  const char* name = makeObjectName(first, second, nullptr);
  for (int number = 2; used(name); ++number)
    name = makeObjectName(first, second, psprintf("%d", number));
  return name;
}

// The unit of a date_trunc or the field of a JSON value, the function, or "test".
const char* label_of(const Node* expr) {
  if (const auto* call = as<Aggref>(expr)) return get_func_name(call->aggfnoid);
  if (IsA(expr, Var)) return nullptr;
  if (exprType(expr) == BOOLOID) return "test";
  const auto* call = as<FuncExpr>(expr);
  for (const Node* operand : each<Node>(operands_of(expr))) {
    const auto* word = as<Const>(operand);
    if (word == nullptr || word->consttype != TEXTOID || word->constisnull) continue;
    const std::string_view label = TextDatumGetCString(word->constvalue);
    const auto is_lower = [](char letter) { return letter >= 'a' && letter <= 'z'; };
    if (!label.empty() && std::ranges::all_of(label, is_lower)) return label.data();
  }
  return call != nullptr ? get_func_name(call->funcid) : "value";
}

const char* take_name(const char* first, const char* second, Vector<const char*>& taken) {
  taken.push_back(
      free_name(first, second, [&](const char* name) { return has_name(taken, name); }));
  return taken.back();
}

void add_named_output(Query* query, const Node* expr, Vector<const char*>& names) {
  const auto* call = as<Aggref>(expr);
  const List* columns = columns_read(call != nullptr ? as_node(call->args) : expr);
  const char* column = nullptr;
  if (columns != NIL) {
    const auto* first = nth<Var>(columns, 0);
    column = get_rte_attribute_name(rte_at(query, first->varno), first->varattno);
  }
  const char* first = column;
  const char* second = label_of(expr);
  if (call != nullptr || column == nullptr) std::swap(first, second);
  add_output(query, expr, take_name(first, second, names));
}

// The query's outputs so far are the keys.
void add_sets(Query* query, const Sketch& sketch, Vector<const char*>& names) {
  List* sets = NIL;
  for (const Grouping& grouping : sketch.groupings) {
    List* members = NIL;
    for (const TargetEntry* key : each<TargetEntry>(query->targetList)) {
      if (list_member(grouping.keys, key->expr)) members = lappend_int(members, key->resno);
    }
    const GroupingSetKind kind = members != NIL ? GROUPING_SET_SIMPLE : GROUPING_SET_EMPTY;
    sets = lappend(sets, makeGroupingSet(kind, members, -1));
  }
  query->groupingSets = list_of(makeGroupingSet(GROUPING_SET_SETS, sets, -1));
  GroupingFunc* which = makeNode(GroupingFunc);
  which->args = sketch.keys();
  add_output(query, which, take_name("grouping", "set", names));
}

Query* with_unique_names(const Query* statement) {
  Query* query = copy(statement);
  Vector<const char*> names;
  for (TargetEntry* output : each<TargetEntry>(outputs_of(query))) {
    const bool is_named = output->resname != nullptr && strcmp(output->resname, "?column?") != 0;
    output->resname = pstrdup(take_name(is_named ? output->resname : "value", nullptr, names));
  }
  return query;
}

struct FromItem {
  Node* node;
  int entry;
  Relids tables;
};

// Returns the positions of the side's columns that the join has too.
List* add_join_columns(Query* query, RangeTblEntry* join, int side) {
  const RangeTblEntry* entry = rte_at(query, side);
  List* positions = NIL;
  AttrNumber attno = 0;
  for (String* name : each<String>(entry->eref->colnames)) {
    ++attno;
    if (name->sval[0] == '\0') continue;  // dropped
    const void* column = entry->rtekind == RTE_JOIN ? list_nth(entry->joinaliasvars, attno - 1)
                                                    : column_of(query, side, attno);
    join->joinaliasvars = lappend(join->joinaliasvars, as_node(column));
    join->eref->colnames = lappend(join->eref->colnames, name);
    positions = lappend_int(positions, attno);
  }
  return positions;
}

FromItem join(Query* query, JoinType type, const FromItem& left, const FromItem& right,
              const List* conditions) {
  Node* on = conditions != NIL || type != JOIN_INNER ? all_of(conditions) : nullptr;
  JoinExpr* node = make_join(query, type, left.node, right.node, on);
  RangeTblEntry* entry = rte_at(query, node->rtindex);
  entry->joinleftcols = add_join_columns(query, entry, left.entry);
  entry->joinrightcols = add_join_columns(query, entry, right.entry);
  return {as_node(node), node->rtindex, bms_union(left.tables, right.tables)};
}

FromItem table_item(int table) { return {make_from_item(table), table, bms_make_singleton(table)}; }

// The conditions that tie a table to those before it.
List* links(const List* conditions, Relids before, int table) {
  List* found = NIL;
  for (Node* condition : each<Node>(conditions)) {
    Relids read = tables_of(condition);
    if (bms_is_member(table, read) && bms_is_subset(bms_del_member(read, table), before))
      found = lappend(found, condition);
  }
  return found;
}

// Sets `rest` to the group's conditions that went into no ON clause.
FromItem item_for(Query* query, const JoinGroup& group, List*& rest) {
  check_stack_depth();
  rest = list_copy(group.conditions);
  FromItem item = table_item(bms_next_member(group.tables, -1));
  for (Relids left; !bms_is_empty(left = bms_difference(group.tables, item.tables));) {
    int next = bms_next_member(left, -1);
    while (next >= 0 && links(rest, item.tables, next) == NIL) next = bms_next_member(left, next);
    if (next < 0) next = bms_next_member(left, -1);
    const List* on = links(rest, item.tables, next);
    rest = list_difference_ptr(rest, on);
    item = join(query, JOIN_INNER, item, table_item(next), on);
  }
  for (const JoinGroup* optional : group.optional) {
    List* on = NIL;
    const FromItem right = item_for(query, *optional, on);
    item = join(query, JOIN_LEFT, item, right, on);
  }
  return item;
}

const char* suffix_for(const Sketch& sketch) {
  if (sketch.verbatim != nullptr) return "report";
  if (sketch.has_sets()) return "rollups";
  const char* suffix = sketch.keys() != NIL ? "by" : "totals";
  for (const TargetEntry* output : each<TargetEntry>(query_of(sketch)->targetList)) {
    if (output->ressortgroupref != 0 && output->resno <= max_keys_in_name)
      suffix = psprintf("%s_%s", suffix, output->resname);
  }
  return suffix;
}

// Beside the table if the caller may create there, and otherwise where its objects go.
Oid schema_for(Oid table) {
  const Oid schema = get_rel_namespace(table);
  if (DatumGetBool(DirectFunctionCall2(has_schema_privilege_id, ObjectIdGetDatum(schema),
                                       CStringGetTextDatum("CREATE")))) {
    return schema;
  }
  const List* path = search_path_schemas();
  return path != NIL && !isAnyTempNamespace(linitial_oid(path)) ? linitial_oid(path) : schema;
}

// Where standard_conforming_strings is off, the backslash in 'a\' would not let the string end, and
// the next constant, which may come from a table's rows, would be read as SQL. E'a\\' is safe.
const char* with_escape_strings(std::string_view sql) {
  StringInfoData result;
  initStringInfo(&result);
  while (!sql.empty()) {
    const char quote = sql[0];
    size_t length = 1;
    if (quote == '\'' || quote == '"') {
      // A doubled quote is part of the string or name.
      length = 0;
      while (sql.substr(length).starts_with(quote)) length = sql.find(quote, length + 1) + 1;
    }
    const std::string_view token = sql.substr(0, length);
    const bool escapes = quote == '\'' && token.find('\\') != token.npos;
    if (escapes) appendStringInfoChar(&result, 'E');
    for (const char letter : token) {
      if (escapes && letter == '\\') appendStringInfoChar(&result, letter);
      appendStringInfoChar(&result, letter);
    }
    sql.remove_prefix(length);
  }
  return result.data;
}

}  // namespace

Query* query_of(const Sketch& sketch) {
  if (sketch.verbatim != nullptr) return with_unique_names(sketch.verbatim);
  Assert(!has_parameter(sketch.filters));  // a view's conditions hold for every execution
  Query* query = make_select();
  query->rtable = copy(sketch.tables);
  List* rest = NIL;
  query->jointree->fromlist = list_of(item_for(query, *sketch.from, rest).node);
  rest = list_concat(rest, sketch.filters);
  if (rest != NIL) query->jointree->quals = all_of(rest);

  Vector<const char*> names;
  for (const Node* key : each<Node>(sketch.keys())) {
    add_named_output(query, key, names);
    add_group_key(query, cast<TargetEntry>(llast(query->targetList)));
  }
  if (sketch.has_sets()) add_sets(query, sketch, names);
  for (const Node* call : each<Node>(sketch.aggregates)) add_named_output(query, call, names);
  query->hasAggs = sketch.aggregates != NIL;
  return copy(query);
}

const char* definition_of(const Sketch& sketch) {
  const char* text = nullptr;
  with_fixed_syntax([&] { text = pg_get_querydef(query_of(sketch), true); });
  return with_escape_strings(text + strspn(text, " "));
}

const char* name_for(const Sketch& sketch, const Vector<const char*>& taken) {
  const Oid table = sketch.largest_table();
  const Oid schema = schema_for(table);
  const auto qualified = [&](const char* name) {
    return quote_qualified_identifier(get_namespace_name(schema), name);
  };
  return qualified(free_name(get_rel_name(table), suffix_for(sketch), [&](const char* name) {
    return has_name(taken, qualified(name)) || OidIsValid(get_relname_relid(name, schema)) ||
           SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name), ObjectIdGetDatum(schema));
  }));
}

}  // namespace livemv::advise
