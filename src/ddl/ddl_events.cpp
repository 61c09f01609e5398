#include "ddl/ddl_events.hpp"

#include "catalog/dependents.hpp"
#include "catalog/extension.hpp"
#include "catalog/maintained_table.hpp"
#include "catalog/options_index.hpp"
#include "catalog/side_relation.hpp"
#include "catalog/statistics.hpp"
#include "catalog/triggers.hpp"
#include "ddl/partitions.hpp"
#include "pg/objects.hpp"

namespace livemv {
namespace {

// The notes are kept on sheets. Hooks write on the open sheet, and follow_ddl takes it away.
//
// A subtransaction may take a sheet that an outer one began. If it is then rolled back, what it did
// about the notes is undone, but the DDL that they record is not. So such a sheet is kept as
// `borrowed`, and a rollback moves it to `returned`, where follow_ddl finds it again.
struct Sheet {
  DdlEvents notes;
  SubTransactionId begun_in = GetCurrentSubTransactionId();
  SubTransactionId taken_in = InvalidSubTransactionId;
  Sheet* next = nullptr;
};

Sheet* open_sheet = nullptr;
Sheet* borrowed = nullptr;  // the last one taken comes first
Sheet* returned = nullptr;

Sheet* pop(Sheet*& list) { return list != nullptr ? std::exchange(list, list->next) : nullptr; }
void push(Sheet*& list, Sheet* sheet) { sheet->next = std::exchange(list, sheet); }

void note_tables_read_by(Oid object, Set<Oid>& tables, Oid catalog = RewriteRelationId) {
  for (const Oid relid : relations_named_by(catalog, object)) add_tables_under(relid, tables);
}

// An options index is known here by its name alone, unless it was renamed, because DROP EXTENSION
// may have dropped our other objects already.
void note_if_options_index(Oid relid) {
  const auto row = relation_row(relid);
  const auto name = row ? parse_object_name(NameStr(row->relname)) : std::nullopt;
  if (!row || row->relkind != RELKIND_INDEX) return;
  if (!name || name->label != nullptr) {
    if (const auto renamed = read_options_index(relid))
      ddl_events().gone.push_back({renamed->view, renamed->enrollment.id, row->relowner});
    return;
  }
  const Oid view = IndexGetRelation(relid, true);
  if (!can_be_live(get_rel_relkind(view))) return;
  ddl_events().gone.push_back({view, name->id, row->relowner});
}

void on_create(Oid catalog, Oid object, int column) {
  switch (catalog) {
    case RelationRelationId:
      (column == 0 ? ddl_events().created : ddl_events().relations).insert(object);
      break;
    case RewriteRelationId:
      // Only a rule that is being replaced is visible yet, with its old dependencies.
      if (const Oid view = relation_of(catalog, object); OidIsValid(view)) {
        ddl_events().relations.insert(view);
        ddl_events().redefined.insert(view);
        note_tables_read_by(object, ddl_events().relinked);
      }
      break;
    case ProcedureRelationId:
      note_tables_read_by(object, ddl_events().relinked, catalog);
      [[fallthrough]];
    case ConstraintRelationId:
    case PolicyRelationId:
    case TriggerRelationId:
      ddl_events().objects.emplace(catalog, object);
      break;
    default:
      break;
  }
}

// The catalog still shows the trigger as it was.
void note_if_disabled(Oid oid) {
  scan_rows<FormData_pg_trigger>(TriggerRelationId, TriggerOidIndexId, {{Anum_pg_trigger_oid, oid}},
                                 [](const FormData_pg_trigger& trigger) {
                                   if (trigger.tgenabled == TRIGGER_DISABLED &&
                                       is_capture_trigger(trigger.tgrelid, trigger.oid)) {
                                     ddl_events().reenabled.insert(trigger.tgrelid);
                                   }
                                 });
}

void on_alter(Oid catalog, Oid object, Oid auxiliary) {
  if (catalog == TriggerRelationId) note_if_disabled(object);
  if (catalog == InheritsRelationId) {
    before_inheritance_changes(object, auxiliary);
    ddl_events().relations.insert(auxiliary);
    add_tables_under(object, ddl_events().relinked);
  } else if (catalog == RelationRelationId) {
    ddl_events().relations.insert(object);
  } else if (catalog != NamespaceRelationId && !IsSharedRelation(catalog)) {
    ddl_events().objects.emplace(catalog, object);
  }
}

// The object will be gone when the notes are read, so note what it belongs to.
void on_drop(Oid catalog, Oid object, int column) {
  if (catalog != RelationRelationId) {
    const Oid relid = relation_of(catalog, object);
    if (OidIsValid(relid)) {
      ddl_events().relations.insert(relid);
      if (catalog == TriggerRelationId && is_capture_trigger(relid, object)) {
        before_table_loses_trigger(relid);
        ddl_events().reenabled.insert(relid);
      }
    } else if (catalog == ConstraintRelationId) {
      ddl_events().objects.emplace(TypeRelationId, domain_of(object));
    }
    if (catalog == RewriteRelationId && get_rel_relkind(relid) == RELKIND_MATVIEW) {
      note_tables_read_by(object,
                          is_shard_view(relid) ? ddl_events().relinked : ddl_events().abandoned);
    }
  } else if (column != 0) {
    ddl_events().relations.insert(object);
  } else if (const Oid table = IndexGetRelation(object, true); OidIsValid(table)) {
    ddl_events().relations.insert(table);
    // After pg_upgrade a maintained table no longer takes its holder along.
    if (read_options_index(object) && holder_of(table) != table) {
      note_tables_read_by(get_rewrite_oid(holder_of(table), ViewSelectRuleName, true),
                          ddl_events().abandoned);
    }
  } else if (const Oid held = table_held_by(object); OidIsValid(held)) {
    ddl_events().relations.insert(held);
    ddl_events().redefined.insert(held);
  } else {
    before_table_is_dropped(object);
    for (const Oid parent : parents_of(object)) ddl_events().relations.insert(parent);
  }
}

}  // namespace

DdlEvents& ddl_events() {
  if (open_sheet == nullptr) {
    const InContext in_transaction(TopTransactionContext);
    auto* forget = create<MemoryContextCallback>();
    forget->func = [](void*) { open_sheet = borrowed = returned = nullptr; };
    MemoryContextRegisterResetCallback(TopTransactionContext, forget);
    open_sheet = create<Sheet>();
  }
  return open_sheet->notes;
}

bool has_departures() { return open_sheet != nullptr && !open_sheet->notes.departing.empty(); }

const DdlEvents* take_ddl_events() {
  Sheet* sheet = open_sheet != nullptr ? pop(open_sheet) : pop(returned);
  if (sheet == nullptr) return nullptr;
  sheet->taken_in = GetCurrentSubTransactionId();
  if (sheet->begun_in < sheet->taken_in) push(borrowed, sheet);
  return &sheet->notes;
}

void discard_ddl_events() { open_sheet = nullptr; }

void note_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* extra) {
  if (access != OAT_POST_CREATE && access != OAT_POST_ALTER && access != OAT_DROP &&
      access != OAT_TRUNCATE)
    return;
  if (IsBinaryUpgrade || !IsNormalProcessingMode()) return;

  if (access == OAT_DROP && catalog == DatabaseRelationId) forget_database_counters(object);
  if (access == OAT_DROP && catalog == RelationRelationId) note_if_options_index(object);
  if (!find_extension()) return;

  if (access == OAT_POST_CREATE) {
    on_create(catalog, object, column);
  } else if (access == OAT_POST_ALTER) {
    if (catalog == RelationRelationId && column != 0) ddl_events().reshaped.insert(object);
    on_alter(catalog, object, static_cast<ObjectAccessPostAlter*>(extra)->auxiliary_id);
  } else if (access == OAT_TRUNCATE) {
    before_truncation(object);
  } else {
    on_drop(catalog, object, column);
  }
}

// This runs during an abort, so it must not allocate. Subtransactions are numbered as they start,
// so a higher id is inside this one.
void roll_back_ddl_events(SubTransactionId id) {
  if (open_sheet != nullptr) {
    open_sheet->notes.truncating.clear();
    open_sheet->notes.departing.clear();
  }
  while (borrowed != nullptr && borrowed->taken_in >= id) {
    Sheet* sheet = pop(borrowed);
    if (sheet->begun_in < id) push(returned, sheet);
  }
}

}  // namespace livemv
