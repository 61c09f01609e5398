// What the text of a SQL or PL/pgSQL function names, as far as it can reach the function's result.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

struct NamedCall {
  const char* schema;  // or null
  const char* name;
  List* arguments;  // a Const for each that is a string literal, and a Param for any other
};

struct BodyText {
  const char* relation = nullptr;    // one that it reads
  const char* command = nullptr;     // one that runs what the text does not show, or that writes
  const char* clock = nullptr;       // a keyword or a literal that reads the clock
  const char* connection = nullptr;  // a keyword that reads the role or the connection
  Vector<NamedCall> calls;
  Set<std::string_view> operators;
  Set<std::string_view> types;  // the words that stand where a type can
};

// Looks nothing up. It raises an error if a quote or a comment is not closed.
BodyText scan_body(const char* source, bool is_plpgsql);

}  // namespace livemv
