// Keeps live views right across changes that fire no capture trigger.
#pragma once

#include "pg/server.hpp"

namespace livemv {

// Brings the live views in line with whatever DDL has changed. The event trigger calls it after
// each command, and a commit calls it for the commands that fire no event trigger.
void follow_ddl();

}  // namespace livemv
