#include "advise/proposal.hpp"

namespace livemv::advise {
namespace {

constexpr size_t max_forms = 6;
// What writers pay for each grouping set, as a share of a view's benefit.
constexpr double price_of_set = 0.03;

}  // namespace

double Proposal::benefit(const Trial& form) const {
  double total = 0;
  for (size_t i = 0; i < members.size(); ++i)
    total += members[i].statement->weight() * form.savings[i];
  return total;
}

double Proposal::weight() const {
  double total = 0;
  for (const Member& member : members) total += member.statement->weight();
  return total;
}

double Proposal::worth(const Trial& form) const {
  const auto more_sets = static_cast<double>(form.sketch.groupings.size() - 1);
  return benefit(form) * (1 - price_of_set * more_sets);
}

void Proposal::rank_forms() {
  std::ranges::sort(forms, std::greater(), [&](const Trial& form) { return worth(form); });
  if (forms.size() > max_forms) forms.erase(forms.nth(max_forms), forms.end());
}

}  // namespace livemv::advise
