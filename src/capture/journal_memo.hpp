// Spares a fold and the gate the scan of a journal that is at rest: one that holds its generation,
// its position, its last refresh and nothing else, while the log has nothing for its view,
// committed or not.
//
// Whoever writes a journal, or logs changes for its view, then raises a counter in shared memory,
// before committing. A connection reads the counter, finds the journal at rest, and remembers both.
// For as long as the counter stays, every snapshot that is taken after that sees the same entries.
//
// Journals share counters, which only costs a scan. Without shared memory, and on a standby, where
// replay raises none, nothing is remembered.
#pragma once

#include "capture/journal.hpp"

namespace livemv {

void install_journal_memo();

void note_journal_written(Oid journal);

// `look` gives the `refreshed` entry if the journal is at rest.
void remember_journal(Oid journal, FunctionRef<std::optional<Entry>()> look);

// The `refreshed` entry, if the snapshot is known to see the journal at rest.
std::optional<Entry> recall_journal(Oid journal, Snapshot snapshot);

}  // namespace livemv
