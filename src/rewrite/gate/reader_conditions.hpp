// The conditions of a reader that can narrow a view's definition before it runs.
//
//   SELECT * FROM balances WHERE account = 7 AND balance / 2 > 1
//
// needs only account 7 of the definition. The other condition could raise an error, and so reveal a
// row that the definition leaves out.
#pragma once

#include "analysis/definition/definition.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// Returns the harmless conditions on one entry of a query, over range table index 1. Each compares
// a column with a value that is the same for every role and setting, cannot fail, and is not true
// of NULL.
List* harmless_conditions(const Query* query, int rtindex);

// The same for a whole statement, if it has exactly one entry for the view.
List* harmless_conditions_on(const Query* statement, Oid view);

// SELECT * FROM rows WHERE conditions, less those on an output that may raise an error. `rows` is
// the definition, in any form.
Query* narrowed(Query* rows, const Definition& definition, const List* conditions);

}  // namespace livemv
