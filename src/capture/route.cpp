#include "capture/route.hpp"

#include "catalog/live_view.hpp"

namespace livemv {
namespace {

Map<Oid, Route*>* routes = nullptr;
bool sweep_is_due = false;

bool needs_rows(const LiveView& view) {
  return view.options.maintenance != Maintenance::manual && view.problem == nullptr &&
         view.definition->unstable == nullptr && !view.definition->has_foreign_table;
}

// A partition or a child has the source's columns by name, not by number.
int position_of(Route& route, Oid table, const Source& source, AttrNumber attno) {
  if (table != source.relid) attno = get_attnum(table, get_attname(source.relid, attno, false));
  const auto found = std::find(route.attnos.begin(), route.attnos.end(), attno);
  const int position = static_cast<int>(found - route.attnos.begin());
  if (found == route.attnos.end()) route.attnos.push_back(attno);
  return position;
}

void subscribe(Route& route, Oid table, const LiveView& view) {
  if (view.problem != nullptr) {
    route.subscribers.push_back({view.relid, 0, 0, false, ~ColumnMask{0}, {}, nullptr});
    return;
  }
  int number = -1;
  for (const Source& source : view.definition->sources) {
    ++number;
    if (std::find(source.tables.begin(), source.tables.end(), table) == source.tables.end()) {
      continue;
    }
    Subscriber subscriber{view.relid,
                          number,
                          change_layout(*view.definition),
                          needs_rows(view) && !source.opaque,
                          source.opaque ? ~ColumnMask{0} : row_came_or_went,
                          {},
                          change_columns(source)};
    for (const AttrNumber attno : source.columns) {
      subscriber.positions.push_back(position_of(route, table, source, attno));
      subscriber.wanted |= column_bit(subscriber.positions.back());
    }
    route.subscribers.push_back(std::move(subscriber));
  }
}

TupleDesc recorded_columns(const Route& route, Relation table) {
  if (std::none_of(route.subscribers.begin(), route.subscribers.end(),
                   [](const Subscriber& subscriber) { return subscriber.recorded; })) {
    return nullptr;
  }
  TupleDesc columns = CreateTemplateTupleDesc(static_cast<int>(route.attnos.size()));
  for (AttrNumber attno = 1; attno <= columns->natts; ++attno) {
    TupleDescCopyEntry(columns, attno, RelationGetDescr(table), route.attnos[attno - 1]);
  }
  return columns;
}

Route* build_route(Relation table) {
  const Oid relid = RelationGetRelid(table);
  MemoryContext context = create_context(TopTransactionContext, "livemv route");
  Route* route = nullptr;
  {
    const InContext scope(context);
    route = create<Route>();
  }
  route->context = context;
  route->watch.add(relid);
  for (int i = 0; table->trigdesc != nullptr && i < table->trigdesc->numtriggers; ++i) {
    const Trigger& trigger = table->trigdesc->triggers[i];
    route->has_disabled_check |=
        trigger.tgisinternal &&
        (trigger.tgenabled == TRIGGER_DISABLED || trigger.tgenabled == TRIGGER_FIRES_ON_REPLICA);
  }

  Vector<const LiveView*> views;
  for (const Oid reader : live_views_reading(relid)) {
    route->watch.add(reader);
    const LiveView* view = find_live_view(reader);
    if (view != nullptr) views.push_back(view);
  }

  const InContext scope(context);
  for (const LiveView* view : views) {
    if (needs_rows(*view)) subscribe(*route, relid, *view);
  }
  route->recorded = recorded_columns(*route, table);
  for (const LiveView* view : views) {
    if (!needs_rows(*view)) subscribe(*route, relid, *view);
  }
  std::sort(route->subscribers.begin(), route->subscribers.end(),
            [](const Subscriber& a, const Subscriber& b) { return a.view < b.view; });
  return route;
}

}  // namespace

Route& route_of(Relation table) {
  if (routes == nullptr) {
    const InContext scope(CacheMemoryContext);
    routes = create<Map<Oid, Route*>>();
  }
  const auto cached = routes->find(RelationGetRelid(table));
  if (cached != routes->end() && cached->second->watch.intact()) return *cached->second;

  Route* route = build_route(table);
  Route*& slot = (*routes)[RelationGetRelid(table)];
  // This transaction's records may still name the old one.
  if (slot != nullptr) MemoryContextSetParent(slot->context, TopTransactionContext);
  MemoryContextSetParent(route->context, CacheMemoryContext);
  slot = route;
  sweep_is_due = true;
  return *route;
}

void sweep_routes() {
  if (!std::exchange(sweep_is_due, false)) return;
  for (auto entry = routes->begin(); entry != routes->end();) {
    if (entry->second->watch.intact()) {
      ++entry;
    } else {
      MemoryContextDelete(entry->second->context);
      entry = routes->erase(entry);
    }
  }
}

}  // namespace livemv
