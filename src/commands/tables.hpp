// Starts and ends the maintenance of a plain table.
#pragma once

#include "catalog/options.hpp"

namespace livemv {

void maintain_table(Oid table, const char* sql, const Vector<OptionChange>& changes);
void release_table(Oid table);

}  // namespace livemv
