// Keeps live views right across changes that fire no capture trigger.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Registers the object access hook and the commit callback. Call it after install_maintenance(),
// so that the views which DDL outdates are known before the commit folds.
void install_ddl_hooks();

// Brings the live views in line with whatever DDL has touched. The event trigger calls it after
// each command, and a commit for the commands that fire none.
void settle_ddl();

}  // namespace livemv
