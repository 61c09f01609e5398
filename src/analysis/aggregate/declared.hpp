// The algebra that users declare for their own aggregates.
//
// A declaration is a row of names, so that it comes through a dump, with a checksum of what the
// names meant. It is in force only while they all mean the same. After a rename, a replaced body or
// a drop, the aggregate is treated like any other until it is declared again.
#pragma once

#include "analysis/aggregate/algebra.hpp"
#include "pg/memory.hpp"

namespace livemv {

inline constexpr const char* declarations_table = "aggregate_declarations";

// Either `merge` or `decompose` is valid.
struct Declaration {
  Oid aggregate = InvalidOid;
  Oid lift = InvalidOid;  // if invalid, one step of the aggregate from its initial state
  Oid merge = InvalidOid;
  Oid negate = InvalidOid;
  Oid decode = InvalidOid;
  Oid decompose = InvalidOid;  // over the results of `parts`
  Vector<Oid> parts;
  bool selects = false;
  const char* empty = nullptr;  // the result over no rows, as text; null for NULL

  // The aggregate and every function that is named.
  Vector<Oid> functions() const;
};

// The table's columns, in order. An absent function is an empty string.
using DeclarationRow = std::array<const char*, 11>;
DeclarationRow row_of_declaration(const Declaration& declaration);

// The declaration that is in force, if any.
std::optional<Declaration> find_declaration(Oid aggregate);

// The function that has exactly this qualified signature, or invalid. It checks no rights.
Oid function_with_signature(const char* signature);

bool anybody_may_execute(Oid function);

// Whether reading a value of the type from text runs no code of an ordinary user's.
bool has_plain_input(Oid type);

// The user's side of algebra_of(), decompose() and roll_up().
std::optional<Algebra> declared_algebra(const Aggref* call);
Expr* declared_decomposition(const Aggref* call);
Expr* declared_roll_up(const Aggref* call, Expr* partial);

}  // namespace livemv
