#include "analysis/definition/expand_views.hpp"

#include "analysis/definition/inline_calls.hpp"
#include "analysis/definition/union_rule.hpp"
#include "pg/catalogs.hpp"
#include "pg/query.hpp"
#include "pg/range_table.hpp"

namespace livemv {
namespace {

// The columns of SEARCH and CYCLE exist only once the rewriter has added them, which takes no lock.
// The clauses stay after that.
void add_search_and_cycle_columns(Query* query) {
  for (int i = 0; i < list_length(query->cteList); ++i) {
    auto* cte = nth<CommonTableExpr>(query->cteList, i);
    if (cte->search_clause == nullptr && cte->cycle_clause == nullptr) continue;
    char* added = cte->search_clause != nullptr ? cte->search_clause->search_seq_column
                                                : cte->cycle_clause->cycle_mark_column;
    if (!list_member(cte->ctecolnames, makeString(added)))
      lfirst(list_nth_cell(query->cteList, i)) = rewriteSearchAndCycle(cte);
  }
}

bool view_option(HeapTuple relation, const char* name) {
  bool is_null = false;
  const Datum options = SysCacheGetAttr(RELOID, relation, Anum_pg_class_reloptions, &is_null);
  if (is_null) return false;
  for (DefElem* option : each<DefElem>(untransformRelOptions(options))) {
    bool value = false;
    if (strcmp(option->defname, name) == 0)
      return parse_bool(defGetString(option), &value) && value;
  }
  return false;
}

bool may_select(Oid relid, const Bitmapset* columns, Oid role) {
  if (pg_class_aclcheck(relid, role, ACL_SELECT) == ACLCHECK_OK) return true;
  if (bms_is_empty(columns)) {
    return pg_attribute_aclcheck_all(relid, role, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
  }
  for (int member = -1; (member = bms_next_member(columns, member)) >= 0;) {
    const auto attno = static_cast<AttrNumber>(member + FirstLowInvalidHeapAttributeNumber);
    const AclResult result = attno == 0
                                 ? pg_attribute_aclcheck_all(relid, role, ACL_SELECT, ACLMASK_ALL)
                                 : pg_attribute_aclcheck(relid, attno, role, ACL_SELECT);
    if (result != ACLCHECK_OK) return false;
  }
  return true;
}

// Not check_enable_rls, whose answer differs inside a foreign key's trigger.
bool is_filtered(const FormData_pg_class* table, Oid role) {
  return table->relrowsecurity && !has_bypassrls_privilege(role) &&
         (table->relforcerowsecurity || !has_privs_of_role(role, table->relowner));
}

class Expander {
 public:
  Expander(Oid view, Definition& definition, Calls calls, bool keeps_unions)
      : definition_(definition),
        calls_(calls),
        keeps_unions_(keeps_unions),
        owner_(form_of<FormData_pg_class>(required_row(RELOID, view))->relowner) {}

  Expansion run() {
    Query* query = copy(definition_.stated);
    expand(as_node(query), owner_, 0);
    return {query, has_union_};
  }

 private:
  void check_access(const Query* query, const RangeTblEntry* entry, const FormData_pg_class* table,
                    Oid reader) {
    const char* name = NameStr(table->relname);
    if (definition_.denied == nullptr &&
        !may_select(entry->relid, selected_columns(query, entry), reader)) {
      definition_.denied = psprintf("role \"%s\" has no permission to read \"%s\"",
                                    GetUserNameFromId(reader, false), name);
    }
    if (is_filtered(table, reader)) {
      definition_.refuse(psprintf("Row-level security on \"%s\" filters its rows for role \"%s\".",
                                  name, GetUserNameFromId(reader, false)),
                         "Give the view to a role that the policies do not apply to.");
    }
  }

  void expand_view(RangeTblEntry* entry, HeapTuple row, int depth) {
    const auto* view = form_of<FormData_pg_class>(row);
    if (std::ranges::count(open_views_, view->oid) != 0) {
      definition_.refuse(psprintf("View \"%s\" reads itself.", NameStr(view->relname)),
                         "Replace the view with one that does not.");
      return;
    }
    Query* query = stored_query(view->oid);
    if (as_union(query)) {
      has_union_ = true;
      if (keeps_unions_) return;
    }
    open_views_.push_back(view->oid);
    expand(as_node(query), view_option(row, "security_invoker") ? owner_ : view->relowner, depth);
    open_views_.pop_back();
    make_subquery(entry, query);
    entry->security_barrier = view_option(row, "security_barrier");
    // CREATE OR REPLACE VIEW may have added columns.
    while (list_length(entry->eref->colnames) < list_length(outputs_of(query))) {
      entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup("?column?")));
    }
  }

  void expand_entry(Query* query, RangeTblEntry* entry, Oid reader, int depth) {
    if (++references_ > max_relation_references) {
      definition_.refuse(
          psprintf("It refers to relations more than %d times.", max_relation_references),
          "Make a live view of a part of it, and read that.");
      return;
    }
    HeapTuple row = required_row(RELOID, entry->relid);
    const auto* relation = form_of<FormData_pg_class>(row);
    definition_.relations.push_back(entry->relid);
    check_access(query, entry, relation, reader);
    set_reader(query, entry, reader);
    entry->relkind = relation->relkind;
    if (relation->relkind == RELKIND_VIEW) expand_view(entry, row, depth);
  }

  // A body is expanded in its turn, as the subquery that it has become. So a recursion ends at
  // max_nesting.
  void inline_calls(Query* query) {
    inline_source_readers(query, owner_, [&](Oid function, const Query* body) {
      if (++references_ > max_relation_references) return false;
      definition_.inlined.insert(function);
      if (body != nullptr) bodies_.insert(body->jointree);
      return true;
    });
  }

  void expand(Node* node, Oid reader, int depth) {
    Query* query = as<Query>(node);
    // A function reads with its caller's rights, even inside a view.
    if (query != nullptr && bodies_.contains(query->jointree)) reader = owner_;
    const int inner = query != nullptr ? depth + 1 : depth;
    const auto descend = [&](Node* child) { return expand(child, reader, inner), false; };
    if (query == nullptr) {
      walk_children(node, descend);
      return;
    }
    CHECK_FOR_INTERRUPTS();
    if (inner > max_nesting) {
      definition_.refuse(psprintf("Its views and subqueries nest more than %d deep.", max_nesting),
                         "Make a live view of a part of it, and read that.");
      return;
    }
    add_search_and_cycle_columns(query);
    if (calls_ == Calls::inlined) inline_calls(query);
    walk_query(query, descend, QTW_IGNORE_JOINALIASES);
    for (RangeTblEntry* entry : each<RangeTblEntry>(query->rtable)) {
      // On 15 a rule also has entries for OLD and NEW, which are not in FROM.
      if (entry->rtekind == RTE_RELATION && entry->inFromCl)
        expand_entry(query, entry, reader, inner);
    }
  }

  Definition& definition_;
  Calls calls_;
  bool keeps_unions_;
  bool has_union_ = false;
  Oid owner_;
  Vector<Oid> open_views_;
  Set<const FromExpr*> bodies_;
  int references_ = 0;
};

}  // namespace

Query* stored_query(Oid view) {
  HeapTuple rule =
      SearchSysCacheCopy2(RULERELNAME, ObjectIdGetDatum(view), CStringGetDatum(ViewSelectRuleName));
  if (rule == nullptr) elog(ERROR, "relation %u has no stored query", view);
  char* actions = text_column(RULERELNAME, rule, Anum_pg_rewrite_ev_action);
  return cast<Query>(linitial(cast<List>(stringToNode(actions))));
}

Expansion expand_views(Oid view, Definition& definition, Calls calls) {
  return Expander(view, definition, calls, false).run();
}

Query* expand_all_but_unions(Oid view, const Query* query) {
  Definition findings{};
  findings.stated = const_cast<Query*>(query);
  return Expander(view, findings, Calls::inlined, true).run().query;
}

}  // namespace livemv
