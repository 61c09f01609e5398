// A restore may bring a maintained table's rows after its schema, when its triggers refuse writes.
#pragma once

#include "catalog/options.hpp"

namespace livemv {

// For a table whose options index has been restored. Stores the enrollment.
void expect_load_if_empty(Oid table, Enrollment& enrollment);

// Whether the one COPY that the table expects is running.
bool is_being_loaded(Oid table);

void install_table_load();

}  // namespace livemv
