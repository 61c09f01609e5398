// pg_stat_statements turns every constant into a parameter, even where SQL allows none, and where
// only a constant lets a view match. These functions put plausible ones back.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv::advise {

// Whether it has a $1 of the statement, at any depth.
bool has_parameter(const void* tree);

// The texts to try in turn, each with more guesses than the last:
//     date_trunc($1, t) > now() - interval $2   is   date_trunc('day', t) > now() - $2::interval
Vector<const char*> readings_of(const char* text);

// Whether a reading of the text has days for a unit that it hides.
bool guesses_unit(const char* text, const char* reading);

// Gives each parameter that bounds a time column a value, in place: a midnight or whole days, such
// that a range holds the last third of the column's span. Returns whether there was one.
bool assume_time_bounds(Query* query);

}  // namespace livemv::advise
