#include "catalog/triggers.hpp"

#include "analysis/definition/other_extensions.hpp"
#include "catalog/extension.hpp"
#include "catalog/live_view.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

constexpr std::array<TriggerKind, 2> kinds{{
    {"livemv_capture",
     TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE},
    {"livemv_capture_truncate", TRIGGER_TYPE_TRUNCATE},
}};

struct Found {
  Oid oid;
  NameData name;
  char firing;
  bool internal;

  bool disabled() const { return firing == TRIGGER_DISABLED || firing == TRIGGER_FIRES_ON_REPLICA; }
};

struct Installed {
  std::array<std::optional<Found>, kinds.size()> triggers;
  bool irregular = false;
};

Installed read_triggers(Oid table) {
  Installed installed;
  const auto extension = find_extension();
  if (!extension) return installed;
  const auto visit = [&](HeapTuple row, TupleDesc columns) {
    const auto* trigger = form_of<FormData_pg_trigger>(row);
    if (trigger->tgfoid != extension->capture_function) return;
    const bool plain = trigger->tgnargs == 0 && trigger->tgattr.dim1 == 0 &&
                       !OidIsValid(trigger->tgconstraint) && !OidIsValid(trigger->tgparentid) &&
                       heap_attisnull(row, Anum_pg_trigger_tgqual, columns);
    for (size_t i = 0; i < kinds.size(); ++i) {
      if (plain && trigger->tgtype == kinds[i].type && !installed.triggers[i]) {
        installed.triggers[i] =
            Found{trigger->oid, trigger->tgname, trigger->tgenabled, trigger->tgisinternal};
        return;
      }
    }
    installed.irregular = true;
  };
  scan_catalog(TriggerRelationId, TriggerRelidNameIndexId, {{Anum_pg_trigger_tgrelid, table}},
               visit);
  return installed;
}

bool has_triggers(Oid table) {
  return std::ranges::any_of(read_triggers(table).triggers,
                             [](const auto& trigger) { return trigger.has_value(); });
}

char* unused_name(Oid table, const char* wanted) {
  char* name = pstrdup(wanted);
  for (int i = 1; OidIsValid(get_trigger_oid(table, name, true)); ++i) {
    name = psprintf("%s%d", wanted, i);
  }
  return name;
}

void set_internal(Oid table, bool internal) {
  const auto differs = [&](const std::optional<Found>& found) {
    return found && found->internal != internal;
  };
  if (std::ranges::none_of(read_triggers(table).triggers, differs)) return;
  LockRelationOid(table, ShareRowExclusiveLock);
  Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
  for (const auto& found : read_triggers(table).triggers) {
    if (!differs(found)) continue;
    HeapTuple row =
        rows_with(TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid, found->oid).front();
    reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row))->tgisinternal = internal;
    CatalogTupleUpdate(catalog, &row->t_self, row);
    CacheInvalidateRelcacheByRelid(table);
  }
  table_close(catalog, RowExclusiveLock);
  CommandCounterIncrement();
}

void mend_triggers(Oid table, Repair repair) {
  const auto needs_work = [&](const std::optional<Found>& trigger) {
    if (!trigger) return repair >= Repair::missing;
    return trigger->disabled() ? repair == Repair::disabled
                               : trigger->firing != TRIGGER_FIRES_ALWAYS;
  };
  if (std::ranges::none_of(read_triggers(table).triggers, needs_work)) return;

  LockRelationOid(table, ShareRowExclusiveLock);
  if (!relation_row(table)) return;
  const Installed installed = read_triggers(table);
  for (size_t i = 0; i < kinds.size(); ++i) {
    const auto& trigger = installed.triggers[i];
    if (!needs_work(trigger)) continue;
    if (trigger) {
      enable_trigger_always(table, NameStr(trigger->name));
    } else {
      create_trigger(table, kinds[i], "capture");
    }
  }
}

}  // namespace

void create_trigger(Oid table, const TriggerKind& kind, const char* function_name) {
  // A write that is under way in this connection would not fire the new trigger.
  Relation relation = table_open(table, ShareRowExclusiveLock);
  if (CheckRelationLockedByMe(relation, RowExclusiveLock, false))
    CheckTableNotInUse(relation, "enable a live view on");
  table_close(relation, NoLock);

  auto* statement = makeNode(CreateTrigStmt);
  statement->trigname = unused_name(table, kind.name);
  statement->row = TRIGGER_FOR_ROW(kind.type) != 0;
  statement->timing = static_cast<int16>(kind.type & TRIGGER_TYPE_TIMING_MASK);
  statement->events = static_cast<int16>(kind.type & TRIGGER_TYPE_EVENT_MASK);
  const Oid function = extension_function(function_name);
  as_role(BOOTSTRAP_SUPERUSERID, [&] {
    CreateTriggerFiringOn(statement, nullptr, table, InvalidOid, InvalidOid, InvalidOid, function,
                          InvalidOid, nullptr, false, false, TRIGGER_FIRES_ALWAYS);
  });
  CommandCounterIncrement();
}

Capture capture_of(Oid table) {
  const Installed installed = read_triggers(table);
  Capture worst = installed.irregular ? Capture::irregular : Capture::sound;
  for (const auto& trigger : installed.triggers) {
    if (!trigger) {
      worst = std::max(worst, Capture::missing);
    } else if (trigger->firing != TRIGGER_FIRES_ALWAYS) {
      worst = std::max(worst, trigger->disabled() ? Capture::disabled : Capture::ordinary);
    }
  }
  return worst;
}

void install_triggers(Oid table, Repair repair) {
  mend_triggers(table, repair);
  set_internal(table, needs_internal_triggers());
}

void drop_triggers(Oid table) {
  if (!has_triggers(table)) return;
  LockRelationOid(table, AccessExclusiveLock);
  for (const auto& trigger : read_triggers(table).triggers) {
    if (trigger) drop_object(TriggerRelationId, trigger->oid);
  }
}

bool has_unused_triggers(Oid table) {
  return has_triggers(table) && !OidIsValid(first_live_view_reading(table));
}

void release_triggers(Oid table, bool wait_for_lock) {
  if (!has_triggers(table)) return;

  // Two transactions that drop the last two views must not each leave the triggers to the other.
  if (wait_for_lock) LockDatabaseObject(TriggerRelationId, table, 0, ExclusiveLock);
  if (OidIsValid(first_live_view_reading(table)) || AfterTriggerPendingOnRel(table)) return;

  if (wait_for_lock) {
    LockRelationOid(table, AccessExclusiveLock);
  } else if (!ConditionalLockRelationOid(table, AccessExclusiveLock)) {
    return;
  }
  if (!OidIsValid(first_live_view_reading(table))) drop_triggers(table);
}

bool is_capture_trigger(Oid table, Oid trigger) {
  return std::ranges::any_of(read_triggers(table).triggers,
                             [&](const auto& found) { return found && found->oid == trigger; });
}

}  // namespace livemv
