#include "commands/union_shape.hpp"

#include "catalog/lineage.hpp"
#include "ddl/guard.hpp"
#include "pg/catalogs.hpp"
#include "pg/objects.hpp"
#include "pg/view_rule.hpp"

namespace livemv {
namespace {

using Column = const FormData_pg_attribute*;

void check_member(Oid member, Oid union_owner) {
  const FormData_pg_class row = require_relation(member);
  const char* name = NameStr(row.relname);
  if (!is_member_kind(row.relkind)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" cannot be a member of a union", name),
            errdetail_relkind_not_supported(row.relkind));
  }
  if (row.relpersistence == RELPERSISTENCE_TEMP) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("\"%s\" cannot be a member of a union", name), errdetail("It is temporary."));
  }
  for (const Oid role : {GetUserId(), union_owner}) {
    if (pg_class_aclcheck(member, role, ACL_SELECT) == ACLCHECK_OK) continue;
    ereport(
        ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
        errmsg("permission denied to make \"%s\" a member of a union", name),
        errdetail("Role \"%s\" lacks the SELECT privilege on it.", GetUserNameFromId(role, false)));
  }
  refuse_if_ours(member, "use");
}

// A union's own member column may be left out of the union that it joins.
AttrNumber member_column_of(Oid relid) {
  const std::optional<UnionRule> rule = find_union(relid);
  return rule ? rule->member_column : AttrNumber{InvalidAttrNumber};
}

void refuse_shape(Oid view, Oid member, const char* detail) {
  ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
          errmsg("\"%s\" does not have the columns of union \"%s\"", get_rel_name(member),
                 get_rel_name(view)),
          errdetail("%s", detail),
          errhint("Alter it, or add a view of it that has the union's columns."));
}

const char* difference(Column wanted, Column given) {
  const char* name = NameStr(wanted->attname);
  if (given->atttypid != wanted->atttypid || given->atttypmod != wanted->atttypmod) {
    return psprintf("Its column \"%s\" has type %s, and the union's has type %s.", name,
                    format_type_with_typemod(given->atttypid, given->atttypmod),
                    format_type_with_typemod(wanted->atttypid, wanted->atttypmod));
  }
  if (given->attcollation != wanted->attcollation) {
    return psprintf("Its column \"%s\" has collation \"%s\", and the union's has \"%s\".", name,
                    get_collation_name(given->attcollation),
                    get_collation_name(wanted->attcollation));
  }
  return nullptr;
}

}  // namespace

bool is_member_kind(char relkind) {
  return relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE ||
         relkind == RELKIND_VIEW || relkind == RELKIND_MATVIEW || relkind == RELKIND_FOREIGN_TABLE;
}

void lock_member(Oid member, Oid union_owner) {
  check_member(member, union_owner);
  LockRelationOid(member, AccessShareLock);
  check_member(member, union_owner);
}

List* columns_like(Oid relid, const char* member_column) {
  List* columns = NIL;
  for (const Column column : columns_of_relation(relid)) {
    const char* name = NameStr(column->attname);
    if (column->attisdropped || (member_column != nullptr && strcmp(name, member_column) == 0)) {
      continue;
    }
    CheckAttributeType(name, column->atttypid, column->attcollation, NIL, 0);
    columns = lappend(
        columns, makeColumnDef(name, column->atttypid, column->atttypmod, column->attcollation));
  }
  if (columns == NIL) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
            errmsg("\"%s\" has no columns to give to a union", get_rel_name(relid)));
  }
  return columns;
}

const char* label_for(Oid view, Oid member) {
  return get_rel_namespace(member) == get_rel_namespace(view)
             ? quote_identifier(get_rel_name(member))
             : qualified_name(member);
}

Arm arm_for(Oid view, AttrNumber member_column, Oid member) {
  const Vector<Column> givens = columns_of_relation(member);
  Set<AttrNumber> used{member_column_of(member)};
  List* outputs = NIL;
  for (const Column wanted : columns_of_relation(view)) {
    const char* name = NameStr(wanted->attname);
    const void* expr = nullptr;
    if (wanted->attnum == member_column) {
      expr = makeConst(TEXTOID, -1, wanted->attcollation, -1,
                       CStringGetTextDatum(label_for(view, member)), false, false);
    } else {
      const AttrNumber attno = get_attnum(member, name);
      const char* misfit = attno > 0 ? difference(wanted, givens[attno - 1])
                                     : psprintf("It has no column \"%s\".", name);
      if (misfit != nullptr) refuse_shape(view, member, misfit);
      used.insert(attno);
      expr = makeVar(1, attno, wanted->atttypid, wanted->atttypmod, wanted->attcollation, 0);
    }
    outputs =
        lappend(outputs, makeTargetEntry(as_expr(expr), wanted->attnum, pstrdup(name), false));
  }
  for (const Column given : givens) {
    if (given->attisdropped || used.contains(given->attnum)) continue;
    const char* name = NameStr(given->attname);
    refuse_shape(view, member,
                 get_attnum(view, name) == InvalidAttrNumber
                     ? psprintf("The union has no column \"%s\".", name)
                     : psprintf("Its column \"%s\" has the name of the member column.", name));
  }
  return {select_with_rights(member, outputs)};
}

void refuse_cycle(Oid view, Oid member) {
  const char* path = nullptr;
  for (const Oid step : path_between(member, view)) {
    const char* name = psprintf("\"%s\"", get_rel_name(step));
    path = path != nullptr ? psprintf("%s, which reads %s", path, name) : name;
  }
  if (path == nullptr) return;
  ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
          errmsg("adding \"%s\" to union \"%s\" would make a cycle", get_rel_name(member),
                 get_rel_name(view)),
          errdetail("\"%s\" would read %s.", get_rel_name(view), path));
}

}  // namespace livemv
