#include "commands/verify_image.hpp"

#include "analysis/aggregate/algebra.hpp"
#include "analysis/aggregate/sketches.hpp"
#include "analysis/proof/keys.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

Freedom freedom_of(const Aggref* call) {
  const std::optional<Algebra> algebra = algebra_of(call);
  if (algebra && algebra->selects) return Freedom::spelling;
  if (call->aggfnoid >= FirstGenbkiObjectId || call->aggorder != NIL) return Freedom::none;
  if (call->aggdistinct != NIL) return Freedom::spelling;
  if (!depends_on_order(call)) return Freedom::none;
  const bool is_float = call->aggtype == FLOAT4OID || call->aggtype == FLOAT8OID;
  return is_float ? Freedom::rounding : Freedom::order;
}

Freedom freedom_of(const Query* query, const TargetEntry* output) {
  check_stack_depth();
  for (const Aggref* call : nodes_in<Aggref>(output)) {
    const std::optional<Algebra> algebra = sketch_algebra(call);
    if (algebra && !algebra->sketch->is_exact) return Freedom::estimate;
  }
  Freedom freedom = Freedom::none;
  const Var* var = as<Var>(output->expr);
  if (const auto* call = as<Aggref>(output->expr)) {
    freedom = freedom_of(call);
  } else if (var != nullptr && var->varlevelsup == 0 && var->varattno > 0) {
    for (int index = 1; index <= list_length(query->rtable); ++index) {
      const Query* below = rte_at(query, index)->subquery;
      if (below == nullptr || (index != var->varno && query->setOperations == nullptr)) continue;
      const auto* read = nth<TargetEntry>(below->targetList, var->varattno - 1);
      freedom = std::max(freedom, freedom_of(below, read));
    }
  }
  const auto* operation = as<SetOperationStmt>(query->setOperations);
  const bool merges_equals =
      (operation != nullptr && operation->groupClauses != NIL) ||
      get_sortgroupref_clause_noerr(output->ressortgroupref, query->groupClause) != nullptr ||
      get_sortgroupref_clause_noerr(output->ressortgroupref, query->distinctClause) != nullptr;
  return std::max(freedom, merges_equals ? Freedom::spelling : Freedom::none);
}

template <class T>
void append_bytes(StringInfo image, const T* items, size_t count = 1) {
  const auto size = static_cast<int>(count * sizeof(T));
  appendBinaryStringInfo(image, reinterpret_cast<const char*>(&size), sizeof(size));
  appendBinaryStringInfo(image, reinterpret_cast<const char*>(items), size);
}

// A field may be compressed, and a row may be older than its type's last attributes.
void append_fields(StringInfo image, Datum value) {
  HeapTupleData row{};
  row.t_data = DatumGetHeapTupleHeader(value);
  row.t_len = HeapTupleHeaderGetDatumLength(row.t_data);
  TupleDesc fields = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row.t_data),
                                            HeapTupleHeaderGetTypMod(row.t_data));
  for (int i = 0; i < fields->natts; ++i) {
    if (TupleDescAttr(fields, i)->attisdropped) continue;
    bool is_null = false;
    const Datum field = heap_getattr(&row, i + 1, fields, &is_null);
    append_image(image, TupleDescAttr(fields, i), field, is_null);
  }
  ReleaseTupleDesc(fields);
}

void append_elements(StringInfo image, Datum value) {
  ArrayType* array = DatumGetArrayTypeP(value);
  append_bytes(image, ARR_DIMS(array), ARR_NDIM(array));
  append_bytes(image, ARR_LBOUND(array), ARR_NDIM(array));
  FormData_pg_attribute type{};
  type.atttypid = ARR_ELEMTYPE(array);
  get_typlenbyval(type.atttypid, &type.attlen, &type.attbyval);
  ArrayIterator elements = array_create_iterator(array, 0, nullptr);
  Datum element = 0;
  for (bool is_null = false; array_iterate(elements, &element, &is_null);) {
    CHECK_FOR_INTERRUPTS();
    append_image(image, &type, element, is_null);
  }
}

void append_exactly(StringInfo image, const FormData_pg_attribute* column, Datum value) {
  check_stack_depth();
  if (column->attbyval) {
    store_att_byval(&value, value, column->attlen);
    append_bytes(image, reinterpret_cast<const char*>(&value), column->attlen);
  } else if (column->attlen != -1) {
    append_bytes(image, DatumGetPointer(value), datumGetSize(value, false, column->attlen));
  } else if (type_is_rowtype(column->atttypid)) {
    append_fields(image, value);
  } else if (OidIsValid(get_base_element_type(column->atttypid))) {
    append_elements(image, value);
  } else {
    const varlena* whole = PG_DETOAST_DATUM_PACKED(value);
    append_bytes(image, VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
  }
}

void append_by_equality(StringInfo image, const FormData_pg_attribute* column, Datum value) {
  TypeCacheEntry* type = lookup_type_cache(column->atttypid, TYPECACHE_HASH_EXTENDED_PROC_FINFO);
  if (!OidIsValid(type->hash_extended_proc)) return append_exactly(image, column, value);
  // The hash of a numeric leaves out its sign.
  if (getBaseType(column->atttypid) == NUMERICOID) {
    const char* digits = numeric_normalize(DatumGetNumeric(value));
    return append_bytes(image, digits, strlen(digits));
  }
  const uint64 hash = DatumGetUInt64(FunctionCall2Coll(
      &type->hash_extended_proc_finfo, column->attcollation, value, UInt64GetDatum(0)));
  append_bytes(image, &hash);
}

void append_rounded(StringInfo image, Oid type, Datum value) {
  const char* digits = type == FLOAT4OID ? psprintf("%.3g", DatumGetFloat4(value))
                                         : psprintf("%.8g", DatumGetFloat8(value));
  append_bytes(image, digits, strlen(digits));
}

// In whichever order the parts come, the printed value has the same characters.
void append_unordered(StringInfo image, Oid type, Datum value) {
  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &output, &is_varlena);
  char* printed = OidOutputFunctionCall(output, value);
  const size_t length = strlen(printed);
  std::sort(printed, printed + length);
  append_bytes(image, printed, length);
}

}  // namespace

Vector<Freedom> freedoms_of(const Query* query) {
  Vector<Freedom> freedoms;
  for (const TargetEntry* output : each<TargetEntry>(outputs_of(query))) {
    const Node* expr = as_node(output->expr);
    const Oid type = exprType(expr);
    const Freedom freedom = freedom_of(query, output);
    const bool is_moot = (freedom == Freedom::rounding && type != FLOAT4OID && type != FLOAT8OID) ||
                         (freedom == Freedom::spelling &&
                          equal_is_identical(type, exprTypmod(expr), exprCollation(expr)));
    freedoms.push_back(is_moot ? Freedom::none : freedom);
  }
  return freedoms;
}

void append_image(StringInfo image, const FormData_pg_attribute* column, Datum value, bool is_null,
                  Freedom freedom) {
  appendStringInfoChar(image, is_null ? 'n' : 'v');
  if (is_null) return;
  switch (freedom) {
    case Freedom::none:
      return append_exactly(image, column, value);
    case Freedom::spelling:
      return append_by_equality(image, column, value);
    case Freedom::rounding:
      return append_rounded(image, column->atttypid, value);
    case Freedom::order:
      return append_unordered(image, column->atttypid, value);
    case Freedom::estimate:
      return;
  }
}

}  // namespace livemv
