#include "catalog/lent_code.hpp"

#include "analysis/definition/effects.hpp"
#include "exec/run_query.hpp"
#include "pg/catalogs.hpp"
#include "pg/code_guard.hpp"
#include "pg/rights.hpp"
#include "pg/view_text.hpp"

namespace livemv {
namespace {

const FormData_pg_proc* function_row(Oid function) {
  return form_of<FormData_pg_proc>(required_row(PROCOID, function));
}

// A domain's checks are its owner's code. This finds one in a type, of an owner who lacks the
// role's rights.
Oid others_domain_in(Oid type, Oid role) {
  if (is_built_in(type)) return InvalidOid;
  for (const Oid part : parts_of_types({type})) {
    const auto* row = form_of<FormData_pg_type>(required_row(TYPEOID, part));
    if (row->typtype == TYPTYPE_DOMAIN && !has_privs_of_role(row->typowner, role)) return part;
  }
  return InvalidOid;
}

// A function in C that is not IMMUTABLE may run a query, or parse text as a type that it is told.
// So it must be one that is known not to.
bool is_harmless(Oid function) {
  const FormData_pg_proc* row = function_row(function);
  if (row->provolatile == PROVOLATILE_VOLATILE || !is_trusted_function(function, GetUserId()))
    return false;
  if (row->provolatile == PROVOLATILE_IMMUTABLE) return true;
  if (row->prolang != INTERNALlanguageId && row->prolang != ClanguageId) return true;
  const auto known = is_built_in(function) ? describe_built_in(row, NIL) : std::nullopt;
  return known && known->reads != Reads::input;
}

bool can_misuse_rights(const List* policies) {
  return any_node(policies, [](Node* node, int) {
    if (IsA(node, TableFunc) || OidIsValid(others_domain_in(checked_type(node), GetUserId())))
      return true;
    return !IsA(node, CoerceViaIO) &&
           calls_function(node, [](Oid function) { return !is_harmless(function); });
  });
}

// Whether the node is a cast that the definition spells out, to the domain or to an array of it.
bool names_domain(const Node* node, Oid domain) {
  const auto* coercion = as<CoerceToDomain>(node);
  if (coercion != nullptr) return coercion->coercionformat != COERCE_IMPLICIT_CAST;
  const auto* conversion = as<CoerceViaIO>(node);
  return conversion != nullptr && conversion->coerceformat != COERCE_IMPLICIT_CAST &&
         get_element_type(conversion->resulttype) == domain;
}

void refuse_parsed(Oid view, const char* detail) {
  ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("the definition of \"%s\" would run another role's code", get_rel_name(view)),
          errdetail("%s", detail),
          errhint("A role that has the rights of the view's owner can call livemv.resume()."));
}

// The text names a function by its schema. Whoever else can create one there may have added a
// better match for a column's new type.
bool may_be_planted(Oid function, const Suspension& suspension) {
  const FormData_pg_proc* row = function_row(function);
  const Oid schema_owner =
      form_of<FormData_pg_namespace>(required_row(NAMESPACEOID, row->pronamespace))->nspowner;
  return !has_privs_of_role(row->proowner, schema_owner) &&
         std::ranges::any_of(suspension.held_by, [&](Oid source) {
           return is_member_of_role_nosuper(owner_of_relation(source), row->proowner) ||
                  is_member_of_role_nosuper(row->proowner, owner_of_relation(source));
         });
}

}  // namespace

Query* rewritten_for_owner(const Query* definition) {
  Query* query = rewritten(definition);
  if (has_privs_of_role(borrower(), GetUserId())) return query;
  any_node(query, [](Node* node, int) {
    const auto* entry = as<RangeTblEntry>(node);
    if (entry == nullptr || entry->rtekind != RTE_RELATION || entry->securityQuals == NIL ||
        has_privs_of_role(owner_of_relation(entry->relid), GetUserId()) ||
        !can_misuse_rights(entry->securityQuals)) {
      return false;
    }
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("a row-level policy of table \"%s\" would run code as role \"%s\"",
                   get_rel_name(entry->relid), GetUserNameFromId(GetUserId(), false)),
            errhint("Only a role with those rights can have the view computed."));
    pg_unreachable();
  });
  return query;
}

void require_same_code(Oid view, const Suspension& suspension, const Query* parsed) {
  const Oid owner = owner_of_relation(view);
  for (const Oid relid : relations_in(parsed)) {
    // Before 16 a rule can turn a table into a view.
    if (!suspension.reads.contains(relid) ||
        (suspension.held_by.contains(relid) && get_rel_relkind(relid) == RELKIND_VIEW)) {
      refuse_parsed(view, psprintf("It did not read %s as that is now.", qualified_name(relid)));
    }
  }
  any_node(parsed, [&](Node* node, int) {
    const Oid domain = others_domain_in(checked_type(node), owner);
    if (OidIsValid(domain) && !names_domain(node, domain)) {
      refuse_parsed(view, psprintf("It converts a value to domain %s.", format_type_be(domain)));
    }
    const auto* call = as<FuncExpr>(node);
    const bool is_cast = call != nullptr && (call->funcformat == COERCE_EXPLICIT_CAST ||
                                             call->funcformat == COERCE_IMPLICIT_CAST);
    return calls_function(node, [&](Oid function) {
      if (!is_trusted_function(function, owner) &&
          (is_cast || may_be_planted(function, suspension)))
        refuse_parsed(view, psprintf("It calls %s.", format_procedure(function)));
      return false;
    });
  });
}

}  // namespace livemv
