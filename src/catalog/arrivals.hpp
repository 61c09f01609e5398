// The tables that this transaction has made partitions or children, and that the views on their
// parents have yet to follow. Those views then read them whole, and so ignore writes to them until
// that time. TimescaleDB, for one, makes a chunk and fills it within one INSERT.
#pragma once

#include "analysis/definition/definition.hpp"

namespace livemv {

// Each table, and the parent that it or an ancestor of it has got.
using Arrivals = Set<std::pair<Oid, Oid>>;

void note_arrival(Oid child, Oid parent);
const Arrivals& arrivals();
bool is_arriving_in(const Source& source, Oid table);
// Forgets them, and has the views on their parents loaded again.
void end_arrivals();

}  // namespace livemv
