#pragma once

#include "pg/function_ref.hpp"

namespace livemv {

void install_foreign_guard();

// Runs `work` so that touching a foreign table raises an error. Folds run after a foreign data
// wrapper's own pre-commit work. postgres_fdw would find a remote transaction still open once ours
// had committed, and that is a PANIC.
void without_foreign_tables(FunctionRef<void()> work);

}  // namespace livemv
