// A function in C that runs a query, which nothing in the catalogs shows.
extern "C" {
#include "postgres.h"

#include "fmgr.h"
#include "utils/fmgrprotos.h"

PG_FUNCTION_INFO_V1(hidden_query);
}

Datum hidden_query(PG_FUNCTION_ARGS) { return query_to_xml(fcinfo); }
