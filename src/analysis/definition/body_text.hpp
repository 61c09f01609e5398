// What the text of a SQL or PL/pgSQL function names, as far as it can reach the function's result.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

struct QualifiedName {
  const char* schema;  // or null
  const char* name;
};

struct NamedCall : QualifiedName {
  List* arguments;  // a Const for each that is a string literal, and a Param for any other
  bool may_be_field = false;      // it is written as in `value.name`
  const char* operand = nullptr;  // of AT TIME ZONE: a variable, or the type that it is cast to
};

struct BodyText {
  const char* relation = nullptr;    // one that it reads
  const char* command = nullptr;     // one that runs what the text does not show, or that writes
  const char* utility = nullptr;     // any other that only a VOLATILE function may run
  const char* clock = nullptr;       // a keyword or a literal that reads the clock
  const char* connection = nullptr;  // a keyword that reads the role or the connection
  bool may_name_present = false;     // a literal would read the clock if it were taken for a time
  Vector<NamedCall> calls;
  Vector<QualifiedName> operators;
  Vector<QualifiedName> types;  // the words that stand where a type can
};

// The statements of PL/pgSQL that are taken not to reach the result, and are passed over.
enum class Idle { nothing, raise, raise_and_perform };

// This looks nothing up. It returns none if a quote or a comment is not closed.
std::optional<BodyText> scan_body(const char* source, Idle idle);

}  // namespace livemv
