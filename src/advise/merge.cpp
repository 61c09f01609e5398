// Makes one sketch of two, which must read the same largest table.
//     host:   lines JOIN orders     GROUP BY day, status
//     guest:  lines JOIN products   GROUP BY category
//     keys:   all three tables      GROUP BY day, status, category
//     sets:   all three tables      GROUP BY GROUPING SETS ((day, status), (category))
// Merging keys multiplies the rows. Sets only add them, but a write then changes a row of each.
#include "advise/merge.hpp"

#include "advise/estimate.hpp"
#include "analysis/aggregate/algebra.hpp"
#include "analysis/definition/effects.hpp"

namespace livemv::advise {
namespace {

constexpr size_t max_sets = 8;

// The n-th use of a relation in the guest is its n-th use in `tables`, which gains those it lacks.
Vector<int> pair_tables(List*& tables, const Sketch& guest) {
  Vector<int> numbers(1);
  for (RangeTblEntry* entry : each<RangeTblEntry>(guest.tables)) {
    int number = 1;
    for (const RangeTblEntry* other : each<RangeTblEntry>(tables)) {
      if (other->relid == entry->relid && other->inh == entry->inh &&
          std::ranges::count(numbers, number) == 0) {
        break;
      }
      ++number;
    }
    if (number > list_length(tables)) tables = lappend(list_copy(tables), entry);
    numbers.push_back(number);
  }
  return numbers;
}

// Joins the guest's other tables as the guest does. False if that would regroup its outer joins.
bool add_joins(JoinGroup& host, const JoinGroup& guest, List*& conditions) {
  Relids added = bms_difference(guest.all_tables(), host.all_tables());
  host.tables = bms_union(host.tables, bms_intersect(guest.tables, added));
  for (Node* condition : each<Node>(guest.conditions)) {
    if (bms_overlap(tables_of(condition), added)) conditions = lappend(conditions, condition);
  }
  host.conditions = list_concat_copy(host.conditions, conditions);
  for (JoinGroup* optional : guest.optional) {
    if (!bms_is_subset(optional->all_tables(), added)) continue;
    host.optional.push_back(optional);
    optional->for_each_clause([&](List*& clause) { conditions = lappend(conditions, clause); });
  }
  return bms_is_subset(added, host.all_tables());
}

void merge_keys(Grouping& host, const Grouping& guest) {
  List* keys = list_union(host.keys, guest.keys);
  const int count = list_length(keys);
  if (count > list_length(host.keys))
    host = {keys, count == list_length(guest.keys) ? guest.rows : 0};
}

bool merge_sets(Sketch& merged, const Vector<Grouping>& guests, Merge how) {
  for (const Grouping& guest : guests) {
    const auto is_same = [&](const Grouping& own) { return same_set(own.keys, guest.keys); };
    if (std::ranges::none_of(merged.groupings, is_same)) merged.groupings.push_back(guest);
  }
  for (const Aggref* call : each<Aggref>(merged.aggregates)) {
    if (how != Merge::costly_sets && !algebra_of(call)) return false;
  }
  return merged.has_sets() && merged.groupings.size() <= max_sets;
}

// A join that repeats the rows of the other's largest table would spoil its sums.
bool share_largest_table(const Sketch& host, const Sketch& guest) {
  const Oid largest = guest.largest_table();
  bool is_shared = false;
  for (const RangeTblEntry* entry : each<RangeTblEntry>(host.tables))
    is_shared = is_shared || entry->relid == largest;
  return is_shared && table_rows(host.largest_table()) == table_rows(largest);
}

}  // namespace

std::optional<Sketch> merge(const Sketch& host, const Sketch& guest, Merge how) {
  if (host.verbatim != nullptr || guest.verbatim != nullptr) return std::nullopt;
  if (how == Merge::keys && (host.has_sets() || guest.has_sets())) return std::nullopt;
  if (!share_largest_table(host, guest)) return std::nullopt;
  Sketch merged = host;
  const Vector<int> numbers = pair_tables(merged.tables, guest);
  merged.from = host.from->clone();
  List* conditions = NIL;
  if (!same_set(moved(guest.filters, numbers), host.filters) ||
      !add_joins(*merged.from, *moved(*guest.from, numbers), conditions)) {
    return std::nullopt;
  }
  const List* aggregates = moved(guest.aggregates, numbers);
  if (host.role != guest.role &&
      !find_effects(as_node(list_of(guest.keys(), aggregates, conditions))).functions.empty()) {
    return std::nullopt;
  }
  merged.aggregates = list_union(host.aggregates, aggregates);
  Vector<Grouping> groupings = guest.groupings;
  for (Grouping& grouping : groupings) grouping.keys = moved(grouping.keys, numbers);
  if (how == Merge::keys) {
    merge_keys(merged.groupings[0], groupings[0]);
  } else if (!merge_sets(merged, groupings, how)) {
    return std::nullopt;
  }
  return merged;
}

}  // namespace livemv::advise
