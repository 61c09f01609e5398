#include "catalog/write_guard.hpp"

#include "catalog/extension.hpp"
#include "pg/catalogs.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

constexpr int16 before_writes =
    TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE;
constexpr std::array<TriggerKind, 2> kinds{{
    {"livemv_guard", before_writes | TRIGGER_TYPE_TRUNCATE},
    {"livemv_guard_rows", before_writes | TRIGGER_TYPE_ROW},
}};

const FormData_pg_trigger* find_guard(Oid table, const TriggerKind& kind) {
  const auto extension = find_extension();
  const FormData_pg_trigger* found = nullptr;
  if (!extension) return found;
  scan_catalog(TriggerRelationId, TriggerRelidNameIndexId, {{Anum_pg_trigger_tgrelid, table}},
               [&](HeapTuple row, TupleDesc columns) {
                 const auto* trigger = form_of<FormData_pg_trigger>(row);
                 if (trigger->tgfoid == extension->guard_function && trigger->tgtype == kind.type &&
                     trigger->tgattr.dim1 == 0 &&
                     heap_attisnull(row, Anum_pg_trigger_tgqual, columns)) {
                   found = form_of<FormData_pg_trigger>(heap_copytuple(row));
                 }
               });
  return found;
}

}  // namespace

bool is_write_guarded(Oid table) {
  return std::ranges::all_of(kinds, [&](const TriggerKind& kind) {
    const FormData_pg_trigger* guard = find_guard(table, kind);
    return guard != nullptr && guard->tgenabled == TRIGGER_FIRES_ALWAYS;
  });
}

void install_write_guard(Oid table, Repair repair) {
  for (const TriggerKind& kind : kinds) {
    const FormData_pg_trigger* guard = find_guard(table, kind);
    if (guard == nullptr) {
      if (repair >= Repair::missing) create_trigger(table, kind, "refuse_write");
    } else if (guard->tgenabled == TRIGGER_FIRES_ON_ORIGIN ||
               (guard->tgenabled != TRIGGER_FIRES_ALWAYS && repair == Repair::disabled)) {
      enable_trigger_always(table, NameStr(guard->tgname));
    }
  }
}

void drop_write_guard(Oid table) {
  for (const TriggerKind& kind : kinds) {
    if (const auto* guard = find_guard(table, kind)) drop_object(TriggerRelationId, guard->oid);
  }
}

bool is_write_guard(Oid table, Oid trigger) {
  return std::ranges::any_of(kinds, [&](const TriggerKind& kind) {
    const FormData_pg_trigger* guard = find_guard(table, kind);
    return guard != nullptr && guard->oid == trigger;
  });
}

}  // namespace livemv
