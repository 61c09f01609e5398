// Loading a view takes about as long as a small write. So where a table has many, a connection
// takes them from its listing, and only logs for them. Each of its later transactions loads a few,
// until it has them all, with their row filters.
#include "capture/subscribers.hpp"

#include "capture/listing.hpp"
#include "capture/log.hpp"
#include "catalog/arrivals.hpp"
#include "catalog/dependents.hpp"
#include "catalog/settings.hpp"
#include "pg/catalog_version.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

constexpr size_t views_for_crowd = 4;
constexpr size_t views_for_listing = 32;
constexpr int loads_per_transaction = 8;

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
                        change_columns(source),
                        log_key(source),
                        source.columns};
  for (const AttrNumber attno : source.columns) {
    const Origin& added = subscriber.origins.emplace_back(origin(attno));
    if (added.label == 0) subscriber.wanted |= column_bit(added.position);
  }
  if (subscriber.recorded)
    subscriber.filter = RowFilter::compile(*view.definition, subscriber.columns);
  captured.subscribers.push_back(std::move(subscriber));
}

bool reads(const LiveView& view, Oid table) {
  return std::ranges::count(view.definition->relations, table) > 0;
}

// A view may also reach the table through a function whose body it cannot follow now, as when its
// owner has lost a right. It must be stale if that right comes back.
Set<Oid> readers_of(Oid table) {
  Set<Oid> readers;
  for (const Oid relid : materialized_views_over(table)) {
    const LiveView* view = find_live_view(relid);
    if (view != nullptr &&
        (reads(*view, table) || (view->definition->calls_user_code && !view->can.logs_changes)))
      readers.insert(relid);
  }
  return readers;
}

void subscribe(CapturedTable& captured, Oid table, const LiveView& view) {
  if ((view.problem != nullptr && !view.awaits_partition) || !reads(view, table)) {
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

void subscribe_as_listed(CapturedTable& captured, Relation table, const Listed& listed) {
  const Oid relid = RelationGetRelid(table);
  Subscriber subscriber{listed.view,
                        listed.source,
                        listed.layout,
                        true,
                        row_came_or_went,
                        {},
                        CreateTemplateTupleDesc(static_cast<int>(listed.columns.size())),
                        listed.log_key};
  subscriber.journal = listed.journal;
  subscriber.lag = Lag::unloaded;
  for (const auto& [in_source, in_table] : listed.columns) {
    subscriber.attnos.push_back(in_source);
    subscriber.origins.push_back(origin_of(captured, relid, relid, in_table));
    subscriber.wanted |= column_bit(subscriber.origins.back().position);
    TupleDescCopyEntry(subscriber.columns, static_cast<AttrNumber>(subscriber.attnos.size()),
                       RelationGetDescr(table), in_table);
  }
  captured.subscribers.push_back(std::move(subscriber));
}

// A view downstream may have to be folded with this one.
void admit_to_crowd(CapturedTable& captured, Subscriber& subscriber) {
  const LiveView* view = find_live_view(subscriber.view);
  if (view == nullptr || !view->can.needs_only_log || !subscriber.recorded ||
      subscriber.layout != change_layout(*view->definition) ||
      OidIsValid(first_live_view_reading(view->relid)))
    return;
  subscriber.journal = view->journal;
  if (!view->can.writers_fold) subscriber.lag = Lag::deferred;
  captured.watch.add(view->journal);
  for (const Source& source : view->definition->sources) captured.watch.add(source.relid);
}

Listed as_listed(const CapturedTable& captured, const Subscriber& subscriber) {
  if (!OidIsValid(subscriber.journal)) return {subscriber.view};
  auto& columns = *create<Vector<ListedColumn>>();
  for (size_t i = 0; i < subscriber.attnos.size(); ++i)
    columns.push_back({subscriber.attnos[i], captured.attnos[subscriber.origins[i].position]});
  return {subscriber.view,   subscriber.journal, subscriber.source,
          subscriber.layout, subscriber.log_key, {columns.data(), columns.size()}};
}

void list(const CapturedTable& captured, Oid table, uint64 version) {
  Vector<Listed> listing;
  for (const Subscriber& subscriber : captured.subscribers)
    listing.push_back(as_listed(captured, subscriber));
  if (version == catalog_version()) leave_listing(table, version, {listing.data(), listing.size()});
}

// A view may subscribe once for each of its sources. It is loaded if any of those says so.
Set<Oid> readers_to_load(const Vector<Listed>& listing) {
  Set<Oid> readers;
  for (const Listed& listed : listing) {
    if (!OidIsValid(listed.journal) || is_loaded(listed.view)) readers.insert(listed.view);
  }
  return readers;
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

  const std::optional<uint64> version = settings::shortcuts() ? catalog_version() : std::nullopt;
  AcceptInvalidationMessages();
  const Vector<Listed> listing = version ? find_listing(relid, *version) : Vector<Listed>();
  const Set<Oid> readers = listing.empty() ? readers_of(relid) : readers_to_load(listing);
  Vector<const LiveView*> views;
  for (const Oid reader : readers) {
    captured->watch.add(reader);
    const LiveView* view = find_live_view(reader);
    if (view != nullptr) views.push_back(view);
  }

  {
    const InContext scope(context);
    for (const Listed& listed : listing) {
      if (readers.contains(listed.view)) continue;
      subscribe_as_listed(*captured, table, listed);
      captured->listed_at = version;
      captured->last_writer = GetTopTransactionIdIfAny();
    }
    for (const LiveView* view : views) {
      if (view->can.logs_changes) subscribe(*captured, relid, *view);
    }
    captured->recorded = recorded_columns(*captured, table);
    for (const LiveView* view : views) {
      if (!view->can.logs_changes) subscribe(*captured, relid, *view);
    }
  }
  std::sort(captured->subscribers.begin(), captured->subscribers.end(),
            [](const Subscriber& a, const Subscriber& b) { return a.view < b.view; });
  if (captured->subscribers.size() < views_for_crowd || !settings::preloaded() ||
      !settings::shortcuts())
    return captured;
  for (Subscriber& subscriber : captured->subscribers) {
    if (subscriber.lag != Lag::unloaded) admit_to_crowd(*captured, subscriber);
  }
  if (version && listing.empty() && views.size() >= views_for_listing)
    list(*captured, relid, *version);
  return captured;
}

// Returns whether any was left to load.
bool load_a_few(const CapturedTable& captured) {
  int loaded = 0;
  for (const Subscriber& subscriber : captured.subscribers) {
    if (is_loaded(subscriber.view)) continue;
    find_live_view(subscriber.view);
    if (++loaded == loads_per_transaction) break;
  }
  return loaded > 0;
}

bool still_serves(CapturedTable& captured) {
  if (!captured.listed_at) return is_current(captured);
  const TransactionId writer = GetTopTransactionIdIfAny();
  return is_current(captured) &&
         (std::exchange(captured.last_writer, writer) == writer || load_a_few(captured));
}

}  // namespace

bool is_current(CapturedTable& captured) {
  return captured.watch.intact() &&
         (!captured.listed_at || captured.listed_at == catalog_version());
}

CapturedTable& subscribers_of(Relation table) {
  Assert(CheckRelationLockedByMe(table, AccessShareLock, true));
  if (tables == nullptr) {
    const InContext scope(CacheMemoryContext);
    tables = create<Map<Oid, CapturedTable*>>();
  }
  const auto cached = tables->find(RelationGetRelid(table));
  if (cached != tables->end() && still_serves(*cached->second)) return *cached->second;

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
