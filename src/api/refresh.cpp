// livemv.refresh and livemv.verify.
#include "commands/refresh.hpp"
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "catalog/reentry.hpp"
#include "commands/verify.hpp"
#include "shards/reports.hpp"

namespace livemv {
namespace {

constexpr std::array method_names{"incremental", "merge", "swap"};

Method parse_method(const char* name) {
  if (pg_strcasecmp(name, "auto") == 0) return Method::incremental;
  for (size_t i = 0; i < method_names.size(); i++) {
    if (pg_strcasecmp(name, method_names[i]) == 0) return static_cast<Method>(i);
  }
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("unrecognized refresh method \"%s\"", name),
          errhint("The methods are \"auto\", \"incremental\", \"merge\" and \"swap\"."));
}

}  // namespace

LIVEMV_ENTRY(livemv_refresh) {
  require_writable("livemv.refresh()");
  const Oid view = view_argument(fcinfo);
  const char* name = TextDatumGetCString(required_argument(fcinfo, 1, "method"));
  TupleDesc columns = nullptr;
  if (get_call_result_type(fcinfo, nullptr, &columns) != TYPEFUNC_COMPOSITE) {
    elog(ERROR, "return type must be a row type");
  }

  const Method method = parse_method(name);
  const Refreshed result = refresh_view(view, method);

  std::array values{CStringGetTextDatum(method_names[static_cast<int>(result.method)]),
                    UInt64GetDatum(result.counts.inserted), UInt64GetDatum(result.counts.deleted),
                    Int32GetDatum(result.counts.workers)};
  std::array<bool, values.size()> nulls{};
  return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values.data(), nulls.data()));
}

LIVEMV_ENTRY(livemv_verify) {
  refuse_call_in_definition("livemv.verify()");
  const Oid relid = PG_GETARG_OID(0);
  lock_readable_view(relid);
  const LiveView& view = require_live_view(relid);
  PG_RETURN_INT64(view.can.is_sharded ? verify_shards(view) : verify_view(relid));
}

}  // namespace livemv
