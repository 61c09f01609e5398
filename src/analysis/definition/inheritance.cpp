#include "analysis/definition/inheritance.hpp"

#include "pg/catalogs.hpp"

namespace livemv {

Family family_of(Oid relid, bool inherit) {
  Family family;
  family.tables.push_back(relid);
  if (!inherit) return family;
  Set<Oid> seen;
  for (size_t next = 0; next < family.tables.size(); ++next) {
    CHECK_FOR_INTERRUPTS();
    HeapTuple parent = cached_row(RELOID, family.tables[next]);
    if (parent == nullptr || !form_of<FormData_pg_class>(parent)->relhassubclass) continue;
    for (HeapTuple row : rows_with(InheritsRelationId, InheritsParentIndexId,
                                   Anum_pg_inherits_inhparent, family.tables[next])) {
      const auto* link = form_of<FormData_pg_inherits>(row);
      if (!seen.insert(link->inhrelid).second) continue;
      (link->inhdetachpending ? family.detaching : family.tables).push_back(link->inhrelid);
    }
  }
  for (const Oid top : Vector<Oid>(family.detaching)) {
    check_stack_depth();
    const Vector<Oid> below = family_of(top, true).tables;
    family.detaching.insert(family.detaching.end(), below.begin() + 1, below.end());
  }
  std::sort(family.tables.begin() + 1, family.tables.end());
  std::sort(family.detaching.begin(), family.detaching.end());
  return family;
}

}  // namespace livemv
