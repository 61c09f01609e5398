#pragma once

#include "analysis/definition/union_rule.hpp"

namespace livemv {

// Gives a union a new rule, in which these members have come and gone, and brings the live views
// on it along. The caller has checked rights, and holds ShareUpdateExclusiveLock on the union.
void change_members(Oid view, const UnionRule& rule, const Set<Oid>& come, const Set<Oid>& gone);

}  // namespace livemv
