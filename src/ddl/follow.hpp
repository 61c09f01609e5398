// Keeps live views right across changes that fire no capture trigger.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Brings the live views in line with whatever DDL has touched. The event trigger calls it after
// each command, and a commit for the commands that fire none.
void follow_ddl();

}  // namespace livemv
