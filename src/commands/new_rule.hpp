// The steps that redefine, suspend and resume share.
#pragma once

#include "maintain/maintain.hpp"
#include "pg/reshape.hpp"

namespace livemv {

// Describes a view for a message, as in "materialized view shop.daily".
const char* describe_view(Oid view);

bool is_populated(Oid view);

// Takes ACCESS EXCLUSIVE. False if the view was dropped meanwhile.
bool lock_for_new_rule(Oid view);

// Gives a view a query and columns for it. See replace_view_query.
void replace_rule(Oid view, const Query* query, TupleDesc columns, Heap heap = Heap::outdated);

// Starts a new generation of a live view, and has every connection look at it again.
void outdate_if_live(Oid holder, const char* reason);

// Refreshes any materialized view with its owner's rights.
void refresh_as_owner(Oid view, Method method);

// Follows the new rules as it would a user's DDL. Each view has already waited out the writers that
// it must. Triggers that no view needs any more are dropped only from the tables in `abandoned`.
void follow_new_rules(const Set<Oid>& abandoned);

}  // namespace livemv
