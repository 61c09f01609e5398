#include "capture/subscribers.hpp"

#include "catalog/arrivals.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

Map<Oid, CapturedTable*>* tables = nullptr;
bool sweep_is_due = false;

// A partition or a child has its parent's columns by name, not by number.
Origin origin_of(CapturedTable& captured, Oid table, Oid parent, AttrNumber attno) {
  if (table != parent) attno = get_attnum(table, get_attname(parent, attno, false));
  const auto found = std::find(captured.attnos.begin(), captured.attnos.end(), attno);
  const int position = static_cast<int>(found - captured.attnos.begin());
  if (found == captured.attnos.end()) captured.attnos.push_back(attno);
  return {position};
}

Origin origin_in(const Member& member, CapturedTable& captured, Oid table, AttrNumber attno) {
  const Expr* output = nth<TargetEntry>(member.rows->targetList, attno - 1)->expr;
  if (const Var* var = as<Var>(output))
    return origin_of(captured, table, member.relid, var->varattno);
  return {0, copy(cast<Const>(output))->constvalue};
}

void add_subscriber(CapturedTable& captured, const LiveView& view, int number,
                    FunctionRef<Origin(AttrNumber)> origin) {
  const Source& source = view.definition->inputs()[number];
  Subscriber subscriber{view.relid,
                        number,
                        change_layout(*view.definition),
                        view.can.logs_changes && !source.opaque,
                        source.opaque ? ~ColumnMask{0} : row_came_or_went,
                        {},
                        change_columns(source)};
  for (const AttrNumber attno : source.columns) {
    const Origin& added = subscriber.origins.emplace_back(origin(attno));
    if (added.label == 0) subscriber.wanted |= column_bit(added.position);
  }
  if (subscriber.recorded)
    subscriber.filter = RowFilter::compile(*view.definition, subscriber.columns);
  captured.subscribers.push_back(std::move(subscriber));
}

void subscribe(CapturedTable& captured, Oid table, const LiveView& view) {
  if (view.problem != nullptr && !view.awaits_partition) {
    captured.subscribers.push_back({view.relid, 0, 0, false, ~ColumnMask{0}, {}, nullptr});
    return;
  }
  int number = -1;
  for (const Source& source : view.definition->inputs()) {
    ++number;
    if (source.has_table(table) && !is_arriving_in(source, table)) {
      add_subscriber(captured, view, number, [&](AttrNumber attno) {
        return origin_of(captured, table, source.relid, attno);
      });
    }
    for (const Member& member : source.members) {
      if (std::ranges::count(member.tables, table) == 0) continue;
      add_subscriber(captured, view, number,
                     [&](AttrNumber attno) { return origin_in(member, captured, table, attno); });
    }
  }
}

TupleDesc recorded_columns(const CapturedTable& captured, Relation table) {
  if (std::none_of(captured.subscribers.begin(), captured.subscribers.end(),
                   [](const Subscriber& subscriber) { return subscriber.recorded; })) {
    return nullptr;
  }
  TupleDesc columns = CreateTemplateTupleDesc(static_cast<int>(captured.attnos.size()));
  for (int attno = 1; attno <= columns->natts; ++attno) {
    TupleDescCopyEntry(columns, attno, RelationGetDescr(table), captured.attnos[attno - 1]);
  }
  return columns;
}

CapturedTable* find_subscribers(Relation table) {
  const Oid relid = RelationGetRelid(table);
  MemoryContext context = create_context(TopTransactionContext, "livemv subscribers");
  CapturedTable* captured = nullptr;
  {
    const InContext scope(context);
    captured = create<CapturedTable>();
  }
  captured->context = context;
  captured->watch.add(relid);
  for (int i = 0; table->trigdesc != nullptr && i < table->trigdesc->numtriggers; ++i) {
    const Trigger& trigger = table->trigdesc->triggers[i];
    captured->has_disabled_check |=
        trigger.tgisinternal &&
        (trigger.tgenabled == TRIGGER_DISABLED || trigger.tgenabled == TRIGGER_FIRES_ON_REPLICA);
  }

  Vector<const LiveView*> views;
  for (const Oid reader : live_views_reading(relid)) {
    captured->watch.add(reader);
    const LiveView* view = find_live_view(reader);
    if (view != nullptr) views.push_back(view);
  }

  const InContext scope(context);
  for (const LiveView* view : views) {
    if (view->can.logs_changes) subscribe(*captured, relid, *view);
  }
  captured->recorded = recorded_columns(*captured, table);
  for (const LiveView* view : views) {
    if (!view->can.logs_changes) subscribe(*captured, relid, *view);
  }
  std::sort(captured->subscribers.begin(), captured->subscribers.end(),
            [](const Subscriber& a, const Subscriber& b) { return a.view < b.view; });
  return captured;
}

}  // namespace

CapturedTable& subscribers_of(Relation table) {
  Assert(CheckRelationLockedByMe(table, AccessShareLock, true));
  if (tables == nullptr) {
    const InContext scope(CacheMemoryContext);
    tables = create<Map<Oid, CapturedTable*>>();
  }
  const auto cached = tables->find(RelationGetRelid(table));
  if (cached != tables->end() && cached->second->watch.intact()) return *cached->second;

  CapturedTable* captured = find_subscribers(table);
  CapturedTable*& slot = (*tables)[RelationGetRelid(table)];
  // This transaction's records may still point to the outdated entry, so it stays until the end.
  if (slot != nullptr) MemoryContextSetParent(slot->context, TopTransactionContext);
  MemoryContextSetParent(captured->context, CacheMemoryContext);
  slot = captured;
  sweep_is_due = true;
  return *captured;
}

CapturedTable& subscribe_to_pool(const LiveView& view, int pool) {
  const InContext scope(TopTransactionContext);
  CapturedTable& captured = *create<CapturedTable>();
  const Oid relid = view.definition->inputs()[pool].relid;
  add_subscriber(captured, view, pool,
                 [&](AttrNumber attno) { return origin_of(captured, relid, relid, attno); });
  captured.recorded = captured.subscribers.front().columns;
  return captured;
}

CapturedTable& subscribe_to_table(Relation table, const Vector<SourceOfView>& readers) {
  const InContext scope(TopTransactionContext);
  CapturedTable& captured = *create<CapturedTable>();
  for (const SourceOfView& reader : readers) {
    const Oid parent = reader.view->definition->inputs()[reader.source].relid;
    add_subscriber(captured, *reader.view, reader.source, [&](AttrNumber attno) {
      return origin_of(captured, RelationGetRelid(table), parent, attno);
    });
    captured.subscribers.back().filter = nullptr;
  }
  captured.recorded = recorded_columns(captured, table);
  return captured;
}

void sweep_subscribers() {
  if (!std::exchange(sweep_is_due, false)) return;
  for (auto entry = tables->begin(); entry != tables->end();) {
    if (entry->second->watch.intact()) {
      ++entry;
    } else {
      MemoryContextDelete(entry->second->context);
      entry = tables->erase(entry);
    }
  }
}

}  // namespace livemv
