#include "shards/readers.hpp"

#include "pg/catalogs.hpp"
#include "shards/citus.hpp"

namespace livemv {
namespace {

bool has(const Readers& readers, std::string_view reader) {
  return std::ranges::find(readers, reader) != readers.end();
}

void change_right(const char* verb, Oid view, const char* preposition, const char* reader) {
  char* role = nullptr;
  const auto attno = static_cast<AttrNumber>(strtol(reader, &role, 10));
  if (*role != ' ')
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the view's readers are malformed"));
  const char* column = attno > 0 ? get_attname(view, attno, true) : nullptr;
  if (attno != 0 && column == nullptr) return;  // the copy is of an earlier definition
  ask(psprintf("%s SELECT %s ON %s %s %s", verb,
               column != nullptr ? psprintf("(%s)", quote_identifier(column)) : "",
               qualified_name(view), preposition, quote_identifier(role + 1)));
}

}  // namespace

Readers readers_of(Oid view) {
  Readers readers;
  for (const TextRow& row : ask(R"(
      SELECT DISTINCT attnum || ' ' || CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END
      FROM pg_class c,
           LATERAL (SELECT 0, relacl UNION ALL SELECT attnum, attacl FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)
             AS rights (attnum, acl),
           aclexplode(acl)
      WHERE c.oid = $1::oid AND privilege_type = 'SELECT' AND grantee <> relowner ORDER BY 1)",
                                {psprintf("%u", view)}))
    readers.push_back(row[0]);
  return readers;
}

void revoke_from_others(Oid view, const Readers& readers) {
  for (const char* reader : readers_of(view)) {
    if (!has(readers, reader)) change_right("REVOKE", view, "FROM", reader);
  }
}

void grant_to(Oid view, const Readers& readers) {
  const Readers present = readers_of(view);
  for (const char* reader : readers) {
    if (!has(present, reader)) change_right("GRANT", view, "TO", reader);
  }
}

}  // namespace livemv
