#include "catalog/arrivals.hpp"

#include "analysis/definition/inheritance.hpp"
#include "pg/catalogs.hpp"

namespace livemv {
namespace {

Arrivals* noted = nullptr;

}  // namespace

void note_arrival(Oid child, Oid parent) {
  const Family family = family_of(child, true);
  if (noted == nullptr) {
    const InContext in_transaction(TopTransactionContext);
    auto* forget = create<MemoryContextCallback>();
    forget->func = [](void*) { noted = nullptr; };
    MemoryContextRegisterResetCallback(TopTransactionContext, forget);
    noted = create<Arrivals>();
  }
  for (const Oid table : family.tables) noted->emplace(table, parent);
}

const Arrivals& arrivals() {
  static const Arrivals none{Allocator<Arrivals::value_type>(TopMemoryContext)};
  return noted != nullptr ? *noted : none;
}

bool is_arriving_in(const Source& source, Oid table) {
  for (auto link = arrivals().lower_bound({table, InvalidOid});
       link != arrivals().end() && link->first == table; ++link) {
    if (std::ranges::count(source.tables, link->second) > 0) return true;
  }
  return false;
}

void end_arrivals() {
  if (noted == nullptr) return;
  for (const auto& [table, parent] : *std::exchange(noted, nullptr)) {
    if (relation_row(parent)) CacheInvalidateRelcacheByRelid(parent);
  }
  CommandCounterIncrement();
}

}  // namespace livemv
