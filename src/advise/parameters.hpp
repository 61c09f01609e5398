// pg_stat_statements turns every constant into a parameter, even where SQL allows none, and where
// only a constant lets a view match. These functions put plausible ones back.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv::advise {

inline bool is_parameter(const Node* node) {
  return IsA(node, Param) && cast<Param>(node)->paramkind == PARAM_EXTERN;
}

// The texts to try in turn, each with more guesses than the last:
//     date_trunc($1, t) > now() - interval $2   is   date_trunc('day', t) > now() - $2::interval
Vector<const char*> readings_of(const char* text);

// Gives each parameter that bounds a time column a value, in place: a midnight, such that a range
// holds the last third of the column's span. Returns whether there was one.
bool assume_time_bounds(Query* query);

}  // namespace livemv::advise
