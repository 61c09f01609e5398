// How maintenance sees a union. Its tables and materialized views, those of the unions among its
// members included, are pooled into one source, so that a write costs the same however many there
// are. Each plain view is a branch of its own. With members a, b and the plain view v,
//
//   SELECT sum(total) FROM u
//
// is maintained as
//
//   SELECT sum(total) FROM (SELECT NULL, total FROM <pool of u: a, b>
//                           UNION ALL SELECT NULL, total FROM <v, expanded>)
//
// The subquery is there even with no branch, so that what stands around it is compiled the same
// way whatever the members are.
#pragma once

#include "analysis/definition/definition.hpp"

namespace livemv {

struct PooledQuery {
  Query* query;                      // flat; a pool is a relation entry for its union
  Map<Oid, Vector<Member>> members;  // by union, less their `tables`
};

PooledQuery pool_unions(Oid view, const Query* stated);

// If the query is a member's branch, returns the member's key and removes it from the query.
//
// The key is kept in `queryId`. It must survive the server's copies and mutators, so a table of
// pointers will not do, and a Query has no field for an extension's data. The server sets `queryId`
// only on a whole statement, never stores it in a rule, and ignores it in equal().
std::optional<uint64> take_member_key(Query* branch);

// What a pool holds now, in its union's columns.
Query* pool_query(const Source& pool);

// Whether a union would pool all the rows of this member, and give none a branch.
bool is_wholly_pooled(Oid member);

}  // namespace livemv
