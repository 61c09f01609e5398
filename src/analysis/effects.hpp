// What a query's expressions depend on, other than the rows of its tables.
#pragma once

#include "analysis/built_ins.hpp"
#include "analysis/definition.hpp"
#include "analysis/text_search.hpp"

namespace livemv {

struct Effects {
  Settings settings = 0;
  const char* unstable = nullptr;
  std::optional<Refusal> refusal;
  bool calls_user_code = false;
  Set<Oid> functions;  // those called that are not built in
  Set<Oid> types;      // those whose labels, fields or constraints can show in the result
  TextSearchUse text_search;
};

// A user's function is taken at its word: its body is not classified.
Effects find_effects(const Node* tree);

}  // namespace livemv
