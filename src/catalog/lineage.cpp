#include "catalog/lineage.hpp"

#include "analysis/definition/inheritance.hpp"
#include "catalog/dependents.hpp"
#include "catalog/maintained_table.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

Oid rule_of(Oid view) { return get_rewrite_oid(view, ViewSelectRuleName, true); }

// Adds a view after everything downstream of it.
void visit(Oid view, FunctionRef<bool(Oid)> enters, Set<Oid>& seen, Vector<Oid>& order) {
  check_stack_depth();
  CHECK_FOR_INTERRUPTS();
  if (!seen.insert(view).second || !enters(view)) return;
  for (const Oid reader : views_naming(view)) visit(reader, enters, seen, order);
  order.push_back(view);
}

Vector<Oid> find_path(Oid from, Oid to, LOCKMODE mode, Set<Oid>& seen) {
  check_stack_depth();
  CHECK_FOR_INTERRUPTS();
  if (from == to) return {to};
  if (!seen.insert(from).second) return {};
  const bool has_query = !relations_read_by(from).empty();
  if (has_query && mode != NoLock) LockRelationOid(from, mode);
  for (const Oid next : has_query ? relations_read_by(from) : family_of(from, true).tables) {
    Vector<Oid> path = find_path(next, to, mode, seen);
    if (path.empty()) continue;
    // A maintained table's holder is left out of the path.
    if (defined_by(from) == from) path.insert(path.begin(), from);
    return path;
  }
  return {};
}

}  // namespace

Vector<Oid> relations_read_by(Oid relid) {
  if (const Oid holder = holder_of(relid); OidIsValid(holder) && holder != relid) return {holder};
  Vector<Oid> relations;
  for (const Oid read : relations_named_by_view(relid)) {
    if (read != relid) relations.push_back(read);
  }
  return relations;
}

Set<Oid> views_naming(Oid relid) {
  Set<Oid> views;
  scan_rows<FormData_pg_depend>(DependRelationId, DependReferenceIndexId,
                                {{Anum_pg_depend_refclassid, RelationRelationId},
                                 {Anum_pg_depend_refobjid, defined_by(relid)}},
                                [&](const FormData_pg_depend& row) {
                                  if (row.classid != RewriteRelationId) return;
                                  const Oid view = relation_of(row.classid, row.objid);
                                  if (view != relid && rule_of(view) == row.objid)
                                    views.insert(view);
                                });
  return views;
}

Vector<Oid> downstream_of(const Set<Oid>& roots, FunctionRef<bool(Oid)> enters) {
  Set<Oid> seen;
  Vector<Oid> order;
  for (auto root = roots.rbegin(); root != roots.rend(); ++root) visit(*root, enters, seen, order);
  std::reverse(order.begin(), order.end());
  return order;
}

Vector<Oid> path_between(Oid from, Oid to, LOCKMODE mode) {
  Set<Oid> seen;
  return find_path(from, to, mode, seen);
}

}  // namespace livemv
