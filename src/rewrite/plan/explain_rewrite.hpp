#pragma once

#include "pg/memory.hpp"

namespace livemv {

struct ViewVerdict {
  Oid view;
  bool used;
  const char* reason;
};

// Plans a statement and takes it to the gate, in the current snapshot, without running it. There is
// an explanation for each live view on its tables, by OID. The caller needs the statement's rights.
Vector<ViewVerdict> explain_rewrite(const char* text);

}  // namespace livemv
