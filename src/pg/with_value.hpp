#pragma once

#include "pg/function_ref.hpp"

namespace livemv {

// Runs `work` with a global set to `value`, and puts it back even after an ERROR.
template <class T>
void with_value(T& variable, T value, FunctionRef<void()> work) {
  const T outer = std::exchange(variable, value);
  PG_TRY();
  { work(); }
  PG_FINALLY();
  { variable = outer; }
  PG_END_TRY();
}

}  // namespace livemv
