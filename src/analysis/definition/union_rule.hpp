// A union is a plain view, and its rule is all that is stored of it:
//
//   SELECT NULL::int AS id, NULL::text AS origin WHERE 'livemv union, member column 2' IS NULL
//   UNION ALL SELECT id, 'orders_acme' FROM orders_acme
//   UNION ALL SELECT id, 'orders_zeta' FROM orders_zeta
//
// The first arm has no rows. It marks the view, and keeps its columns while it has no member.
// Dumps, dependencies, rights and planning are therefore the server's own.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// One member: a SELECT of its columns, and of its label in the member column.
struct Arm {
  Query* query;

  const RangeTblEntry* entry() const { return rte_at(query, 1); }
  Oid member() const { return entry()->relid; }
};

struct UnionRule {
  AttrNumber member_column = InvalidAttrNumber;
  Vector<Arm> arms;

  // What the member column says of a member's rows. Null if there is no such column.
  const char* label_of(const Arm& arm) const;
};

// None unless a view's stored query has exactly the form above. The arms point into the query.
std::optional<UnionRule> as_union(const Query* stored);

// None if the relation is not a union. It takes no lock.
std::optional<UnionRule> find_union(Oid relid);

// For a union that is kept as text while its members' types change. The first leaves the marked
// arm's types open, and the second, given the text parsed again, makes them the members'. It raises
// an error if those differ. Both return any other query as it is.
const Query* with_open_types(const Query* stored);
Query* with_members_types(Query* parsed);

// The query to store for a view that has the union's columns already.
Query* union_query(Oid view, const UnionRule& rule);

}  // namespace livemv
