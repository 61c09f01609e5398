// Resolves names for code that will run as another role, or under another search_path.
#pragma once

#include "pg/memory.hpp"

namespace livemv {

// What the names in a function's text are resolved by.
struct NameScope {
  Oid role;
  std::string_view search_path;  // ends in a zero byte

  auto operator<=>(const NameScope&) const = default;  // NOLINT(modernize-use-nullptr)
};

NameScope current_name_scope();

// The scope inside a function that is called in `outer`. The row is the function's in pg_proc.
NameScope name_scope_in(HeapTuple function, NameScope outer);

// The schemas in which a name may be found: `qualifier` if that is not null, and otherwise those
// on the path. Temporary ones are left out, and rights are not checked.
Set<Oid> schemas_for(const char* qualifier, NameScope scope);

// The current search_path, without the schemas in which someone who lacks the role's rights has a
// namesake of another function, operator, type or table.
const char* search_path_safe_for(Oid role);

}  // namespace livemv
