// What a block's joins say about its leaves: which it is linear in, and which identify its rows.
#pragma once

#include "analysis/form/join_tree.hpp"
#include "maintain/program.hpp"

namespace livemv {

// Whether every leaf is an item of FROM itself, and no outer join nulls one that is not an optional
// stage. Grouping, windows and the like are the caller's to rule out.
bool is_linear(const Program& program, const Query* query);

// The inputs that the query reads only in that way, provided that the rest of it gives one answer
// whatever the order of rows.
Set<InputId> inputs_read_linearly(const Program& program, const Query* query);

// Outputs that tell a linear query's rows apart.
std::optional<Columns> unique_outputs(const Program& program, const Query* query);

// Whether a plain query's rows all differ in these expressions, by the nature of its stages.
bool has_one_row_per(const Program& program, const Query* query, const List* expressions);

// Whether no row of a plain query has a NULL here. It may rely on a source's NOT NULL.
bool is_never_null(const Program& program, const Query* query, const Node* expr);

// The key of a keyed stage: columns of a leaf that no outer join nulls, chosen to make slices
// small. Any would be right. In SELECT ARRAY(... WHERE o.customer = c.id) FROM customers c, it is
// c.id.
struct Anchor {
  List* key;
  bool is_unique;  // among the query's rows
};
std::optional<Anchor> choose_anchor(const Program& program, const Query* query);

}  // namespace livemv
