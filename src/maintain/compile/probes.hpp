#pragma once

#include "maintain/stages/stages.hpp"

namespace livemv {

// For each leaf of the query, at any depth, queries that give every value of `key` whose slice a
// change to that leaf can affect, and perhaps more. `key` is over one leaf of the query's own FROM.
Vector<Probe> derive_probes(const Program& program, const Query* query, const List* key);

}  // namespace livemv
