// livemv.declare_aggregate and undeclare_aggregate, and what their table calls.
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "commands/declare_aggregate.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

Oid own_aggregate(FunctionCallInfo fcinfo) {
  const Oid aggregate = DatumGetObjectId(required_argument(fcinfo, 0, "aggregate"));
  require_own_aggregate(aggregate);
  return aggregate;
}

Vector<Oid> oids_in(ArrayType* array) {
  Datum* values = nullptr;
  int count = 0;
  deconstruct_array(array, REGPROCEDUREOID, sizeof(Oid), true, TYPALIGN_INT, &values, nullptr,
                    &count);
  Vector<Oid> oids;
  for (const Datum value : std::span(values, count)) oids.push_back(DatumGetObjectId(value));
  return oids;
}

}  // namespace

LIVEMV_ENTRY(livemv_declare_aggregate) {
  require_writable("livemv.declare_aggregate()");
  const auto function = [&](int n) { return PG_ARGISNULL(n) ? InvalidOid : PG_GETARG_OID(n); };
  Declaration declaration{
      .aggregate = own_aggregate(fcinfo),
      .lift = function(4),
      .merge = function(1),
      .negate = function(2),
      .decode = function(3),
      .decompose = function(6),
      .parts = PG_ARGISNULL(7) ? Vector<Oid>() : oids_in(PG_GETARG_ARRAYTYPE_P(7)),
      .selects = !PG_ARGISNULL(5) && PG_GETARG_BOOL(5)};
  declare_aggregate(declaration);
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_undeclare_aggregate) {
  require_writable("livemv.undeclare_aggregate()");
  PG_RETURN_BOOL(undeclare_aggregate(own_aggregate(fcinfo)));
}

LIVEMV_ENTRY(livemv_declaration_in_force) {
  const Oid aggregate = function_with_signature(TextDatumGetCString(PG_GETARG_DATUM(0)));
  PG_RETURN_BOOL(find_declaration(aggregate).has_value());
}

// This is a trigger on the table of declarations, because a restore fills that table with COPY.
LIVEMV_ENTRY(livemv_declarations_changed) {
  invalidate_algebra();
  return PointerGetDatum(nullptr);
}

}  // namespace livemv
