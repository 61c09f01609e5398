#include "capture/crowd.hpp"

namespace livemv {
namespace {

// They are few, since each is searched for every view that has a Debt.
std::array<CapturedTable*, 8> crowded_tables{};
size_t crowded_count = 0;

std::span<CapturedTable*> tables_in_crowd() { return {crowded_tables.data(), crowded_count}; }

}  // namespace

bool join_crowd(CapturedTable& captured, Subscriber& subscriber) {
  if (!OidIsValid(subscriber.journal)) return false;
  if (std::ranges::count(tables_in_crowd(), &captured) == 0) {
    if (crowded_count == crowded_tables.size()) return false;
    crowded_tables[crowded_count++] = &captured;
  }
  return subscriber.is_in_crowd = true;
}

void visit_crowd(std::optional<Oid> view, FunctionRef<void(CapturedTable&, Subscriber&)> visit) {
  for (CapturedTable* captured : tables_in_crowd()) {
    Vector<Subscriber>& all = captured->subscribers;
    for (auto found = std::ranges::lower_bound(all, view.value_or(0), {}, &Subscriber::view);
         found != all.end() && view.value_or(found->view) == found->view; ++found) {
      if (found->is_in_crowd) visit(*captured, *found);
    }
  }
}

bool has_crowd() {
  return std::ranges::any_of(tables_in_crowd(), [](const CapturedTable* captured) {
    return std::ranges::any_of(captured->subscribers, &Subscriber::is_in_crowd);
  });
}

void forget_crowd() {
  visit_crowd({}, [](CapturedTable&, Subscriber& subscriber) { subscriber.is_in_crowd = false; });
  crowded_count = 0;
}

}  // namespace livemv
