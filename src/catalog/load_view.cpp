// Loading a view reads its options index, analyzes its definition, looks for a problem, and then
// decides its abilities. The analysis runs in a subtransaction, because writers load views and must
// not fail for it. After an error the view gets a stand-in definition and a problem.
#include "catalog/load_view.hpp"

#include "analysis/definition/built_ins.hpp"
#include "analysis/definition/libraries.hpp"
#include "analysis/definition/other_extensions.hpp"
#include "catalog/arrivals.hpp"
#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "catalog/write_guard.hpp"
#include "pg/errors.hpp"
#include "pg/objects.hpp"
#include "pg/watch.hpp"

namespace livemv {
namespace {

constexpr const char* safest_search_path = "pg_catalog, pg_temp";

const char* table_problem(Oid table) {
  const char persistence = get_rel_persistence(table);
  const char* format = nullptr;
  if (persistence == RELPERSISTENCE_UNLOGGED && !server_incarnation()) {
    format = "table %s is unlogged, and livemv is not preloaded";
  } else {
    switch (capture_of(table)) {
      case Capture::sound:
        return nullptr;
      case Capture::missing:
        format = "a capture trigger on table %s is missing";
        break;
      case Capture::ordinary:
      case Capture::disabled:
        format = "a capture trigger on table %s is disabled";
        break;
      case Capture::irregular:
        format = "table %s has an extra trigger that calls livemv.capture()";
        break;
    }
  }
  return psprintf(format, qualified_name(table));
}

// A process that skips a hypertable's compressed rows would fold or recompute without them.
bool may_miss_rows(const Definition& definition) {
  const auto may_have_chunks = [&](const Source& source) {
    return source.relkind == RELKIND_RELATION &&
           (source.tables.size() > 1 || definition.unseen.contains(source.relid));
  };
  return std::ranges::any_of(definition.sources, may_have_chunks) && skips_compressed_rows();
}

bool is_arriving(const Definition& definition, Oid table) {
  return std::ranges::any_of(definition.sources,
                             [&](const Source& source) { return is_arriving_in(source, table); });
}

// While a concurrent detach is pending, whether the partition's rows count depends on each
// statement's snapshot.
const char* partition_problem(const Definition& definition) {
  for (const Source& source : definition.sources) {
    if (!source.detaching.empty())
      return psprintf("partition %s is being detached", qualified_name(source.detaching.front()));
    for (const Oid table : source.tables) {
      if (is_arriving_in(source, table))
        return psprintf("it has yet to follow table %s", qualified_name(table));
    }
  }
  return nullptr;
}

void warn_once(const char* mismatch) {
  static bool warned = false;
  if (std::exchange(warned, true)) return;
  ereport(WARNING, errmsg("%s", mismatch),
          errdetail("Live views are stale, and answer no other queries, until the two agree."),
          errhint("Run ALTER EXTENSION livemv UPDATE, or restart the server to load a library that "
                  "was upgraded."));
}

const char* find_problem(const LiveView& view, const Enrollment& enrollment) {
  const Definition& definition = *view.definition;
  if (const char* mismatch = version_mismatch()) {
    if (!creating_extension) warn_once(mismatch);
    return mismatch;
  }
  if (const Set<Oid> sources = sources_holding(view.relid); !sources.empty()) {
    return psprintf("table %s is suspended", qualified_name(*sources.begin()));
  }
  if (definition.refusal) return definition.refusal->cause;
  if (definition.is_volatile && !allows_volatile(view.options))
    return psprintf("it is not manual, and %s", definition.unstable);
  if (!is_stored_in_heap(view.relid)) return "its access method is not heap";
  if (view.is_table() && is_kept_elsewhere(view.relid)) {
    return "TimescaleDB or Citus manages its rows";
  }
  if (may_miss_rows(definition)) return "TimescaleDB is not loaded, or is turned off";
  if (view.is_table() && !is_write_guarded(view.relid)) {
    return "a trigger that refuses direct writes to it is disabled or missing";
  }
  for (const Oid table : captured_tables(definition)) {
    if (is_arriving(definition, table)) continue;
    if (const char* problem = table_problem(table)) return problem;
  }
  for (const char* setting : definition.settings) {
    if (enrollment.pinned_value(setting) == nullptr) {
      return psprintf("its definition depends on %s, which is not pinned", setting);
    }
  }
  return definition.denied;
}

// A crash empties an unlogged table and fires no trigger, and a standby never has its rows.
void cover_restarts(Definition& definition) {
  for (const Oid table : captured_tables(definition)) {
    if (get_rel_persistence(table) != RELPERSISTENCE_UNLOGGED) continue;
    definition.fingerprint =
        hash_combine64(definition.fingerprint, server_incarnation().value_or(0));
    return;
  }
}

// The time zone database may change what the pinned zone does.
void cover_time_zone(Definition& definition, const Enrollment& enrollment) {
  for (const char* setting : definition.settings) {
    if (strcmp(setting, "TimeZone") != 0) continue;
    definition.fingerprint += hash_zone_rules(enrollment.pinned_value(setting));
  }
}

// A definition that is only text hides which settings it depends on.
void assume_pinned_settings(Definition& definition, const Enrollment& enrollment) {
  definition.settings.clear();
  for (const char* name : setting::names) {
    if (enrollment.pinned_value(name) != nullptr) definition.settings.push_back(name);
  }
}

bool has_user_expression_index(Oid view) {
  bool found = false;
  scan_catalog(IndexRelationId, IndexIndrelidIndexId, {{Anum_pg_index_indrelid, view}},
               [&](HeapTuple row, TupleDesc columns) {
                 for (const int column : {Anum_pg_index_indexprs, Anum_pg_index_indpred}) {
                   if (heap_attisnull(row, column, columns)) continue;
                   const auto* index = form_of<FormData_pg_index>(row);
                   const char* name = get_rel_name(index->indexrelid);
                   found = found || name == nullptr || !parse_object_name(name);
                 }
               });
  return found;
}

// Runs `work`, and returns its error's message or null. Parallel mode has no subtransactions, so an
// error is raised there, but no write can fail for it.
const char* failure_of(FunctionRef<void()> work) {
  if (IsInParallelMode()) {
    work();
    return nullptr;
  }
  const ErrorData* error = nullptr;
  // Citus sends each savepoint to its connections, which breaks those that are in a COPY.
  is_citus_preloaded() ? without_subtransactions([&] { error = attempt(work); })
                       : void(error = attempt(work));
  return error != nullptr ? error->message : nullptr;
}

// Stands in for a definition whose analysis failed. Reads by name can still run it, and writers
// still mark the view.
Definition* unanalyzed(Oid view, Oid holder, const char* problem) {
  auto* definition = create<Definition>();
  failure_of([&] { definition->stated = stated_query(view); });
  definition->query = definition->stated;
  definition->refusal = Refusal{problem, "Redefine the view."};
  definition->calls_user_code = true;

  Set<Oid> tables;
  for (const Oid relid : relations_named_by_view(holder)) {
    if (relid != holder) add_tables_under(relid, tables);
  }
  for (const Oid table : tables) {
    definition->sources.push_back({table, false, get_rel_relkind(table), {}, true, {table}});
    definition->relations.push_back(table);
  }
  return definition;
}

void link_upstream(LiveView& view) {
  for (const Source& source : view.definition->sources) {
    const LiveView* upstream = can_be_live(source.relkind) ? find_live_view(source.relid) : nullptr;
    if (upstream == nullptr || std::ranges::count(view.upstream, source.relid) > 0) continue;
    view.upstream.push_back(source.relid);
    view.depth = std::max(view.depth, upstream->depth + 1);
  }
}

void copy_text(const char*& text) {
  if (text != nullptr) text = pstrdup(text);
}

const Definition* copy_definition(const Definition& original) {
  auto* definition = new (palloc(sizeof(Definition))) Definition(original);
  // Naming every field makes a new one, which may be a pointer, a compile error here.
  auto& [stated, query, sources, relations, settings, names_settings, refusal, unstable, remedy,
         is_volatile, follows_clock, unseen, has_foreign_table, calls_user_code, fingerprint,
         denied, functions, types, inlined, pooled, keeps_frozen_rows] = *definition;
  stated = copy(stated);
  query = copy(query);
  if (refusal) {
    copy_text(refusal->cause);
    copy_text(refusal->hint);
  }
  if (pooled) {
    pooled->query = copy(pooled->query);
    for (Source& source : pooled->sources) {
      for (Member& member : source.members) member.rows = copy(member.rows);
    }
  }
  copy_text(unstable);
  copy_text(remedy);
  copy_text(denied);
  return definition;
}

}  // namespace

const LiveView* copy_view(const LiveView& view, MemoryContext parent) {
  MemoryContext context = create_context(parent, "livemv view");
  const InContext in_entry(context);
  auto* result = new (palloc(sizeof(LiveView))) LiveView(view);
  result->context = context;
  result->definition = copy_definition(*view.definition);
  copy_text(result->name);
  copy_text(result->problem);
  copy_text(result->can.never_substituted);
  copy_text(result->search_path);
  if (result->freezing) {
    copy_text(result->freezing->column);
    copy_text(result->freezing->zone);
  }
  for (PinnedSetting& setting : result->pinned) copy_text(setting.value);
  return result;
}

bool is_stored_in_heap(Oid view) {
  const auto row = relation_row(view);
  return !row || is_heap_method(row->relam);
}

Set<Oid> captured_tables(const Definition& definition) {
  Set<Oid> tables;
  for (const Source& source : definition.sources) {
    for (const Oid table : source.tables) {
      if (get_rel_relkind(table) == RELKIND_RELATION && !definition.unseen.contains(table)) {
        tables.insert(table);
      }
    }
  }
  return tables;
}

LoadedView load_view(Oid relid) {
  LoadedView loaded;
  const auto options = find_options_index(relid);
  const auto row = options ? relation_row(relid) : std::nullopt;
  if (!row) return loaded;
  const Enrollment& enrollment = options->enrollment;
  const auto holder = relation_row(holder_of(relid));
  // A restore may yet bring the holder, so its absence is not cached.
  loaded.failed = !holder;
  if (!holder) return loaded;

  auto* view = create<LiveView>();
  view->relid = relid;
  view->owner = row->relowner;
  view->name = qualified_name(relid);
  view->id = enrollment.id;
  view->options = enrollment.options;
  view->freezing = enrollment.freezing;
  view->is_copy = enrollment.copied != 0;
  view->holder = holder->oid;
  view->populated = holder->relispopulated;
  view->has_constraints = view->is_table() && has_constraints_or_triggers(relid, nullptr, {});
  view->journal = find_side_relation(*view, "journal");
  view->feed = view->options.keep_changes ? find_side_relation(*view, "feed") : InvalidOid;

  Definition* definition = nullptr;
  const char* failure = failure_of([&] {
    view->definition = definition = analyze_view(relid);
    if (view->has_constraints && !definition->refusal && !definition->has_foreign_table &&
        !is_suspended(*definition))
      view->has_constraints = has_constraints_or_triggers(relid, definition->query, view->freezing);
    if (view->has_constraints) view->options.maintenance = Maintenance::immediate;
    view->problem = find_problem(*view, enrollment);
    if (view->problem == nullptr) {
      view->problem = partition_problem(*definition);
      view->awaits_partition = view->problem != nullptr && !definition->pooled;
    }
    cover_restarts(*definition);
    cover_time_zone(*definition, enrollment);
    link_upstream(*view);
  });
  if (failure != nullptr) {
    loaded.failed = true;
    view->awaits_partition = false;
    if (view->has_constraints) view->options.maintenance = Maintenance::immediate;
    view->problem = psprintf("its definition could not be analyzed: %s", failure);
    view->definition = definition = unanalyzed(relid, view->holder, view->problem);
  }
  // The view may have been dropped meanwhile.
  if (definition->stated == nullptr) return loaded;

  if (is_suspended(*definition)) assume_pinned_settings(*definition, enrollment);
  for (const char* setting : definition->settings) {
    if (const char* value = enrollment.pinned_value(setting)) {
      view->pinned.push_back({setting, value});
    }
  }
  const bool lacks_pin = view->pinned.size() < definition->settings.size();
  view->is_unjudged = (failure != nullptr || lacks_pin) && version_mismatch() == nullptr;
  if (definition->calls_user_code || definition->unstable != nullptr || view->has_constraints ||
      has_user_expression_index(relid)) {
    const char* pinned = enrollment.pinned_value("search_path");
    view->search_path = pinned != nullptr ? pinned : safest_search_path;
  }

  view->can = abilities_of(*view);
  loaded.view = view;
  loaded.watched = side_relations_of(view->id);
  loaded.watched.insert(loaded.watched.end(), definition->relations.begin(),
                        definition->relations.end());
  if (view->search_path != nullptr || definition->refusal) {
    loaded.watched.push_back(any_code);  // a function's body may name any other
  }
  if (const auto key = view->is_table() ? key_of_hypertables() : std::nullopt) {
    loaded.watched.push_back(*key);
  }
  for (const Oid type : definition->types) {
    loaded.watched.push_back(key_of_type(type));
  }
  return loaded;
}

}  // namespace livemv
