// While a source is suspended, the views that read it keep their definitions as text, in a rule
// that depends on none of its columns:
//
//   SELECT shop, revenue
//   FROM livemv.suspended_rows('5be1...', 'SELECT shop, sum(total) ...', '', false,
//                              ARRAY['orders'::regclass], ARRAY['orders'::regclass])
//        AS suspended (shop integer, revenue bigint)
//
// The text opens with a comment that lists its operand_types, if it has any.
// The function parses the text and runs it, so the rule still gives the view's answer. The rule is
// the whole record: it is dumped, rolled back and dropped with its view, and pg_depend leads to it.
#pragma once

#include "analysis/definition/definition.hpp"

namespace livemv {

struct Suspension {
  const char* token = nullptr;  // random; tells apart views that have one definition
  const char* text = nullptr;   // a portable_text
  const char* original = "";    // the text from before any rename, if one has changed it
  // The operand types when the suspension began. It is empty if there are none, or none were noted.
  Vector<Oid> operand_types;
  bool owes_rows = false;  // a restore could not populate the view
  Set<Oid> held_by;        // the suspended sources
  Set<Oid> reads;          // the relations that the text names
};

// A record of this definition, which no source holds yet.
Suspension suspension_of(Oid view, const Query* definition);

// Returns the text with its operand types, as the rule passes it to livemv.suspended_rows.
const char* stored_text(const Suspension& suspension);

// find_suspension returns none for a view with an ordinary rule. Neither of the next two takes a
// lock.
std::optional<Suspension> find_suspension(Oid view);
Set<Oid> suspended_views();

void store_suspension(Oid view, const Suspension& suspension);

// The definition, as the view's owner would get it now. Where the text no longer parses, the
// original is tried: a column may have been renamed out of the way of its successor.
Query* parse_suspended(Oid view, const Suspension& suspension);

// Parses the definition in order to run it. Raises an error if new types may have changed what it
// means.
Query* parse_to_run(Oid view, const Suspension& suspension);

// Whether this is the definition of a suspended view, or expands one.
bool is_suspended(const Definition& definition);

// The suspended sources that hold this view or any upstream of it.
Set<Oid> sources_holding(Oid view);

}  // namespace livemv
