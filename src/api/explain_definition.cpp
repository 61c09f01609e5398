// What the analysis of a materialized view's definition finds. All of it is in the catalogs, which
// everybody may read.
#include "analysis/definition/definition.hpp"
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "api/result.hpp"
#include "catalog/maintained_table.hpp"

namespace livemv {
namespace {

// As in "ONLY orders (shop, total)". A * stands for the whole row or a system column.
const char* describe(const Source& source) {
  StringInfo result = makeStringInfo();
  appendStringInfo(
      result, "%s%s (%s", source.inherit ? "" : "ONLY ",
      DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(source.relid))),
      source.opaque ? "*" : "");
  const char* separator = source.opaque ? ", " : "";
  for (const AttrNumber column : source.columns) {
    appendStringInfo(result, "%s%s", std::exchange(separator, ", "),
                     quote_identifier(get_attname(source.relid, column, false)));
  }
  appendStringInfoChar(result, ')');
  return result->data;
}

}  // namespace

LIVEMV_ENTRY(livemv_explain_definition) {
  const Oid view = PG_GETARG_OID(0);
  require_materialized_view(view);
  const Definition& definition = *analyze_view(view);
  Vector<const char*> reads;
  for (const Source& source : definition.sources) reads.push_back(describe(source));
  ResultRows(fcinfo).add({text_array(reads), text_array(definition.settings), definition.unstable,
                          definition.refusal ? definition.refusal->cause : definition.denied,
                          definition.fingerprint});
  PG_RETURN_VOID();
}

}  // namespace livemv
