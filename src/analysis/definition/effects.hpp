// What a query's expressions depend on, other than the rows of its tables.
#pragma once

#include "analysis/definition/built_ins.hpp"
#include "analysis/definition/definition.hpp"
#include "analysis/definition/text_search.hpp"
#include "pg/names.hpp"

namespace livemv {

// The strongest label on a function and on those through which it is called. Under IMMUTABLE, its
// author has said that what the body runs for no value, or calls in C, has no bearing on the
// result.
enum class Promise { immutable, stable, none };

struct Effects {
  Settings settings = 0;
  bool names_settings = false;  // it reads one of them by name, and so sees how it is spelled
  const char* unstable = nullptr;
  const char* remedy =
      nullptr;               // a sentence with a small change that would end that, if one is known
  bool is_volatile = false;  // it is unstable, and two runs in one snapshot may differ
  std::optional<Refusal> refusal;
  bool calls_user_code = false;
  Set<Oid> functions;         // those called that are not built in
  Set<Oid> stated_functions;  // those of them that the tree itself calls
  Set<Oid> types;             // those whose labels, fields or constraints can show in the result
  TextSearchUse text_search;
  bool parses_times = false;    // from text, which may say 'now'
  Set<Oid> passed_types;        // of the arguments of those functions
  Set<Oid> collations;          // those that may decide an order or a letter's case
  Set<std::string_view> zones;  // those that it names

  void add(const Effects& other);
};

// A function in SQL or PL/pgSQL is judged by its body, and any other by its label.
Effects find_effects(const Node* tree, NameScope scope = current_name_scope());

// For one function's parsed body. Users' functions are only listed, whatever their labels. A table
// that it reads, and all that a definition would be refused for, make it unstable.
Effects find_effects_in_body(const Node* tree, Promise promise = Promise::none);

// For a body of which only the types are known, each of which it may convert to any other.
// `makes_text` says that it has text even if none of them is a string.
Effects find_effects_of_types(const Set<Oid>& types, bool makes_text);

// The types themselves, and at every depth their base types, elements, bounds and fields.
Set<Oid> parts_of_types(const Set<Oid>& types);

}  // namespace livemv
