// Starts and ends the maintenance of a plain table, and the freezing of its old rows.
#pragma once

#include "catalog/options.hpp"

namespace livemv {

void maintain_table(Oid table, const char* sql, const Vector<OptionChange>& changes);
void release_table(Oid table);

// The table need not be maintained yet. See capture/horizon.hpp.
void freeze_table(Oid table, const char* column, const Interval& older_than);
void unfreeze_table(Oid table);

}  // namespace livemv
