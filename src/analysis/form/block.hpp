// One level of a flattened query, in a form that does not depend on how its joins were written.
//
// Inner joins commute, and a left join can always be done after them, so a FROM clause is a group:
// tables joined in no order, then optional groups that are left-joined in turn, then conditions.
//     FROM sale s LEFT JOIN promo m ON c1 JOIN store t ON c2 LEFT JOIN clerk k ON c3
//     WHERE k.name = 'x'
// is  {tables: s, t, k;  optional: {tables: m; conditions: c1};  conditions: c2, c3, k.name = 'x'},
// since the last condition rejects every row in which k is null-extended. Each choice of optional
// groups that are present is one term of Larson and Zhou's normal form (VLDB 2005); the tree holds
// them without listing them.
#pragma once

#include "analysis/proof/facts.hpp"

namespace livemv {

struct JoinGroup;

struct FullJoin {
  std::array<JoinGroup*, 2> sides;
  List* conditions;
};

// A part that an outer join may null-extend, and that has been required to be present.
struct Presence {
  const JoinGroup* group;
  Relids before;  // the tables that it is left-joined to; null for a side of a full join
  // If the matcher dropped the other tables afterwards, the view's outputs as they were before
  // that.
  const List* outputs = NIL;
};

struct JoinGroup {
  Relids tables = nullptr;
  Vector<FullJoin> full;  // joined like the tables
  Vector<JoinGroup*> optional;
  List* conditions = NIL;  // of an optional group, these include the ON clause

  Relids all_tables() const;
  JoinGroup* clone() const;
  // This group and all those below it.
  void for_each(FunctionRef<void(JoinGroup&)> visit);
  // The group that has this table among its `tables`, or null.
  JoinGroup* group_of(int table);
  // Every list of conditions in this group and below.
  void for_each_clause(FunctionRef<void(List*&)> visit);

  // Keeps only the rows in which an optional group is present.
  void require_optional(size_t position);
  // Does the same for the first optional group, or side of a full join, that has a `needed` table.
  std::optional<Presence> require_part(Relids needed);
  // Turns outer joins into inner ones where the conditions allow, and un-nests left joins.
  void reduce();
};

struct Block {
  Query* query;  // for the range table, the outputs and all that follows grouping
  JoinGroup* from;
  bool grouped;
  List* keys;           // the grouping expressions
  Vector<Relids> sets;  // grouping sets, as positions in `keys`; empty for a plain GROUP BY
  List* having;         // those conditions that could not be moved to `from`
};

// Null for a query whose rows depend on how it is run: it calls a volatile function before its
// outputs, locks rows, or is lateral across an outer join.
Block* make_block(Query* query);

// Makes `from` the query's FROM and WHERE, and drops the range table entries that it does not use.
Query* with_joins(Query* query, const JoinGroup& from);

// A set operation as SELECT * FROM (it), which has the ORDER BY and LIMIT.
Query* wrap_set_operation(const Query* query);
// A query that only filters and projects one grouped subquery, as one level with a HAVING; or null.
Query* merge_with_grouping(const Query* query);

// The expressions of a GROUP BY, ORDER BY, DISTINCT or PARTITION BY clause.
List* clause_expressions(const List* clauses, const Query* query);

}  // namespace livemv
