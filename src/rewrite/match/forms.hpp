// Other ways to write one level of a query, each of which may be the one that a view has.
#pragma once

#include "rewrite/match/level.hpp"

namespace livemv::match {

// Whether it has nothing but FROM, WHERE and outputs.
bool only_filters(const Query* query);

// The level itself, and the level merged with its grouped subquery or as DISTINCT over UNION ALL.
Vector<Block*> forms_of(Query* query);
Vector<Block*> forms_of_view(const Query* definition);

// The level with EXISTS, IN and NOT EXISTS as joins, where that gives the same rows.
std::optional<Rewritten> with_sublinks_joined(const Block& block, bool duplicates_matter);

// The level with its left joins on their keys alone, and their other conditions in the columns.
std::optional<Rewritten> with_bare_left_joins(const Block& block);

// The level with the view's own subqueries in place of those that they can stand for.
std::optional<Rewritten> with_view_subqueries(const Block& block, const Block& view,
                                              const IndexedView& indexed);

// The first pairing that works. Those that fail leave no garbage.
std::optional<Rewritten> solve(const Problem& problem, bool split);

}  // namespace livemv::match
