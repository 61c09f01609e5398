// livemv.advise.
#include "advise/advise.hpp"

#include "api/entry.hpp"
#include "api/result.hpp"

namespace livemv {
namespace {

Vector<const char*> texts_of(ArrayType* array) {
  if (array_contains_nulls(array)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("a query must not be null"),
            errhint("To advise on pg_stat_statements, pass no array at all."));
  }
  Datum* elements = nullptr;
  int count = 0;
  deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, nullptr, &count);
  Vector<const char*> texts;
  for (const Datum element : std::span(elements, count))
    texts.push_back(TextDatumGetCString(element));
  return texts;
}

// Rounds to two decimal places, which is more precision than an estimate has.
std::optional<Datum> rounded(std::optional<double> number) {
  if (!number) return std::nullopt;
  return Float8GetDatum(std::round(*number * 100) / 100);
}

}  // namespace

LIVEMV_ENTRY(livemv_advise) {
  ResultRows rows(fcinfo);
  std::optional<Vector<const char*>> queries;
  if (!PG_ARGISNULL(0)) queries = texts_of(PG_GETARG_ARRAYTYPE_P(0));
  for (const Advice& advice : advise_on(queries)) {
    const std::optional<advise::WriteCost>& cost = advice.write_cost;
    const bool is_new = advice.sql != nullptr;
    rows.add({advice.kind, advice.view, advice.sql, text_array(advice.queries), advice.rows,
              advice.bytes, rounded(advice.saving),
              cost ? std::optional(cost->writes) : std::nullopt,
              rounded(is_new ? std::optional(cost->rows_per_write) : std::nullopt),
              cost ? cost->strategy : nullptr, cost ? name_of(cost->maintenance) : nullptr,
              text_array(cost ? cost->missing_indexes : Vector<const char*>()), advice.reason});
  }
  PG_RETURN_VOID();
}

}  // namespace livemv
