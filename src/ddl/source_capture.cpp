#include "ddl/source_capture.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "capture/freshness.hpp"
#include "capture/outdate.hpp"
#include "catalog/extension.hpp"
#include "catalog/load_view.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/suspension.hpp"
#include "catalog/write_guard.hpp"
#include "pg/objects.hpp"
#include "pg/rights.hpp"
#include "pg/scoped.hpp"

namespace livemv {
namespace {

bool may_add_triggers(Oid relid, Oid owner) {
  return pg_class_aclcheck(relid, GetUserId(), ACL_TRIGGER) == ACLCHECK_OK ||
         pg_class_aclcheck(relid, owner, ACL_TRIGGER) == ACLCHECK_OK;
}

// Triggers that were dropped or disabled while the library could not load have left no marker, and
// every view on the table would look fresh again once they are back. A table that is new to a view
// is not in its recorded fingerprint.
void outdate_blind_readers(const Definition& definition, Repair repair) {
  if (repair == Repair::ordinary) return;
  Set<Oid> readers;
  for (const Oid table : captured_tables(definition)) {
    const Capture capture = capture_of(table);
    if (capture != Capture::missing && capture != Capture::disabled) continue;
    for (const Oid reader : live_views_reading(table)) readers.insert(reader);
  }
  for (const Oid relid : readers) {
    const LiveView* reader = find_live_view(relid);
    if (reader != nullptr && recorded_fingerprint(*reader) == reader->definition->fingerprint) {
      outdate(relid, "its triggers were missing or disabled");
    }
  }
}

}  // namespace

void require_trigger_rights(Oid table, Oid owner) {
  if (may_add_triggers(table, owner)) return;
  ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("permission denied for table %s", get_rel_name(table)),
          errdetail("A live view follows its sources through triggers."),
          errhint("Ask the table's owner to grant the TRIGGER privilege on it."));
}

void require_trigger_rights(const Definition& definition, Oid owner) {
  for (const Source& source : definition.sources) {
    if (definition.unseen.contains(source.relid)) continue;
    if (source.relkind == RELKIND_RELATION || source.relkind == RELKIND_PARTITIONED_TABLE) {
      require_trigger_rights(source.relid, owner);
    }
  }
}

bool lacks_triggers(const Definition& definition) {
  return std::ranges::any_of(captured_tables(definition), [](Oid table) {
    const Capture capture = capture_of(table);
    return capture == Capture::missing || capture == Capture::ordinary;
  });
}

bool lacks_capture(const LiveView& view) {
  const Definition& definition = *view.definition;
  if (view.problem == nullptr || view.awaits_partition) return !OidIsValid(view.journal);
  return !definition.refusal && version_mismatch() == nullptr &&
         sources_holding(view.relid).empty() &&
         (!OidIsValid(view.journal) || lacks_triggers(definition));
}

void install_capture(const LiveView& view, Repair repair) {
  outdate_blind_readers(*view.definition, repair);
  if (view.is_table()) install_write_guard(view.relid, repair);
  for (const Source& source : view.definition->sources) {
    for (const Oid table : source.tables) {
      CHECK_FOR_INTERRUPTS();
      const auto row = relation_row(table);
      if (!row || row->relkind != RELKIND_RELATION || row->relpersistence == RELPERSISTENCE_TEMP) {
        continue;
      }
      if (view.definition->unseen.contains(table)) {
        if (hides_writes(*row)) drop_triggers(table);
      } else if (may_add_triggers(source.relid, view.owner) ||
                 may_add_triggers(table, view.owner)) {
        const bool owns = acts_as_owner(GetUserId(), table);
        install_triggers(table, owns ? repair : std::min(repair, Repair::missing));
      }
    }
  }
}

void announce_to_sources(const Definition& definition) {
  for (const Oid relid : definition.relations) {
    if (relation_row(relid)) CacheInvalidateRelcacheByRelid(relid);
  }
  CommandCounterIncrement();
}

bool pin_settings(Enrollment& enrollment, const Definition& definition) {
  const size_t before = enrollment.pinned.size();
  if (enrollment.pinned_value("search_path") == nullptr) {
    enrollment.pinned.push_back({"search_path", safe_search_path()});
  }
  for (const char* name : definition.settings) {
    if (enrollment.pinned_value(name) != nullptr) continue;
    enrollment.pinned.push_back({name, pstrdup(GetConfigOption(name, false, false))});
  }
  return enrollment.pinned.size() != before;
}

void pin_new_settings(const LiveView& view) {
  if (view.pinned.size() == view.definition->settings.size()) return;
  LockRelationOid(view.relid, ShareUpdateExclusiveLock);
  auto stored = find_options_index(view.relid);
  if (stored && pin_settings(stored->enrollment, *view.definition)) {
    store_enrollment(view.relid, stored->enrollment);
  }
}

}  // namespace livemv
