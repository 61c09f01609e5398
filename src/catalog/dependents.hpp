// Walks pg_depend and pg_inherits between views and what they read. Takes no lock on a relation,
// and analyzes no view.
#pragma once

#include "pg/function_ref.hpp"
#include "pg/memory.hpp"

namespace livemv {

Vector<Oid> parents_of(Oid relid);
Set<Oid> ancestors_of(Oid relid);

// The relation that a rule, trigger, constraint, policy or default is on. Invalid for any other
// object.
Oid relation_of(Oid catalog, Oid object);

// Returns the domain that a constraint is on, or invalid if it is not a domain's.
Oid domain_of(Oid constraint);

// The materialized views that name this relation or an ancestor of it, directly or through plain
// views and functions with parsed bodies. A maintained table stands for its holder. In OID order.
Set<Oid> materialized_views_over(Oid relid);

// The relations whose rule, columns or policies use a function, operator, type or collation, at
// any remove.
Set<Oid> relations_using(Oid catalog, Oid object);

// The relations that a rule or a function's parsed body names, itself or through such functions.
Vector<Oid> relations_named_by(Oid catalog, Oid object);
// The same for the rule of a view or a materialized view, which may name that view too.
Vector<Oid> relations_named_by_view(Oid view);

// Adds the tables and materialized views that hold a relation's rows, through plain views and
// inheritance.
void add_tables_under(Oid relid, Set<Oid>& tables);

}  // namespace livemv
