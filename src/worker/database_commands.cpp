// Gets the workers out of the way of commands that need a database to have no connections.
//
// We take the lock on the database that the command is about to take, which holds new workers at
// the door, and then end the ones inside. Only a user who may run the command gets that far.
#include "analysis/definition/other_extensions.hpp"
#include "catalog/extension.hpp"
#include "catalog/settings.hpp"
#include "catalog/wake.hpp"
#include "pg/catalogs.hpp"
#include "pg/nodes.hpp"
#include "pg/utility_hook.hpp"
#include "worker/roster.hpp"
#include "worker/worker.hpp"

namespace livemv {
namespace {

// The databases whose workers' settings this transaction has changed, in its memory.
List* reconfigured = NIL;

const DefElem* find_option(const List* options, const char* name) {
  for (const DefElem* option : each<DefElem>(options)) {
    if (strcmp(option->defname, name) == 0) return option;
  }
  return nullptr;
}

bool may_create_databases() {
  if (superuser()) return true;
  HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(GetUserId()));
  if (tuple == nullptr) return false;
  const bool may = form_of<FormData_pg_authid>(tuple)->rolcreatedb;
  ReleaseSysCache(tuple);
  return may;
}

enum class Use { copy, change };

bool is_allowed(Oid database, Use use) {
  HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
  if (tuple == nullptr) return false;
  const auto* form = form_of<FormData_pg_database>(tuple);
  const bool is_template = form->datistemplate;
  const Oid owner = form->datdba;
  ReleaseSysCache(tuple);

  const bool owns = has_privs_of_role(GetUserId(), owner);
  if (use == Use::copy) return (owns || is_template) && may_create_databases();
  return owns && database != MyDatabaseId;
}

// If the worker is slow to exit, this gives up, and the command's own wait and error take over.
void wait_for_exit(pid_t pid) {
  constexpr long pause_milliseconds = 5;
  for (int i = 0; i < 1000 && BackendPidGetProc(pid) != nullptr; i++) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, pause_milliseconds,
              PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
}

void clear_database(const char* name, Use use) {
  if (XactReadOnly) return;
  const Oid database = get_database_oid(name, true);
  if (!is_allowed(database, use)) return;
  LockSharedObject(DatabaseRelationId, database, 0,
                   use == Use::copy ? ShareLock : AccessExclusiveLock);
  for (const pid_t pid : roster::stop_workers(database)) wait_for_exit(pid);
}

void before_command(const Node* command) {
  if (const auto* drop = as<DropdbStmt>(command)) {
    clear_database(drop->dbname, Use::change);
  } else if (const auto* create = as<CreatedbStmt>(command)) {
    auto* source = const_cast<DefElem*>(find_option(create->options, "template"));
    const bool named = source != nullptr && source->arg != nullptr;
    clear_database(named ? defGetString(source) : "template1", Use::copy);
  } else if (const auto* rename = as<RenameStmt>(command)) {
    if (rename->renameType == OBJECT_DATABASE) clear_database(rename->subname, Use::change);
  } else if (const auto* alter = as<AlterDatabaseStmt>(command)) {
    if (find_option(alter->options, "tablespace") != nullptr)
      clear_database(alter->dbname, Use::change);
  }
}

// A worker reads its database's settings only when it connects.
void after_setting(const AlterDatabaseSetStmt* command) {
  const char* name = command->setstmt->name;
  const bool may_end_problem = name == nullptr || may_affect_compressed_reads(name);
  if (!may_end_problem && pg_strncasecmp(name, "livemv.", strlen("livemv.")) != 0) return;
  const Oid database = get_database_oid(command->dbname, true);
  if (may_end_problem && database == MyDatabaseId) wake_worker();
  const InContext transaction(TopTransactionContext);
  reconfigured = list_append_unique_oid(reconfigured, database);
}

bool commits_prepared(const Node* command) {
  const auto* transaction = as<TransactionStmt>(command);
  return transaction != nullptr && transaction->kind == TRANS_STMT_COMMIT_PREPARED;
}

}  // namespace

void run_beside_workers(PlannedStmt* statement, NextUtility next) {
  if (!settings::preloaded()) return next(statement);
  // Some commands free their statement, so look at it first.
  const auto* setting = as<AlterDatabaseSetStmt>(statement->utilityStmt);
  if (commits_prepared(statement->utilityStmt) && find_extension()) wake_worker();
  before_command(statement->utilityStmt);
  next(statement);
  if (setting != nullptr) after_setting(setting);
}

void restart_reconfigured_workers(XactEvent event) {
  if (event == XACT_EVENT_COMMIT) {
    for (const Oid database : each<Oid>(reconfigured)) roster::restart_workers(database);
  }
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE) {
    reconfigured = NIL;
  }
}

}  // namespace livemv
