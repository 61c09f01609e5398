#pragma once

#include "pg/server.hpp"

namespace livemv {

// What is left of a type inside its domains and arrays.
inline Oid innermost_type(Oid type) {
  type = getBaseType(type);
  while (OidIsValid(get_element_type(type))) type = getBaseType(get_element_type(type));
  return type;
}

}  // namespace livemv
