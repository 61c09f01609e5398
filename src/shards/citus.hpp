// What livemv asks of Citus, all of it through SQL and as the current user.
#pragma once

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace livemv {

// Runs a statement whose arguments are text. A null stays one in the rows.
using TextRow = Vector<const char*>;
Vector<TextRow> ask(const char* sql, const Vector<const char*>& arguments = {});

// An array literal, and a string literal of SQL.
const char* array_text(const Vector<const char*>& items);
inline const char* literal(const char* text) { return quote_literal_cstr(text); }

// False where Citus is not installed too.
bool is_coordinator();

struct NodeAddress {
  const char* host;
  const char* port;
};

// The active primary nodes but this one.
Vector<NodeAddress> other_nodes();

// Differs once a node or a placement has come, gone or moved.
const char* layout_of_cluster();

struct NodeCall {
  NodeAddress node;
  const char* sql;  // one statement, which gives one value
};

struct NodeAnswer {
  NodeAddress node;
  bool succeeded;
  const char* text;  // the value, or the error

  const char* failure() const { return psprintf("node %s:%s: %s", node.host, node.port, text); }
};

// The same query, of one value, which waits for no lock for long: the caller's own transaction may
// hold it, through another connection.
const char* without_long_waits(const char* query);

// Each call is a transaction of its own, and all run at once. One that fails affects no other.
Vector<NodeAnswer> call_nodes(const Vector<NodeCall>& calls);
Vector<NodeAnswer> call_other_nodes(const char* sql);

// A query that Citus would send to a shard. It has no node while that is down.
struct Fragment {
  const char* sql;
  std::optional<NodeAddress> node;
};

// Those of a statement, whose names are resolved by the current search_path.
Vector<Fragment> fragments_of(const char* statement);

}  // namespace livemv
