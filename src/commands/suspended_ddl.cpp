// A definition that is kept as text does not follow a rename as a rule does. So it is parsed before
// the rename, and printed again after it.
//
// A dump that was taken halfway through a migration holds definitions that do not fit. So the
// first REFRESH of a suspended view does not fail: the view stays unpopulated, and resume fills it.
#include "commands/suspended_ddl.hpp"

#include "analysis/definition/expand_views.hpp"
#include "catalog/dependents.hpp"
#include "catalog/lent_code.hpp"
#include "catalog/suspension.hpp"
#include "commands/new_rule.hpp"
#include "pg/errors.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {
namespace {

// A column's rename reaches the table's descendants. A composite type is named as a relation too,
// but is not among those that a view reads.
bool may_mention(const Suspension& suspension, const RangeVar* name) {
  if (name == nullptr) return true;
  const Oid renamed = RangeVarGetRelid(name, NoLock, true);
  return get_rel_relkind(renamed) == RELKIND_COMPOSITE_TYPE ||
         std::ranges::any_of(suspension.reads, [&](Oid relid) {
           return relid == renamed || ancestors_of(relid).contains(renamed);
         });
}

struct Parsed {
  Oid view;
  const char* text;
  Query* query;
};

void print_again(const Parsed& parsed) {
  const char* text = nullptr;
  attempt([&] { text = suspension_of(parsed.view, parsed.query).text; });
  if (text == nullptr || strcmp(text, parsed.text) == 0 || !lock_for_new_rule(parsed.view)) return;
  auto suspension = find_suspension(parsed.view);
  if (!suspension || strcmp(suspension->text, parsed.text) != 0) return;
  if (*suspension->original == '\0') suspension->original = suspension->text;
  suspension->text = text;
  store_suspension(parsed.view, *suspension);
}

void following_rename(const RangeVar* name, FunctionRef<void()> command) {
  Vector<Parsed> definitions;
  for (const Oid view : suspended_views()) {
    const auto suspension = find_suspension(view);
    if (!suspension || !may_mention(*suspension, name)) continue;
    attempt([&] {
      Query* query = parse_suspended(view, *suspension);
      if (!acts_as_owner(GetUserId(), view)) require_same_code(view, *suspension, query);
      definitions.push_back({view, suspension->text, query});
    });
  }
  command();
  if (definitions.empty()) return;
  CommandCounterIncrement();
  for (const Parsed& parsed : definitions) print_again(parsed);
  follow_new_rules({});
}

void populate_or_postpone(const RefreshMatViewStmt& refresh, FunctionRef<void()> command) {
  const Oid view = RangeVarGetRelid(refresh.relation, NoLock, true);
  if (get_rel_relkind(view) != RELKIND_MATVIEW || is_populated(view)) return command();
  const Set<Oid> sources = sources_holding(view);
  if (sources.empty() || !acts_as_owner(GetUserId(), view)) return command();
  const ErrorData* error = attempt(command);
  if (error == nullptr || !lock_for_new_rule(view)) return;

  auto suspension = find_suspension(view);
  if (!suspension) suspension = suspension_of(view, stored_query(view));
  suspension->held_by.insert(sources.begin(), sources.end());
  suspension->owes_rows = true;
  store_suspension(view, *suspension);
  follow_new_rules({});
  ereport(WARNING, errmsg("%s is not populated until its sources are resumed", describe_view(view)),
          errdetail("%s", error->message));
}

}  // namespace

void run_beside_suspensions(PlannedStmt* statement, NextUtility next) {
  const auto command = [&] { next(statement); };
  const Node* node = statement->utilityStmt;
  if (XactReadOnly || IsInParallelMode() || IsBinaryUpgrade) return command();
  if (const auto* rename = as<RenameStmt>(node)) return following_rename(rename->relation, command);
  if (const auto* move = as<AlterObjectSchemaStmt>(node)) {
    return following_rename(move->relation, command);
  }
  if (IsA(node, AlterEnumStmt) && reinterpret_cast<const AlterEnumStmt*>(node)->oldVal != nullptr) {
    return following_rename(nullptr, command);
  }
  const auto* refresh = as<RefreshMatViewStmt>(node);
  if (refresh != nullptr && !refresh->skipData && !refresh->concurrent)
    return populate_or_postpone(*refresh, command);
  command();
}

}  // namespace livemv
