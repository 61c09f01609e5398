// Calendar fields as time buckets. A view that is grouped by
//     extract(year FROM t) AS y, extract(month FROM t) AS m
// is grouped by date_trunc('month', t), and make_date(y, m, 28) is a time in that bucket. It is not
// the first day, since the range of dates begins on a 24th of November.
#include "analysis/aggregate/calls.hpp"
#include "analysis/time/buckets.hpp"

namespace livemv {
namespace {

constexpr int late_day = 28;

// The time of which `expr` is this field, as it is or cast to an integer; or null.
Node* source_of_field(const Node* expr, const char* field) {
  const FuncExpr* call = as<FuncExpr>(expr);
  if (call == nullptr) return nullptr;
  switch (call->funcid) {
    case F_INT4_NUMERIC:
    case F_INT4_FLOAT8:
      return source_of_field(nth<Node>(call->args, 0), field);
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_DATE_PART_TEXT_DATE:
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ: {
      const Const* unit = as<Const>(linitial(call->args));
      const bool is_field =
          unit != nullptr && !unit->constisnull && pg_strcasecmp(text_of(unit), field) == 0;
      return is_field ? nth<Node>(call->args, 1) : nullptr;
    }
    default:
      return nullptr;
  }
}

Node* literal(const char* text, Oid type) {
  return convert(makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum(text), false, false),
                 type);
}

Node* integer(int value) { return fold_call(convert(make_bigint(value), INT4OID)); }

// An infinite time has an infinite year, and no month.
Node* date_in(const Node* year, const Node* month) {
  Node* date = as_node(call_function(
      F_MAKE_DATE, list_of(convert(year, INT4OID), convert(month, INT4OID), integer(late_day))));
  if (exprType(year) == INT4OID) return date;
  for (const char* end : {"infinity", "-infinity"}) {
    date = make_case(make_comparison(year, BTEqualStrategyNumber, literal(end, exprType(year))),
                     literal(end, DATEOID), date);
  }
  return date;
}

Node* last_month_of(const Node* quarter) {
  return as_node(call_function(F_INT4MUL, list_of(convert(quarter, INT4OID), integer(3))));
}

}  // namespace

Node* truncated(const Node* time, const char* unit) {
  if (getBaseType(exprType(time)) == DATEOID) time = convert(time, TIMESTAMPOID);
  const Oid type = getBaseType(exprType(time));
  const Oid function =
      type == TIMESTAMPOID ? F_DATE_TRUNC_TEXT_TIMESTAMP : F_DATE_TRUNC_TEXT_TIMESTAMPTZ;
  return as_node(makeFuncExpr(function, type, list_of(literal(unit, TEXTOID), time), InvalidOid,
                              DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL));
}

Vector<Bucket> buckets_of_fields(const Vector<Bucket>& calls) {
  Vector<Bucket> buckets;
  for (const Bucket& year : calls) {
    Node* source = source_of_field(year.definition, "year");
    if (source == nullptr) continue;
    const auto add = [&](const char* unit, const Node* month) {
      buckets.push_back({truncated(source, unit), date_in(year.stored, month), year.session_zone});
    };
    for (const Bucket& part : calls) {
      if (equal(source_of_field(part.definition, "month"), source)) add("month", part.stored);
    }
    for (const Bucket& part : calls) {
      if (equal(source_of_field(part.definition, "quarter"), source))
        add("quarter", last_month_of(part.stored));
    }
    add("year", integer(MONTHS_PER_YEAR));
  }
  return buckets;
}

}  // namespace livemv
