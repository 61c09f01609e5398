// livemv.enable, enable_concurrently and disable.
#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "catalog/progress.hpp"
#include "commands/lifecycle.hpp"
#include "commands/tables.hpp"
#include "pg/scoped.hpp"
#include "shards/coordinator.hpp"

namespace livemv {

LIVEMV_ENTRY(livemv_enable) {
  require_writable("livemv.enable()");
  const Vector<OptionChange> changes = option_arguments(fcinfo, 1);
  keeping_nodes_in_step([&] {
    enable_view(view_argument(fcinfo), {changes.data(), changes.size()}, Population::fill);
  });
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_enable_concurrently) {
  require_writable("livemv.enable_concurrently()");
  require_own_transaction(fcinfo, "enable");
  const Oid view = view_argument(fcinfo);
  {
    const Vector<OptionChange> changes = option_arguments(fcinfo, 1);
    keeping_nodes_in_step(
        [&] {
          start_following(view, {changes.data(), changes.size()});
        },
        Filling::in_background);
  }
  // The lock is held across the commit. Otherwise a writer might get in between, and recompute the
  // view in its own transaction.
  LockRelId lock{view, MyDatabaseId};
  LockRelationIdForSession(&lock, ExclusiveLock);
  SPI_connect_ext(SPI_OPT_NONATOMIC);
  commit_and_go_on();
  with_progress(view, Command::enable, [&] { catch_up_view(view); });
  UnlockRelationIdForSession(&lock, ExclusiveLock);
  SPI_finish();
  PG_RETURN_VOID();
}

LIVEMV_ENTRY(livemv_disable) {
  require_writable("livemv.disable()");
  const Oid view = view_argument(fcinfo);
  if (const LiveView* live = find_live_view(view); live != nullptr && live->is_table()) {
    release_table(view);
    PG_RETURN_VOID();
  }
  bool was_live = false;
  keeping_nodes_in_step([&] { was_live = disable_view(view); });
  if (!was_live) {
    ereport(NOTICE, errmsg("materialized view \"%s\" is not live, skipping", get_rel_name(view)));
  }
  PG_RETURN_VOID();
}

}  // namespace livemv
