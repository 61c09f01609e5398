// The bytes by which livemv.verify compares a value. Two values have the same ones if both could be
// the definition's answer, however each is stored.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// What the order of the source rows may change in a column.
enum class Freedom {
  none,
  spelling,  // a group shows 1.0 or 1.00
  rounding,  // the last digits of a sum of floats
  order,     // the parts of an array_agg or a string_agg with no ORDER BY
  estimate,  // all of a t-digest, or of what is computed from one
};

// Returns the freedom of each output of a flattened query.
Vector<Freedom> freedoms_of(const Query* query);

void append_image(StringInfo image, const FormData_pg_attribute* column, Datum value, bool is_null,
                  Freedom freedom = Freedom::none);

}  // namespace livemv
