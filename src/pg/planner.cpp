#include "pg/planner.hpp"

namespace livemv {
namespace {

// The mark is a bit of the cursor options, which every hook passes on unchanged. A hook may replace
// the query, and may plan others first, which rules out a pointer and a flag of our own. The server
// and Citus use the low twenty bits.
constexpr int verbatim_mark = 1 << 29;

}  // namespace

PlannedStmt* plan_verbatim(Query* query, const char* text, int cursor_options,
                           ParamListInfo parameters) {
  return planner(query, text != nullptr ? text : "", cursor_options | verbatim_mark, parameters);
}

bool take_verbatim_mark(int& cursor_options) {
  return (std::exchange(cursor_options, cursor_options & ~verbatim_mark) & verbatim_mark) != 0;
}

}  // namespace livemv
