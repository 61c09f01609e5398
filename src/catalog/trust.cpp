// Rows name a role, so that they come through a dump. A name can pass to another role, so a trusted
// role also holds a grant on the table of those rows, and they count only while it does. The grant
// allows nothing that PUBLIC lacks. The server ties it to the role: DROP OWNED ends it, and DROP
// ROLE insists on that.
#include "catalog/trust.hpp"

#include "catalog/config_table.hpp"
#include "pg/catalogs.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

enum Column { schema_column, source_column, role_column };

bool holds_grant(Oid role) {
  HeapTuple row = cached_row(RELOID, trusted_roles.relid());
  bool is_null = true;
  const Datum grants =
      row != nullptr ? SysCacheGetAttr(RELOID, row, Anum_pg_class_relacl, &is_null) : 0;
  if (is_null) return false;
  Oid* grantees = nullptr;
  const int count = aclmembers(DatumGetAclP(grants), &grantees);
  return std::ranges::count(std::span(grantees, count), role) > 0;
}

void set_grant(Oid role, bool granted) {
  const Oid table = trusted_roles.relid();
  if (holds_grant(role) == granted || role == owner_of_relation(table)) return;
  auto* grantee = makeNode(RoleSpec);
  grantee->roletype = ROLESPEC_CSTRING;
  grantee->rolename = GetUserNameFromId(role, false);
  auto* privilege = makeNode(AccessPriv);
  privilege->priv_name = pstrdup("select");
  auto* grant = makeNode(GrantStmt);
  grant->is_grant = granted;
  grant->targtype = ACL_TARGET_OBJECT;
  grant->objtype = OBJECT_TABLE;
  grant->objects = list_of(makeRangeVar(pstrdup("livemv"), get_rel_name(table), -1));
  grant->privileges = list_of(privilege);
  grant->grantees = list_of(grantee);
  as_role(owner_of_relation(table), [&] { ExecuteGrantStmt(grant); });
  CommandCounterIncrement();
}

Vector<ConfigTable::Row> rows_naming(const char* role) {
  Vector<ConfigTable::Row> rows = trusted_roles.read().value_or(Vector<ConfigTable::Row>());
  const auto is_other = [&](const ConfigTable::Row& row) {
    return strcmp(row[role_column], role) != 0;
  };
  rows.erase(std::remove_if(rows.begin(), rows.end(), is_other), rows.end());
  return rows;
}

struct Names {
  Names(Oid role_id, Oid relid)
      : schema(get_namespace_name(get_rel_namespace(relid))),
        source(get_rel_name(relid)),
        role(GetUserNameFromId(role_id, true)),
        owner(GetUserNameFromId(owner_of_relation(relid), true)) {}

  bool recorded() const {
    if (schema == nullptr || source == nullptr || role == nullptr || owner == nullptr) return false;
    const auto rows = trusted_roles.read({schema, source, role, owner});
    return rows && !rows->empty();
  }

  const char* schema;
  const char* source;
  const char* role;
  const char* owner;
};

}  // namespace

bool is_trusted(Oid role, Oid source) {
  return acts_as_owner(role, source) || (holds_grant(role) && Names(role, source).recorded());
}

void set_trust(Oid role, Oid source, bool trusted) {
  trusted_roles.lock();
  const Names names(role, source);
  // Without the grant, any rows were meant for an earlier role of this name.
  if (!holds_grant(role)) {
    for (const ConfigTable::Row& row : rows_naming(names.role)) trusted_roles.remove(row);
  }
  if (trusted && names.recorded()) return;
  const bool removed = trusted_roles.remove({names.schema, names.source, names.role});
  if (trusted) trusted_roles.insert({names.schema, names.source, names.role, names.owner});
  set_grant(role, !rows_naming(names.role).empty());
  if (trusted || removed) CacheInvalidateRelcacheByRelid(source);
}

}  // namespace livemv
