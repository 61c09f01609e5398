// Whether a relation can be a member of a union, and how its columns map to the union's.
#pragma once

#include "analysis/definition/union_rule.hpp"

namespace livemv {

bool is_member_kind(char relkind);

// Checks the member's kind, and that the current user and the union's owner may read it. Then locks
// it.
void lock_member(Oid member, Oid union_owner);

// Returns a ColumnDef for each of the relation's columns, except one that has the member column's
// name.
List* columns_like(Oid relid, const char* member_column);

// A member's label is its name, qualified unless it is in the union's schema.
const char* label_for(Oid view, Oid member);

// Raises an error that names the column, if the member has another shape.
Arm arm_for(Oid view, AttrNumber member_column, Oid member);

// Raises an error that names the path, if the member reads the union.
void refuse_cycle(Oid view, Oid member);

}  // namespace livemv
