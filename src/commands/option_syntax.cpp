// The server knows no storage parameters in our namespace. So a utility hook takes them out of a
// copy of the statement, lets the rest run, and then does what livemv.enable would.
#include "commands/option_syntax.hpp"

#include "catalog/extension.hpp"
#include "commands/checks.hpp"
#include "commands/lifecycle.hpp"
#include "pg/code_guard.hpp"
#include "pg/nodes.hpp"
#include "pg/utility_hook.hpp"

namespace livemv {
namespace {

using Changes = Vector<OptionChange>;
using RunStatement = FunctionRef<void(PlannedStmt*)>;

bool is_ours(const DefElem* option) {
  return option->defnamespace != nullptr && strcmp(option->defnamespace, "livemv") == 0;
}

bool has_ours(const List* options) {
  for (const auto* option : each<DefElem>(options)) {
    if (is_ours(option)) return true;
  }
  return false;
}

const char* value_of(DefElem* option, bool reset) {
  if (reset && option->arg != nullptr) {
    ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
            errmsg("RESET must not include values for parameters"));
  }
  if (reset) return nullptr;
  return option->arg != nullptr ? defGetString(option) : "true";
}

// Moves our options to `changes`, and returns the others.
List* take_ours(const List* options, bool reset, Changes& changes) {
  List* others = NIL;
  const auto first = std::ssize(changes);
  for (auto* option : each<DefElem>(options)) {
    if (!is_ours(option)) {
      others = lappend(others, option);
      continue;
    }
    const auto same = [&](const OptionChange& c) { return strcmp(c.name, option->defname) == 0; };
    if (!reset && std::any_of(changes.begin() + first, changes.end(), same)) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("parameter \"livemv.%s\" specified more than once", option->defname));
    }
    changes.push_back({option->defname, value_of(option, reset)});
  }
  return others;
}

// Reports a mistake before the statement does any work.
void check(const Changes& changes) {
  if (!find_extension()) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("extension \"livemv\" is not installed in this database"),
            errhint("Run CREATE EXTENSION livemv."));
  }
  with_changes({}, {changes.data(), changes.size()});
}

void create_view(PlannedStmt* statement, RunStatement run, QueryCompletion* completion) {
  IntoClause* into = view_creation_in(statement->utilityStmt)->into;
  Changes changes;
  into->options = take_ours(into->options, false, changes);
  check(changes);

  const Oid schema = RangeVarGetCreationNamespace(into->rel);
  const Oid existing = get_relname_relid(into->rel->relname, schema);
  const Population population = into->skipData ? Population::leave : Population::fill;
  // Enabling computes the rows, so the server need not, unless it is to explain how it does.
  const bool explaining = IsA(statement->utilityStmt, ExplainStmt);
  if (!explaining) into->skipData = true;
  run(statement);

  CommandCounterIncrement();
  const Oid view = get_relname_relid(into->rel->relname, schema);
  if (view == existing) return;  // IF NOT EXISTS, or an EXPLAIN that ran nothing
  uint64 rows = 0;
  without_others_code([&] {
    rows = enable_view(view, {changes.data(), changes.size()}, population);
  });
  if (completion != nullptr && !explaining && population == Population::fill) {
    SetQueryCompletion(completion, CMDTAG_SELECT, rows);
  }
}

bool sets_ours(const AlterTableCmd* command) {
  return (command->subtype == AT_SetRelOptions || command->subtype == AT_ResetRelOptions) &&
         has_ours(as<List>(command->def));
}

void alter_view(PlannedStmt* statement, RunStatement run) {
  auto* alter = cast<AlterTableStmt>(statement->utilityStmt);
  Changes changes;
  bool sets = false;
  List* others = NIL;
  for (auto* command : each<AlterTableCmd>(alter->cmds)) {
    if (sets_ours(command)) {
      const bool reset = command->subtype == AT_ResetRelOptions;
      sets = sets || !reset;
      command->def = as_node(take_ours(as<List>(command->def), reset, changes));
      if (command->def == nullptr) continue;  // an empty list would take ACCESS EXCLUSIVE
    }
    others = lappend(others, command);
  }
  alter->cmds = others;
  check(changes);

  const Oid view = RangeVarGetRelid(alter->relation, NoLock, true);
  if (OidIsValid(view)) {
    require_writable("ALTER MATERIALIZED VIEW");
    require_materialized_view(view);
    if (sets || find_live_view(view) != nullptr) {
      without_others_code([&] { alter_options(view, {changes.data(), changes.size()}); });
    }
  }
  run(statement);
}

bool names_our_options(const Node* statement) {
  if (const auto* creation = view_creation_in(statement)) return has_ours(creation->into->options);
  if (const auto* alter = as<AlterTableStmt>(statement)) {
    for (const auto* command : each<AlterTableCmd>(alter->cmds)) {
      if (sets_ours(command)) return true;
    }
  }
  return false;
}

}  // namespace

void run_with_our_options(PlannedStmt* statement, NextUtility next, QueryCompletion* completion) {
  if (!names_our_options(statement->utilityStmt)) {
    next(statement);
  } else if (IsA(statement->utilityStmt, AlterTableStmt)) {
    alter_view(copy(statement), next);
  } else {
    create_view(copy(statement), next, completion);
  }
}

}  // namespace livemv
