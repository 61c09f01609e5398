#include "catalog/trust.hpp"

#include "catalog/config_table.hpp"
#include "pg/rights.hpp"

namespace livemv {
namespace {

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
  return acts_as_owner(role, source) || Names(role, source).recorded();
}

void set_trust(Oid role, Oid source, bool trusted) {
  trusted_roles.lock();
  const Names names(role, source);
  if (trusted && names.recorded()) return;
  const bool removed = trusted_roles.remove({names.schema, names.source, names.role});
  if (trusted) trusted_roles.insert({names.schema, names.source, names.role, names.owner});
  if (trusted || removed) CacheInvalidateRelcacheByRelid(source);
}

}  // namespace livemv
