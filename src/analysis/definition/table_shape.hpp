// Makes a query give exactly the rows that a table stores.
//
//   table  (shop text, <dropped>, n int, big boolean GENERATED ALWAYS AS (n > 9) STORED)
//   query  SELECT shop, count(*) ...
//   result SELECT shop, NULL, count(*)::int, count(*)::int > 9 ...
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// Gives the outputs the order and the names of the table's columns that are not generated. They
// match by name if both have the same names, and otherwise by position.
Query* order_for_table(Query* query, Oid table);

// For a query in that order: casts its outputs as INSERT would, and adds one for each dropped or
// generated column. Both functions edit the query, take no lock, and raise an error on a misfit.
Query* shape_for_table(Query* query, Oid table);

}  // namespace livemv
