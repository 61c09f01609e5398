#include "catalog/dependents.hpp"

#include "catalog/maintained_table.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

using Dependency = FormData_pg_depend;
using Inheritance = FormData_pg_inherits;
using Object = std::pair<Oid, Oid>;  // a catalog, and an OID in it

Set<Object> dependents_of(const Object& object) {
  Set<Object> dependents;
  scan_rows<Dependency>(
      DependRelationId, DependReferenceIndexId,
      {{Anum_pg_depend_refclassid, object.first}, {Anum_pg_depend_refobjid, object.second}},
      [&](const Dependency& row) { dependents.emplace(row.classid, row.objid); });
  return dependents;
}

template <class Row>
Oid oid_column(Oid catalog, Oid index, Oid object, Oid Row::*column) {
  constexpr AttrNumber oid_attribute = 1;
  Oid value = InvalidOid;
  scan_rows<Row>(catalog, index, {{oid_attribute, object}},
                 [&](const Row& row) { value = row.*column; });
  return value;
}

// A body that is a string records no dependencies, so go by the names that it mentions.
class Callers {
 public:
  Vector<Oid> of(Oid function) {
    Vector<Oid> callers;
    const char* name = get_func_name(function);
    if (name == nullptr) return callers;
    if (!std::exchange(loaded_, true)) load();
    for (const auto& [caller, body] : bodies_) {
      if (strcasestr(body, name) != nullptr) callers.push_back(caller);
    }
    return callers;
  }

 private:
  void load() {
    scan_user_objects(
        ProcedureRelationId, ProcedureOidIndexId, [&](HeapTuple row, TupleDesc columns) {
          const auto* function = form_of<FormData_pg_proc>(row);
          if (function->prolang == INTERNALlanguageId || function->prolang == ClanguageId) return;
          bool is_null = false;
          const Datum body = heap_getattr(row, Anum_pg_proc_prosrc, columns, &is_null);
          bodies_.emplace_back(function->oid, TextDatumGetCString(body));
        });
  }

  bool loaded_ = false;
  Vector<std::pair<Oid, const char*>> bodies_;
};

// Visits `start`, and then once each whatever a visit passes to `add`.
template <class T>
void explore(const T& start, FunctionRef<void(const T&, FunctionRef<void(const T&)> add)> visit) {
  Set<T> seen{start};
  Vector<T> waiting{start};
  while (!waiting.empty()) {
    CHECK_FOR_INTERRUPTS();
    const T next = waiting.back();
    waiting.pop_back();
    visit(next, [&](const T& found) {
      if (seen.insert(found).second) waiting.push_back(found);
    });
  }
}

}  // namespace

Vector<Oid> parents_of(Oid relid) {
  Vector<Oid> parents;
  scan_rows<Inheritance>(InheritsRelationId, InheritsRelidSeqnoIndexId,
                         {{Anum_pg_inherits_inhrelid, relid}},
                         [&](const Inheritance& row) { parents.push_back(row.inhparent); });
  return parents;
}

Set<Oid> ancestors_of(Oid relid) {
  Set<Oid> ancestors;
  explore<Oid>(relid, [&](const Oid& table, FunctionRef<void(const Oid&)> add) {
    if (table != relid) ancestors.insert(table);
    for (const Oid parent : parents_of(table)) add(parent);
  });
  return ancestors;
}

Oid relation_of(Oid catalog, Oid object) {
  switch (catalog) {
    case RewriteRelationId:
      return oid_column(catalog, RewriteOidIndexId, object, &FormData_pg_rewrite::ev_class);
    case TriggerRelationId:
      return oid_column(catalog, TriggerOidIndexId, object, &FormData_pg_trigger::tgrelid);
    case ConstraintRelationId:
      return oid_column(catalog, ConstraintOidIndexId, object, &FormData_pg_constraint::conrelid);
    case PolicyRelationId:
      return oid_column(catalog, PolicyOidIndexId, object, &FormData_pg_policy::polrelid);
    case AttrDefaultRelationId:
      return oid_column(catalog, AttrDefaultOidIndexId, object, &FormData_pg_attrdef::adrelid);
    default:
      return InvalidOid;
  }
}

Oid domain_of(Oid constraint) {
  return oid_column(ConstraintRelationId, ConstraintOidIndexId, constraint,
                    &FormData_pg_constraint::contypid);
}

Set<Oid> materialized_views_over(Oid relid) {
  Set<Oid> views;
  explore<Object>(
      {RelationRelationId, relid}, [&](const Object& read, FunctionRef<void(const Object&)> add) {
        const bool is_relation = read.first == RelationRelationId;
        for (const Oid parent : is_relation ? parents_of(read.second) : Vector<Oid>())
          add({RelationRelationId, parent});
        for (const auto& [catalog, object] : dependents_of(read)) {
          if (catalog == ProcedureRelationId) add({catalog, object});
          if (catalog != RewriteRelationId) continue;
          const Oid reader = relation_of(catalog, object);
          const char kind = !is_relation || reader != read.second ? get_rel_relkind(reader) : '\0';
          if (kind == RELKIND_VIEW) add({RelationRelationId, reader});
          if (kind == RELKIND_MATVIEW) views.insert(defined_by(reader));
        }
      });
  return views;
}

Set<Oid> relations_using(Oid catalog, Oid object) {
  Set<Oid> relations;
  Callers callers;
  explore<Object>({catalog, object}, [&](const Object& used, FunctionRef<void(const Object&)> add) {
    if (used.first == ProcedureRelationId) {
      for (const Oid caller : callers.of(used.second)) add({ProcedureRelationId, caller});
    }
    for (const Object& user : dependents_of(used)) {
      if (user.first == RelationRelationId) {
        relations.insert(user.second);
        const Oid row_type = get_rel_type_id(user.second);
        if (OidIsValid(row_type)) add({TypeRelationId, row_type});
      } else if (const Oid relid = relation_of(user.first, user.second); OidIsValid(relid)) {
        relations.insert(relid);
      } else if (user.first == ConstraintRelationId) {
        add({TypeRelationId, domain_of(user.second)});
      } else {
        add(user);
      }
    }
  });
  return relations;
}

Vector<Oid> relations_named_by(Oid catalog, Oid object) {
  Set<Oid> relations;
  explore<Object>({catalog, object}, [&](const Object& user, FunctionRef<void(const Object&)> add) {
    scan_rows<Dependency>(
        DependRelationId, DependDependerIndexId,
        {{Anum_pg_depend_classid, user.first}, {Anum_pg_depend_objid, user.second}},
        [&](const Dependency& row) {
          if (row.refclassid == RelationRelationId) relations.insert(row.refobjid);
          if (row.refclassid == ProcedureRelationId) add({row.refclassid, row.refobjid});
        });
  });
  return {relations.begin(), relations.end()};
}

Vector<Oid> relations_named_by_view(Oid view) {
  return relations_named_by(RewriteRelationId, get_rewrite_oid(view, ViewSelectRuleName, true));
}

void add_tables_under(Oid relid, Set<Oid>& tables) {
  explore<Oid>(relid, [&](const Oid& read, FunctionRef<void(const Oid&)> add) {
    const char kind = get_rel_relkind(read);
    if (kind == RELKIND_RELATION || kind == RELKIND_MATVIEW) tables.insert(read);
    if (kind == RELKIND_VIEW) {
      for (const Oid named : relations_named_by_view(read)) {
        add(named);
      }
    }
    scan_rows<Inheritance>(InheritsRelationId, InheritsParentIndexId,
                           {{Anum_pg_inherits_inhparent, read}},
                           [&](const Inheritance& row) { add(row.inhrelid); });
  });
}

}  // namespace livemv
