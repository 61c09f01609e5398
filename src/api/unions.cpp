// The SQL functions that make, change and list unions.
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "api/result.hpp"
#include "catalog/dependents.hpp"
#include "catalog/lineage.hpp"
#include "catalog/live_view.hpp"
#include "catalog/suspension.hpp"
#include "commands/union_change.hpp"
#include "commands/union_shape.hpp"
#include "ddl/follow.hpp"
#include "exec/rows.hpp"
#include "pg/catalogs.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/view_rule.hpp"

namespace livemv {
namespace {

// The trees of a large union take megabytes, and one statement may call for many changes.
Datum run_command(const char* function, FunctionRef<void()> work) {
  require_writable(function);
  Scratch().run([&] { with_borrowed_views(work); });
  PG_RETURN_VOID();
}

void check_own_view(Oid view) {
  require_relation(view);
  must_own_relation(view);
}

// Collects changes to a union's members, and applies them together. Its lock on the union keeps
// other edits out.
class UnionEdit {
 public:
  explicit UnionEdit(Oid view, LOCKMODE mode = ShareUpdateExclusiveLock) : view_(view) {
    check_own_view(view);
    if (get_rel_relkind(view) == RELKIND_VIEW) LockRelationOid(view, mode);
    check_own_view(view);
    const std::optional<UnionRule> rule = find_union(view);
    if (!rule && find_suspension(view)) {
      ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
              errmsg("\"%s\" cannot be changed while a table that it reads is suspended",
                     get_rel_name(view)),
              errhint("Call livemv.resume() on the sources in livemv.suspensions."));
    }
    if (!rule) {
      ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
              errmsg("\"%s\" is not a union", get_rel_name(view)),
              errhint("A union is made by livemv.create_union()."));
    }
    rule_ = *rule;
  }

  const UnionRule& rule() const { return rule_; }
  bool has(Oid member) const { return std::ranges::count(rule_.arms, member, &Arm::member) > 0; }

  void add(Oid member) {
    CHECK_FOR_INTERRUPTS();
    lock_member(member, owner_of_relation(view_));
    if (has(member)) {
      ereport(NOTICE, errmsg("\"%s\" is already a member of union \"%s\", skipping",
                             get_rel_name(member), get_rel_name(view_)));
      return;
    }
    refuse_cycle(view_, member);
    if (rule_.arms.empty()) adopt_columns(member);
    const Arm arm = arm_for(view_, rule_.member_column, member);
    refuse_taken_label(arm);
    rule_.arms.push_back(arm);
    come_.insert(member);
  }

  void drop(Oid member) {
    const auto found = std::ranges::find(rule_.arms, member, &Arm::member);
    if (found == rule_.arms.end()) {
      ereport(NOTICE, errmsg("%s is not a member of union \"%s\", skipping", qualified_name(member),
                             get_rel_name(view_)));
      return;
    }
    rule_.arms.erase(found);
    gone_.insert(member);
  }

  void apply() const {
    if (!come_.empty() || !gone_.empty()) change_members(view_, rule_, come_, gone_);
  }

 private:
  // A union that was made with no member and no shape takes the columns of its first member.
  void adopt_columns(Oid member) const {
    const bool labelled = rule_.member_column != InvalidAttrNumber;
    if (columns_of_relation(view_).size() > (labelled ? 1 : 0)) return;
    const char* label = labelled ? get_attname(view_, rule_.member_column, false) : nullptr;
    add_view_columns(view_, columns_like(member, label));
    store_view_rule(view_, union_query(view_, rule_));
  }

  void refuse_taken_label(const Arm& arm) const {
    const char* label = rule_.label_of(arm);
    if (label == nullptr) return;
    for (const Arm& other : rule_.arms) {
      char* taken = const_cast<char*>(rule_.label_of(other));
      if (strcmp(taken, label) == 0) {
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
                errmsg("union \"%s\" already has a member labelled %s", get_rel_name(view_), label),
                errdetail("%s had that name when it was added.", qualified_name(other.member())),
                errhint("Drop that member from the union and add it again."));
      }
      pfree(taken);
    }
  }

  Oid view_;
  UnionRule rule_;
  Set<Oid> come_;
  Set<Oid> gone_;
};

Vector<Oid> members_argument(Datum array) {
  Datum* values = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(array), REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT,
                    &values, &nulls, &count);
  Vector<Oid> members;
  for (int i = 0; i < count; ++i) {
    if (nulls[i]) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("a member must not be null"));
    }
    const Oid member = DatumGetObjectId(values[i]);
    if (std::ranges::count(members, member) > 0) {
      ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
              errmsg("member %s is listed twice", qualified_name(member)));
    }
    members.push_back(member);
  }
  return members;
}

// Whether the caller has made this union before, so that a migration can run again.
bool exists_already(const RangeVar* name, const Vector<Oid>& members, const char* member_column) {
  const Oid view = get_relname_relid(name->relname, RangeVarGetCreationNamespace(name));
  if (!OidIsValid(view) || !find_union(view)) return false;
  const UnionEdit existing(view);
  const AttrNumber label = existing.rule().member_column;
  const bool has_same_label =
      member_column == nullptr
          ? label == InvalidAttrNumber
          : label != InvalidAttrNumber && label == get_attnum(view, member_column);
  const auto missing = std::ranges::find_if(members, [&](Oid one) { return !existing.has(one); });
  if (!has_same_label || missing != members.end()) {
    ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
            errmsg("union \"%s\" already exists", name->relname),
            has_same_label ? errdetail("%s is not among its members.", qualified_name(*missing))
                           : errdetail("Its member column is not the one asked for."));
  }
  return true;
}

Oid create_empty_union(RangeVar* name, Oid shape, const char* member_column) {
  if (*name->relname == '\0' || (member_column != nullptr && *member_column == '\0')) {
    ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("a name must not be empty"));
  }
  if (isAnyTempNamespace(RangeVarGetCreationNamespace(name))) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("a union cannot be temporary"));
  }
  List* columns = NIL;
  if (OidIsValid(shape)) {
    lock_member(shape, GetUserId());
    columns = columns_like(shape, member_column);
  }
  UnionRule rule;
  if (member_column != nullptr) {
    columns = lappend(columns, makeColumnDef(member_column, TEXTOID, -1, DEFAULT_COLLATION_OID));
    rule.member_column = static_cast<AttrNumber>(list_length(columns));
  }
  const Oid view = define_view(name, columns);
  store_view_rule(view, union_query(view, rule));
  return view;
}

bool is_like(const char* name, Datum pattern) {
  return DatumGetBool(
      DirectFunctionCall2Coll(textlike, C_COLLATION_OID, CStringGetTextDatum(name), pattern));
}

// Finds the relations that match a pattern. A pattern with a dot is matched against schema.name,
// and any other against the names in the union's schema.
Set<Oid> relations_like(Oid view, Datum pattern) {
  const bool qualified = strchr(TextDatumGetCString(pattern), '.') != nullptr;
  const Oid own_schema = get_rel_namespace(view);
  Set<Oid> found;
  scan_user_objects(RelationRelationId, ClassOidIndexId, [&](HeapTuple tuple, TupleDesc) {
    const auto* row = form_of<FormData_pg_class>(tuple);
    if (!is_member_kind(row->relkind) || row->relpersistence == RELPERSISTENCE_TEMP) return;
    const char* schema = get_namespace_name(row->relnamespace);
    if (schema == nullptr || strcmp(schema, "livemv_store") == 0) return;
    const char* name = NameStr(row->relname);
    if (qualified ? is_like(psprintf("%s.%s", schema, name), pattern)
                  : row->relnamespace == own_schema && is_like(name, pattern)) {
      found.insert(row->oid);
    }
  });
  return found;
}

bool has_ancestor_in(Oid relid, const Set<Oid>& relations) {
  return std::ranges::any_of(ancestors_of(relid),
                             [&](Oid other) { return relations.contains(other); });
}

void sync_union(Oid view, Datum pattern) {
  UnionEdit edit(view);
  const Set<Oid> matching = relations_like(view, pattern);
  Set<Oid> wanted;
  for (const Oid relid : matching) {
    if (!has_ancestor_in(relid, matching) && path_between(relid, view).empty())
      wanted.insert(relid);
  }
  for (const Arm& arm : Vector<Arm>(edit.rule().arms)) {
    const char* label = edit.rule().label_of(arm);
    if (!wanted.contains(arm.member()) ||
        (label != nullptr && strcmp(label, label_for(view, arm.member())) != 0)) {
      edit.drop(arm.member());
    }
  }
  for (const Oid relid : wanted) {
    if (!edit.has(relid)) edit.add(relid);
  }
  edit.apply();
}

Oid union_argument(FunctionCallInfo fcinfo) {
  return DatumGetObjectId(required_argument(fcinfo, 0, "union"));
}

}  // namespace

LIVEMV_ENTRY(livemv_create_union) {
  return run_command("livemv.create_union()", [&] {
    RangeVar* name = makeRangeVarFromNameList(
        textToQualifiedNameList(DatumGetTextPP(required_argument(fcinfo, 0, "name"))));
    const Vector<Oid> members = members_argument(required_argument(fcinfo, 1, "members"));
    const char* member_column =
        PG_ARGISNULL(2)
            ? nullptr
            : NameStr(*DatumGetName(DirectFunctionCall1(text_name, PG_GETARG_DATUM(2))));
    if (exists_already(name, members, member_column)) {
      ereport(NOTICE, errmsg("union \"%s\" already exists, skipping", name->relname));
      return;
    }
    Oid shape = members.empty() ? InvalidOid : members.front();
    if (!PG_ARGISNULL(3)) shape = PG_GETARG_OID(3);
    UnionEdit edit(create_empty_union(name, shape, member_column));
    for (const Oid member : members) edit.add(member);
    edit.apply();
  });
}

LIVEMV_ENTRY(livemv_union_add) {
  return run_command("livemv.union_add()", [&] {
    UnionEdit edit(union_argument(fcinfo));
    edit.add(DatumGetObjectId(required_argument(fcinfo, 1, "member")));
    edit.apply();
  });
}

LIVEMV_ENTRY(livemv_union_drop) {
  return run_command("livemv.union_drop()", [&] {
    UnionEdit edit(union_argument(fcinfo));
    edit.drop(DatumGetObjectId(required_argument(fcinfo, 1, "member")));
    edit.apply();
  });
}

LIVEMV_ENTRY(livemv_union_sync) {
  return run_command("livemv.union_sync()", [&] {
    sync_union(union_argument(fcinfo), required_argument(fcinfo, 1, "pattern"));
  });
}

LIVEMV_ENTRY(livemv_drop_union) {
  return run_command("livemv.drop_union()", [&] {
    const Datum name = required_argument(fcinfo, 0, "union");
    const Oid view = relation_if_any(fcinfo);
    if (!OidIsValid(view) && get_fn_expr_argtype(fcinfo->flinfo, 0) == TEXTOID) {
      ereport(NOTICE, errmsg("union \"%s\" does not exist, skipping", TextDatumGetCString(name)));
      return;
    }
    const UnionEdit checked(view, AccessExclusiveLock);
    const ObjectAddress address{RelationRelationId, view, 0};
    performDeletion(&address, DROP_RESTRICT, 0);
    follow_ddl();
  });
}

// No rights are checked, because the members are in the catalogs, which everybody may read.
LIVEMV_ENTRY(livemv_members_of) {
  ResultRows rows(fcinfo);
  Scratch().run([&] {
    const std::optional<UnionRule> rule = find_union(PG_GETARG_OID(0));
    if (!rule) return;
    for (const Arm& arm : rule->arms) rows.add({arm.member(), rule->label_of(arm)});
  });
  PG_RETURN_VOID();
}

}  // namespace livemv
