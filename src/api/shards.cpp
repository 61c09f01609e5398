// The calls that a Citus coordinator makes on its nodes.
#include "analysis/definition/other_extensions.hpp"
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "shards/node.hpp"

namespace livemv {
namespace {

void require_citus(const char* function) {
  require_writable(function);
  if (is_citus_preloaded()) return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("%s is for the nodes of a Citus cluster", function));
}

// It leaves out nulls.
Vector<Datum> elements(ArrayType* array) {
  Vector<Datum> values;
  Datum value = 0;
  bool is_null = false;
  for (ArrayIterator each = array_create_iterator(array, 0, nullptr);
       array_iterate(each, &value, &is_null);) {
    if (!is_null) values.push_back(value);
  }
  return values;
}

Vector<const char*> texts(ArrayType* array) {
  Vector<const char*> values;
  for (const Datum value : elements(array)) values.push_back(TextDatumGetCString(value));
  return values;
}

}  // namespace

LIVEMV_ENTRY(livemv_keep_on_node) {
  require_citus("livemv.keep_on_node()");
  const auto text_at = [&](int argument) { return TextDatumGetCString(PG_GETARG_DATUM(argument)); };
  const ShardedView view{text_at(0),
                         text_at(1),
                         text_at(2),
                         text_at(3),
                         text_at(4),
                         texts(PG_GETARG_ARRAYTYPE_P(5)),
                         texts(PG_GETARG_ARRAYTYPE_P(6))};
  ArrayBuildState* made = initArrayResult(OIDOID, CurrentMemoryContext, false);
  for (const Oid relid : keep_on_node(view))
    accumArrayResult(made, relid, false, OIDOID, CurrentMemoryContext);
  return makeArrayResult(made, CurrentMemoryContext);
}

LIVEMV_ENTRY(livemv_share_on_node) {
  require_citus("livemv.share_on_node()");
  share_on_node(PG_GETARG_INT64(0), texts(PG_GETARG_ARRAYTYPE_P(1)), PG_GETARG_BOOL(2));
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_drop_on_node) {
  require_citus("livemv.drop_on_node()");
  const Vector<Datum> ids = elements(PG_GETARG_ARRAYTYPE_P(0));
  drop_on_node({ids.begin(), ids.end()}, PG_GETARG_BOOL(1));
  PG_RETURN_VOID();
}

}  // namespace livemv
