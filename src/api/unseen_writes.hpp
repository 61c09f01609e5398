// Changes to rows that fire no capture trigger, and that no catalog shows afterwards.
#pragma once

namespace livemv {

// Outdates the views that such changes have reached since the last call. The hooks call it around
// each statement and at commit.
void notice_unseen_writes();

// After the hooks of the gate, of DDL and of commits, so that these run before them.
void install_unseen_writes();

}  // namespace livemv
