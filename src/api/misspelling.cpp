// A misspelt argument fails in the parser, before any hook on statements runs. Only the hook on the
// log sees that error. The server does not promise to send on what is changed there, so nothing
// but a hint depends on it. A transaction that has failed must not read the catalogs, hence a
// table.
#include "api/misspelling.hpp"

#include "pg/server.hpp"

namespace livemv {
namespace {

struct Choices {
  int code;             // of the error
  const char* subject;  // in its message, whatever the language
  const char* valid;
};

constexpr const char* view_options =
    "maintenance text, rewrite boolean, on_stale text, max_staleness interval, "
    "refresh_every interval, fold_timeout interval";

constexpr std::array choices{
    Choices{ERRCODE_UNDEFINED_FUNCTION, "livemv.advise(", "queries text[]"},
    Choices{ERRCODE_UNDEFINED_FUNCTION, "livemv.candidates(", "source regclass"},
    Choices{ERRCODE_UNDEFINED_FUNCTION, "livemv.create_union(",
            "members regclass[], member_column text, shape regclass"},
    Choices{ERRCODE_UNDEFINED_FUNCTION, "livemv.declare_aggregate(",
            "merge regproc, negate regproc, decode regproc, lift regproc, selects boolean, "
            "decompose regproc, parts regprocedure[]"},
    Choices{ERRCODE_UNDEFINED_FUNCTION, "livemv.enable(", view_options},
    Choices{ERRCODE_UNDEFINED_FUNCTION, "livemv.enable_concurrently(", view_options},
    Choices{ERRCODE_UNDEFINED_FUNCTION, "livemv.maintain_table(", view_options},
    Choices{ERRCODE_UNDEFINED_FUNCTION, "livemv.refresh(", "method text"},
    Choices{ERRCODE_INVALID_NAME, "livemv.",
            "livemv.max_workers, livemv.on_stale, livemv.parallel_refresh, livemv.paused, "
            "livemv.rewrite, livemv.worker"},
};

emit_log_hook_type next_hook = nullptr;

char* hint_for(const ErrorData& error) {
  for (const auto& [code, subject, valid] : choices) {
    if (error.sqlerrcode != code || strstr(error.message, subject) == nullptr) continue;
    if (code == ERRCODE_UNDEFINED_FUNCTION && strstr(error.message, " => ") != nullptr)
      return psprintf("Valid options are: %s.", valid);
    if (code == ERRCODE_INVALID_NAME && strstr(error.message_id, "parameter") != nullptr)
      return psprintf("Valid settings are: %s.", valid);
  }
  return nullptr;
}

void on_log(ErrorData* error) {
  if (error->elevel == ERROR && error->message != nullptr && error->message_id != nullptr) {
    if (char* hint = hint_for(*error)) error->hint = hint;
  }
  if (next_hook != nullptr) next_hook(error);
}

}  // namespace

void install_spelling_hints() { next_hook = std::exchange(emit_log_hook, on_log); }

}  // namespace livemv
