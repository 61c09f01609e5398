#pragma once

namespace livemv {

// Takes livemv.* options in CREATE MATERIALIZED VIEW ... WITH (...), and in ALTER MATERIALIZED VIEW
// ... SET (...) and RESET (...).
void install_option_syntax();

}  // namespace livemv
