#include "advise/json_fields.hpp"

#include "analysis/form/expression.hpp"
#include "pg/scoped.hpp"

namespace livemv::advise {
namespace {

// pg_stats applies the reader's rights and the table's row-level security.
constexpr const char* fields_query = R"(
  SELECT key, count(DISTINCT value),
    count(DISTINCT value) <= count(*) / 2 AND every(jsonb_typeof(value) NOT IN ('object', 'array')),
    every(jsonb_typeof(value) = 'object'),
    every(value #>> '{}' ~ '^-?[0-9]{1,9}$'),
    every(value #>> '{}' ~ '^-?[0-9]+([.][0-9]+)?$'),
    every(jsonb_typeof(value) = 'boolean')
  FROM pg_stats,
    unnest(most_common_vals::text::jsonb[] || histogram_bounds::text::jsonb[]) AS document,
    jsonb_extract_path(document, VARIADIC ARRAY[%s]::text[]) AS part,
    jsonb_each(CASE jsonb_typeof(part) WHEN 'object' THEN part END)
  WHERE schemaname = %s AND tablename = %s AND attname = %s AND value <> 'null'
  GROUP BY key ORDER BY count(*) DESC, key COLLATE "C")";

}  // namespace

Vector<JsonField> json_fields(Oid table, AttrNumber column, const List* path) {
  const char* steps = "";
  for (const Const* step : each<Const>(path))
    steps =
        psprintf("%s%s%s", steps, *steps != '\0' ? ", " : "", quote_literal_cstr(text_of(step)));
  const char* sql = psprintf(fields_query, steps,
                             quote_literal_cstr(get_namespace_name(get_rel_namespace(table))),
                             quote_literal_cstr(get_rel_name(table)),
                             quote_literal_cstr(get_attname(table, column, false)));
  Vector<JsonField> fields;
  MemoryContext outer = CurrentMemoryContext;
  with_settings({{"search_path", "pg_catalog, pg_temp"}, {"jit", "off"}}, [&] {
    SPI_connect();
    if (SPI_execute(sql, true, 0) != SPI_OK_SELECT) elog(ERROR, "could not read pg_stats");
    for (HeapTuple row : std::span(SPI_tuptable->vals, SPI_processed)) {
      const InContext in_outer(outer);
      const auto text = [&](int number) {
        return SPI_getvalue(row, SPI_tuptable->tupdesc, number);
      };
      const auto holds = [&](int number) { return *text(number) == 't'; };
      fields.push_back(
          {text(1), strtod(text(2), nullptr), holds(3), holds(4), holds(5), holds(6), holds(7)});
    }
    SPI_finish();
  });
  return fields;
}

}  // namespace livemv::advise
