// The rows go through the executor's routines for logical replication, in three phases: deletions,
// updates, insertions. Each phase fires its statement triggers as it begins and as it ends.
//
// The server checks a unique key as each row is written, so two rows could not swap their keys.
// During the updates those indexes therefore get no entries. They get them when the phase ends.
#include "exec/row_writer.hpp"

#include "exec/bulk.hpp"
#include "pg/nodes.hpp"

namespace livemv {
namespace {

// Returns where the executor looks for the columns that an update sets.
Bitmapset** set_range_table(EState* state, Oid table) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_RELATION;
  entry->relid = table;
  entry->relkind = RELKIND_RELATION;
  entry->rellockmode = RowExclusiveLock;
#if PG_VERSION_NUM >= 160000
  List* permissions = NIL;
  RTEPermissionInfo* permission = addRTEPermissionInfo(&permissions, entry);
#if PG_VERSION_NUM >= 180000
  ExecInitRangeTable(state, list_of(entry), permissions, bms_make_singleton(1));
#else
  ExecInitRangeTable(state, list_of(entry), permissions);
#endif
  return &permission->updatedCols;
#else
  ExecInitRangeTable(state, list_of(entry));
  return &entry->updatedCols;
#endif
}

Bitmapset* all_columns(Relation table) {
  return bms_add_range(nullptr, 1 - FirstLowInvalidHeapAttributeNumber,
                       RelationGetNumberOfAttributes(table) - FirstLowInvalidHeapAttributeNumber);
}

void refuse_interference(Relation table) {
  ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
          errmsg("a trigger changed or skipped a row of maintained table \"%s\"",
                 RelationGetRelationName(table)),
          errdetail("Its rows must be those of its query."),
          errhint("Compute the value in the query, or in a generated column."), errtable(table));
}

}  // namespace

RowWriter::RowWriter(Oid table, const Settings& settings) : settings_(settings) {
  const InContext scope(state_->es_query_cxt);
  updated_columns_ = set_range_table(state_, table);
  state_->es_snapshot = GetActiveSnapshot();
  state_->es_output_cid = GetCurrentCommandId(true);
  target_ = makeNode(ResultRelInfo);
  ExecInitResultRelation(state_, target_, 1);
  ExecOpenIndices(target_, false);
  table_ = target_->ri_RelationDesc;
  old_row_ = table_slot_create(table_, &state_->es_tupleTable);
  new_row_ = table_slot_create(table_, &state_->es_tupleTable);
#if PG_VERSION_NUM >= 160000
  EvalPlanQualInit(&recheck_, state_, nullptr, NIL, -1, NIL);
#else
  EvalPlanQualInit(&recheck_, state_, nullptr, NIL, -1);
#endif
  choose_triggers();
  AfterTriggerBeginQuery();
}

// The descriptor is this writer's own copy.
void RowWriter::choose_triggers() {
  TriggerDesc* triggers = target_->ri_TrigDesc;
  if (triggers == nullptr) return;
  int before_row = 0;
  for (Trigger& trigger : std::span(triggers->triggers, triggers->numtriggers)) {
    if (!settings_.defers) trigger.tgdeferrable = trigger.tginitdeferred = false;
    if (settings_.is_silenced(trigger.tgfoid)) {
      trigger.tgenabled = TRIGGER_DISABLED;
    } else if (TRIGGER_FOR_ROW(trigger.tgtype) && TRIGGER_FOR_BEFORE(trigger.tgtype)) {
      before_row |= trigger.tgtype;
    }
  }
  // Each of these costs a row lock, even if no trigger then fires.
  triggers->trig_insert_before_row = TRIGGER_FOR_INSERT(before_row) != 0;
  triggers->trig_update_before_row = TRIGGER_FOR_UPDATE(before_row) != 0;
  triggers->trig_delete_before_row = TRIGGER_FOR_DELETE(before_row) != 0;
}

bool RowWriter::has_before_triggers() const {
  const TriggerDesc* triggers = target_->ri_TrigDesc;
  return triggers != nullptr &&
         (triggers->trig_insert_before_row || triggers->trig_update_before_row ||
          triggers->trig_delete_before_row);
}

void RowWriter::enter(CmdType command) {
  CHECK_FOR_INTERRUPTS();
  ExecClearTuple(new_row_);
  ResetPerTupleExprContext(state_);
  if (command == command_) return;
  Assert(command_ != CMD_INSERT || command == CMD_NOTHING);
  Assert(command != CMD_DELETE || command_ == CMD_NOTHING);
  leave();
  command_ = command;
  if (command == CMD_DELETE) ExecBSDeleteTriggers(state_, target_);
  if (command == CMD_INSERT) ExecBSInsertTriggers(state_, target_);
  if (command != CMD_UPDATE) return;
  *updated_columns_ = all_columns(table_);
  ExecBSUpdateTriggers(state_, target_);
  suspend_unique_indexes();
}

void RowWriter::leave() {
  if (command_ == CMD_DELETE) ExecASDeleteTriggers(state_, target_, nullptr);
  if (command_ == CMD_INSERT) ExecASInsertTriggers(state_, target_, nullptr);
  if (command_ != CMD_UPDATE) return;
  resume_unique_indexes();
  *updated_columns_ = all_columns(table_);
  ExecASUpdateTriggers(state_, target_, nullptr);
}

// The executor passes over an index that is not ready for inserts.
void RowWriter::suspend_unique_indexes() {
  for (int i = 0; i < target_->ri_NumIndices; ++i) {
    IndexInfo* index = target_->ri_IndexRelationInfo[i];
    if (index->ii_ReadyForInserts && target_->ri_IndexRelationDescs[i]->rd_index->indimmediate &&
        (index->ii_Unique || index->ii_ExclusionOps != nullptr)) {
      index->ii_ReadyForInserts = false;
      suspended_.push_back(index);
    }
  }
}

void RowWriter::resume_unique_indexes() {
  Vector<IndexInfo*> others;
  for (IndexInfo* index : std::span(target_->ri_IndexRelationInfo, target_->ri_NumIndices)) {
    if (std::exchange(index->ii_ReadyForInserts, false)) others.push_back(index);
  }
  for (IndexInfo* index : suspended_) index->ii_ReadyForInserts = true;
  for (const ItemPointerData tid : updated_) {
    CHECK_FOR_INTERRUPTS();
    fetch_old(tid);
    if (HeapTupleIsHeapOnly(ExecFetchSlotHeapTuple(old_row_, false, nullptr))) continue;
    bulk::insert_index_entries(target_, old_row_, state_);
    ResetPerTupleExprContext(state_);
  }
  for (IndexInfo* index : others) index->ii_ReadyForInserts = true;
}

void RowWriter::fetch_old(ItemPointerData tid) {
  if (!table_tuple_fetch_row_version(table_, &tid, SnapshotSelf, old_row_)) {
    refuse_interference(table_);
  }
}

// For the triggers that name columns. Queued events may point to the set, so it is never freed.
void RowWriter::note_updated_columns(Row row) {
  const InContext in_row(GetPerTupleMemoryContext(state_));
  Bitmapset* columns = nullptr;
  for (int i = 0; i < table_->rd_att->natts; ++i) {
    if (TupleDescAttr(table_->rd_att, i)->attisdropped) continue;
    if (same_image(table_->rd_att, i, row_of(old_row_), row)) continue;
    columns = bms_add_member(columns, i + 1 - FirstLowInvalidHeapAttributeNumber);
  }
  const InContext scope(state_->es_query_cxt);
  if (!bms_equal(columns, *updated_columns_)) *updated_columns_ = bms_copy(columns);
}

void RowWriter::require_stored(Row row) {
  if (!has_before_triggers()) return;
  const InContext in_row(GetPerTupleMemoryContext(state_));
  if (!ItemPointerIsValid(&new_row_->tts_tid)) refuse_interference(table_);
  for (int i = 0; i < table_->rd_att->natts; ++i) {
    if (TupleDescAttr(table_->rd_att, i)->attisdropped) continue;
    if (!same_image(table_->rd_att, i, row_of(new_row_), row)) refuse_interference(table_);
  }
}

void RowWriter::remove(ItemPointerData tid) {
  const InContext scope(state_->es_query_cxt);
  enter(CMD_DELETE);
  fetch_old(tid);
  ExecSimpleRelationDelete(target_, state_, &recheck_, old_row_);
  if (has_before_triggers() && table_tuple_satisfies_snapshot(table_, old_row_, SnapshotSelf)) {
    refuse_interference(table_);
  }
  settings_.written(table_, old_row_, nullptr);
}

void RowWriter::update(ItemPointerData tid, Row row) {
  const InContext scope(state_->es_query_cxt);
  enter(CMD_UPDATE);
  fetch_old(tid);
  note_updated_columns(row);
  store_row(new_row_, row);
  ExecSimpleRelationUpdate(target_, state_, &recheck_, old_row_, new_row_);
  require_stored(row);
  if (!suspended_.empty()) updated_.push_back(new_row_->tts_tid);
  settings_.written(table_, old_row_, new_row_);
}

void RowWriter::insert(Row row) {
  const InContext scope(state_->es_query_cxt);
  enter(CMD_INSERT);
  store_row(new_row_, row);
  ExecSimpleRelationInsert(target_, state_, new_row_);
  require_stored(row);
  settings_.written(table_, nullptr, new_row_);
}

void RowWriter::end_writes() {
  const InContext scope(state_->es_query_cxt);
  enter(CMD_NOTHING);
  ExecClearTuple(old_row_);
}

void RowWriter::finish() {
  {
    const InContext scope(state_->es_query_cxt);
    AfterTriggerEndQuery(state_);
    EvalPlanQualEnd(&recheck_);
    ExecResetTupleTable(state_->es_tupleTable, false);
    ExecCloseResultRelations(state_);
    ExecCloseRangeTableRelations(state_);
  }
  FreeExecutorState(state_);
}

}  // namespace livemv
