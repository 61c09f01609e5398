// The commands that need care while a source is suspended.
#pragma once

namespace livemv {

// Call it after install_refresh_command().
void install_suspended_ddl();

}  // namespace livemv
