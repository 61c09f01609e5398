// Recent minor releases stamp each column with a version, by which the server tells a row value
// that was formed before the column changed. Versions must not fall from one column to the next.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Inserts the pg_attribute row of a column that is added at the end.
inline void insert_column_row(Oid relid, const FormData_pg_attribute& column) {
  TupleDesc one = CreateTemplateTupleDesc(1);
  memcpy(TupleDescAttr(one, 0), &column, ATTRIBUTE_FIXED_PART_SIZE);
  Relation catalog = table_open(AttributeRelationId, RowExclusiveLock);
#if !defined(ATTRIBUTE_VERSION_ATTOPTION)
  InsertPgAttributeTuples(catalog, one, relid, nullptr, nullptr);
#elif PG_VERSION_NUM >= 170000
  FormExtraData_pg_attribute extra{};
  extra.attstattarget.isnull = true;
  extra.attoptions.value = attoptions_set_version(0, true, GetNextAttributeVersion());
  InsertPgAttributeTuples(catalog, one, relid, &extra, nullptr);
#else
  Datum options = attoptions_set_version(0, true, GetNextAttributeVersion());
  InsertPgAttributeTuples(catalog, one, relid, &options, nullptr);
#endif
  table_close(catalog, RowExclusiveLock);
}

// Gives new versions to the columns from `first` on. Call it once that column's new type is
// visible.
inline void renew_versions_from([[maybe_unused]] Oid relid, [[maybe_unused]] AttrNumber first) {
#if defined(ATTRIBUTE_VERSION_ATTOPTION)
  Relation relation = table_open(relid, NoLock);
  SetAttributeVersions(relation, first, GetNextAttributeVersion());
  table_close(relation, NoLock);
  CommandCounterIncrement();
#endif
}

}  // namespace livemv
