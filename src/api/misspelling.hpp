#pragma once

namespace livemv {

// Makes the server's errors for an argument or a setting that does not exist list those that do.
void install_spelling_hints();

}  // namespace livemv
