// Text search functions are IMMUTABLE, yet their configurations and dictionaries can be altered.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// The configurations and dictionaries that an expression uses.
struct TextSearchUse {
  Set<Oid> configurations;
  Set<Oid> dictionaries;
  bool any = false;  // a column or a setting chooses one

  void add_call(const FormData_pg_proc* function, const List* arguments);
  // Given no dictionary, unaccent() takes the one of its own name in its own schema.
  void add_default_of_unaccent(const FormData_pg_proc* function);
  void add(const TextSearchUse& other);

  // Of their mappings and options, and of the files that those name. Zero if there are none.
  uint64 hash() const;
};

}  // namespace livemv
