// Defines a SQL function that acts on live views: LIVEMV_ENTRY(livemv_is_fresh) { ... }
//
// The function has the rights of whoever calls it, and runs nobody else's code with them.
#pragma once

#include "pg/code_guard.hpp"

#define LIVEMV_ENTRY(name)                                      \
  static Datum name##_body(FunctionCallInfo fcinfo);            \
  LIVEMV_FUNCTION(name) {                                       \
    Datum result = 0;                                           \
    without_others_code([&] { result = name##_body(fcinfo); }); \
    return result;                                              \
  }                                                             \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
