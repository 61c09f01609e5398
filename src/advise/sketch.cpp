#include "advise/sketch.hpp"

#include "advise/estimate.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv::advise {

List* Sketch::keys() const {
  List* all = NIL;
  for (const Grouping& grouping : groupings) all = list_concat_unique(all, grouping.keys);
  return all;
}

Oid Sketch::largest_table() const {
  Oid table = nth<RangeTblEntry>(tables, 0)->relid;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(tables)) {
    if (table_rows(entry->relid) > table_rows(table)) table = entry->relid;
  }
  return table;
}

List* moved(const List* expressions, const Vector<int>& numbers) {
  return as<List>(renumber(expressions, {numbers.data(), numbers.size()}));
}

JoinGroup* moved(const JoinGroup& from, const Vector<int>& numbers) {
  JoinGroup* result = from.clone();
  result->for_each([&](JoinGroup& group) {
    Relids old = std::exchange(group.tables, nullptr);
    for (int table = -1; (table = bms_next_member(old, table)) >= 0;)
      group.tables = bms_add_member(group.tables, numbers[table]);
    group.conditions = moved(group.conditions, numbers);
  });
  return result;
}

List* columns_read(const void* tree) {
  List* columns = NIL;
  for_each_var(list_of(tree), [&](Var* var) {
    Var* column = copy(var);
    column->varlevelsup = 0;
    columns = list_append_unique(columns, column);
  });
  return columns;
}

bool has_distinct_aggregate(const List* expressions) {
  return any_node(expressions, [](Node* node, int depth) {
    return depth == 0 && IsA(node, Aggref) && cast<Aggref>(node)->aggdistinct != NIL;
  });
}

}  // namespace livemv::advise
