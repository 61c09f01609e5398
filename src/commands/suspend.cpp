// livemv.suspend and resume. Say the live view `daily` reads `orders` through the plain view
// `paid`, and `best` reads `daily`.
//
// suspend(orders) turns the definitions of `paid` and `daily` into text. No rule uses a column of
// `orders` then, and no live view reads it, so it loses its triggers. `best` keeps its rule, and is
// stale because it is downstream.
//
// resume(orders) first gives `paid` and `daily` their rules back, with whatever column types those
// now have. `best` is parsed again only if a column that it uses was retyped. Then it connects and
// refreshes `daily` and `best`, in that order.
//
// No view is parsed while anything upstream of it is suspended, since types may yet change there:
// a union would find its members at odds. It is handed over to the sources that it waits for.
#include "analysis/definition/expand_views.hpp"
#include "analysis/definition/inheritance.hpp"
#include "catalog/dependents.hpp"
#include "catalog/lent_code.hpp"
#include "catalog/lineage.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "commands/lifecycle.hpp"
#include "commands/migrations.hpp"
#include "commands/new_rule.hpp"
#include "ddl/follow.hpp"
#include "locking/source_locks.hpp"
#include "locking/view_locks.hpp"
#include "pg/errors.hpp"
#include "pg/objects.hpp"
#include "pg/reshape.hpp"
#include "pg/rights.hpp"
#include "pg/view_text.hpp"

namespace livemv {
namespace {

void check_source(Oid source) {
  const char kind = require_relation(source).relkind;
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
      kind != RELKIND_FOREIGN_TABLE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a table", get_rel_name(source)),
            errhint("Name the table that is to be loaded or altered, not a view on it."));
  }
  must_own_relation(source);
  if (IsCatalogRelationOid(source)) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied: \"%s\" is a system catalog", get_rel_name(source)));
  }
}

// Returns the source and its descendants. A writer of theirs may go on to read a view, and a view's
// reader to write them, so they are locked together with the views that get new rules.
Set<Oid> lock_source(Oid source, LOCKMODE captured_mode,
                     FunctionRef<void(const Set<Oid>& family, Vector<WantedLock>&)> want_views) {
  Set<Oid> family;
  lock_against_writers([&] {
    check_source(source);
    Vector<WantedLock> locks;
    family.clear();
    for (const Oid table : each<Oid>(find_all_inheritors(source, NoLock, nullptr))) {
      family.insert(table);
      const bool is_captured =
          get_rel_relkind(table) == RELKIND_RELATION && capture_of(table) != Capture::missing;
      locks.push_back({table, is_captured ? captured_mode : ShareRowExclusiveLock});
    }
    want_views(family, locks);
    return locks;
  });
  follow_ddl();
  return family;
}

// Runs `work`, and reports its error as caused by the view. An error from computing the view's rows
// may quote them, so only the owner sees its text.
void on_behalf_of(Oid view, const char* action, Oid source, bool may_quote_rows,
                  FunctionRef<void()> work) {
  CommandCounterIncrement();
  ErrorData* error = attempt(work);
  if (error == nullptr) return;
  const int code = error->sqlerrcode;
  const int category = ERRCODE_TO_CATEGORY(code);
  if (code == ERRCODE_LOCK_NOT_AVAILABLE || category == ERRCODE_TRANSACTION_ROLLBACK ||
      category == ERRCODE_INSUFFICIENT_RESOURCES) {
    ReThrowError(error);
  }
  const bool is_secret = may_quote_rows && !acts_as_owner(GetUserId(), view);
  const char* cause =
      error->detail != nullptr ? psprintf("%s: %s", error->message, error->detail) : error->message;
  ereport(
      ERROR, errcode(code),
      errmsg("cannot %s \"%s\" because of %s", action, get_rel_name(source), describe_view(view)),
      errdetail("%s", is_secret ? "Its owner can see why it cannot be computed." : cause),
      errdetail_log("%s", cause),
      errhint("Nothing has changed. Alter the table to fit the view, or redefine or drop the "
              "view, and try again."));
}

// The first materialized views on the way from these tables, and the plain views in between.
Vector<Oid> views_to_suspend(const Set<Oid>& family) {
  Set<Oid> tables = family;
  for (const Oid table : family) tables.merge(ancestors_of(table));
  Set<Oid> reached;
  for (const Oid table : tables) reached.merge(views_naming(table));

  const auto is_plain = [](Oid view) { return get_rel_relkind(view) == RELKIND_VIEW; };
  const Vector<Oid> plain_views = downstream_of(reached, is_plain);
  for (const Oid view : plain_views) reached.merge(views_naming(view));

  Set<Oid> wanted;
  for (const Oid view : reached) {
    if (!is_plain(view)) wanted.insert(view);
  }
  // The views are listed in the order in which a reader locks them: each before those that it
  // reads.
  Vector<Oid> views(wanted.begin(), wanted.end());
  for (auto view = plain_views.rbegin(); view != plain_views.rend(); ++view) {
    const auto is_wanted = [&](Oid reader) { return wanted.contains(reader); };
    if (std::ranges::none_of(views_naming(*view), is_wanted)) continue;
    wanted.insert(*view);
    views.push_back(*view);
  }
  return views;
}

// The views are listed in the order in which a reader locks them: each before those that it reads.
Vector<Oid> views_held_by(Oid source) {
  const auto is_held = [&](Oid view) {
    const auto suspension = find_suspension(view);
    return suspension && suspension->held_by.contains(source);
  };
  Vector<Oid> views;
  for (const Oid view : downstream_of(suspended_views(), is_held)) {
    if (is_held(view)) views.insert(views.begin(), view);
  }
  return views;
}

// Adds the locks that a view will need once it is parsed. Its suspended rule names the same
// relations.
void want_reads(Oid view, bool is_live, Set<std::pair<Oid, bool>>& seen,
                Vector<WantedLock>& locks) {
  check_stack_depth();
  for (const Oid read : relations_read_by(view)) {
    if (!seen.emplace(read, is_live).second) continue;
    for (const Oid relid : family_of(read, true).tables) {
      locks.push_back(is_live ? lock_on_source(relid, ShareRowExclusiveLock)
                              : WantedLock{relid, AccessShareLock});
    }
    if (get_rel_relkind(read) == RELKIND_VIEW) want_reads(read, is_live, seen, locks);
  }
}

// Only parsing will show which views downstream are retyped, so each is locked as if it were. The
// sources of a view that stays suspended are left alone: one of them may be in a long load.
void want_resumed(Oid source, Vector<WantedLock>& locks) {
  const Vector<Oid> held = views_held_by(source);
  const auto comes_back = [&](Oid view) { return sources_holding(view) == Set<Oid>{source}; };
  const Vector<Oid> views = downstream_of({held.begin(), held.end()}, comes_back);
  Set<std::pair<Oid, bool>> seen;
  for (const Oid view : views) {
    if (get_rel_relkind(view) == RELKIND_VIEW) continue;
    want_reads(view, find_options_index(defined_by(view)).has_value(), seen, locks);
    want_view(defined_by(view), RowExclusiveLock, locks);
  }
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    locks.push_back({*view, AccessExclusiveLock});
  }
  for (const Oid view : held) locks.push_back({view, AccessExclusiveLock});
}

class Resumption {
 public:
  explicit Resumption(Oid source) : source_(source) {}

  void run() {
    if (!release()) {
      ereport(NOTICE, errmsg("table \"%s\" is not suspended, skipping", get_rel_name(source_)));
      return;
    }
    Set<Oid> roots;
    for (const auto& [view, suspension] : reparsed_) roots.insert(view);
    const Vector<Oid> views = downstream_of(
        roots, [&](Oid view) { return roots.contains(view) || !find_suspension(view); });

    for (const Oid view : views) {
      const LiveView* live = find_live_view(defined_by(view));
      if (live != nullptr && is_suspended(*live->definition)) disconnected_.insert(view);
    }
    for (const Oid view : views) {
      if (!reparsed_.contains(view)) continue;
      on_behalf_of(view, "resume", source_, false, [&] { restore_rule(view); });
    }
    for (const Oid view : views) outdate_if_live(view, "a source was resumed");
    for (const Oid view : views) {
      on_behalf_of(view, "resume", source_, true, [&] { restore_rows(view); });
    }
    follow_new_rules({});
  }

 private:
  // Takes the source's hold off its views. False if it had none.
  bool release() {
    const Vector<Oid> views = views_held_by(source_);
    for (const Oid view : views) {
      if (lock_for_new_rule(view)) reparse_or_hand_over(view, *find_suspension(view));
    }
    return !views.empty();
  }

  void reparse_or_hand_over(Oid view, Suspension suspension) {
    suspension.held_by = sources_holding(view);
    suspension.held_by.erase(source_);
    if (suspension.held_by.empty()) {
      reparsed_.emplace(view, std::move(suspension));
    } else {
      store_suspension(view, suspension);
    }
  }

  void restore_rule(Oid view) {
    Suspension& suspension = reparsed_.at(view);
    suspension.owes_rows |= is_populated(view);
    const Query* query = parse_to_run(view, suspension);
    suspension.held_by = {source_};
    if (!acts_as_owner(GetUserId(), view)) require_same_code(view, suspension, query);
    TupleDesc before = columns_of_view(view);
    TupleDesc after = columns_for(view, query);
    if (after->natts < before->natts) {
      ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
              errmsg("its definition has too few columns"));
    }
    for (const Oid reader : views_using(view, retyped_columns(before, after))) {
      if (reparsed_.contains(reader) || !lock_for_new_rule(reader)) continue;
      reparse_or_hand_over(reader, suspension_of(reader, stored_query(reader)));
    }
    replace_rule(view, query, columns_for(view, query));
  }

  void restore_rows(Oid view) {
    const auto reparsed = reparsed_.find(view);
    if (reparsed == reparsed_.end()) {
      if (!sources_holding(view).empty()) return;
      if (disconnected_.contains(view)) follow_new_definition(defined_by(view));
      if (is_populated(view)) refresh_as_owner(view, Method::merge);
      return;
    }
    if (find_options_index(defined_by(view))) follow_new_definition(defined_by(view));
    if (reparsed->second.owes_rows) refresh_as_owner(view, Method::swap);
  }

  Oid source_;
  Map<Oid, Suspension> reparsed_;  // the views that are to be parsed again
  Set<Oid> disconnected_;          // live views whose sources a suspended rule has hidden
};

}  // namespace

void suspend(Oid source) {
  const auto want_views = [](const Set<Oid>& tables, Vector<WantedLock>& locks) {
    for (const Oid view : views_to_suspend(tables)) locks.push_back({view, AccessExclusiveLock});
  };
  // Dropping a trigger takes ACCESS EXCLUSIVE.
  const Set<Oid> family = lock_source(source, AccessExclusiveLock, want_views);
  const Vector<Oid> views = views_to_suspend(family);
  for (const Oid view : views) lock_for_new_rule(view);
  if (views.empty()) {
    ereport(NOTICE, errmsg("no materialized view reads \"%s\", skipping", get_rel_name(source)));
    return;
  }
  for (const Oid view : views) {
    on_behalf_of(view, "suspend", source, false, [&] {
      auto suspension = find_suspension(view);
      if (!suspension) suspension = suspension_of(view, stored_query(view));
      if (suspension->held_by.insert(source).second) store_suspension(view, *suspension);
    });
  }
  for (const Oid view : downstream_of({views.begin(), views.end()}, [](Oid) { return true; })) {
    outdate_if_live(view, "a source was suspended");
  }
  follow_new_rules(family);
}

void resume(Oid source) {
  lock_source(source, ShareRowExclusiveLock,
              [&](const Set<Oid>&, Vector<WantedLock>& locks) { want_resumed(source, locks); });
  Resumption(source).run();
}

}  // namespace livemv
