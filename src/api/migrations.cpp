// livemv.redefine, redefine_concurrently, suspend, resume and suspensions.
#include "commands/migrations.hpp"
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "api/result.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/suspension.hpp"
#include "commands/redefine.hpp"
#include "commands/successor.hpp"
#include "shards/coordinator.hpp"

namespace livemv {

LIVEMV_ENTRY(livemv_redefine) {
  require_writable("livemv.redefine()");
  const Oid view = view_argument(fcinfo);
  const char* sql = TextDatumGetCString(required_argument(fcinfo, 1, "query"));
  keeping_nodes_in_step([&] { redefine(view, sql); });
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_redefine_concurrently) {
  require_writable("livemv.redefine_concurrently()");
  require_own_transaction(fcinfo, "redefine");
  const Oid view = view_argument(fcinfo);
  const char* sql = TextDatumGetCString(required_argument(fcinfo, 1, "query"));
  keeping_nodes_in_step([&] { redefine_concurrently(view, sql); }, Filling::in_background);
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_suspend) {
  require_writable("livemv.suspend()");
  keeping_nodes_in_step([&] { suspend(DatumGetObjectId(required_argument(fcinfo, 0, "source"))); });
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_resume) {
  require_writable("livemv.resume()");
  keeping_nodes_in_step([&] { resume(DatumGetObjectId(required_argument(fcinfo, 0, "source"))); });
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_list_suspensions) {
  ResultRows rows(fcinfo);
  for (const Oid view : suspended_views()) {
    const auto suspension = find_suspension(view);
    if (!suspension) continue;
    for (const Oid source : suspension->held_by) {
      rows.add({source, defined_by(view), suspension->text});
    }
  }
  PG_RETURN_VOID();
}

}  // namespace livemv
