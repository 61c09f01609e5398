#include "pg/server.hpp"

// Boost is built without exceptions, and reports through these instead.
namespace boost::container {
void throw_bad_alloc() { ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")); }
void throw_out_of_range(const char* message) { elog(ERROR, "%s", message); }
void throw_length_error(const char* message) { elog(ERROR, "%s", message); }
void throw_logic_error(const char* message) { elog(ERROR, "%s", message); }
void throw_runtime_error(const char* message) { elog(ERROR, "%s", message); }
}  // namespace boost::container
