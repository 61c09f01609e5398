#pragma once

namespace livemv {

// Has INSERT, UPDATE, DELETE and MERGE capture each row as they write it.
void install_capture_at_once();

}  // namespace livemv
