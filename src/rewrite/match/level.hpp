// Matches one level of a statement against the indexed views.
#pragma once

#include "rewrite/match/pairing.hpp"

namespace livemv::match {

// A rewritten query, with the views that it reads and the relations whose constraints it relies on.
struct Rewritten {
  Query* query;
  Vector<Oid> views = {};
  Set<Oid> relied_on = {};
  Set<Oid> key_checked = {};

  void rest_on(const Rewritten& part);
};

struct Level {
  const Query* query;
  bool duplicates_matter = true;
  const List* views_used = NIL;  // by the rewriting that made this level
  bool is_rewritten = false;     // this very level is the result of one
};

struct Forms;

// Holds what one statement's levels share: the prepared views, the verdicts and the budget.
class LevelMatcher {
 public:
  LevelMatcher(const MatchRequest& request, Effort effort, Budget& budget);

  Vector<Rewritten> match(const Level& level);
  void report() const;

  // Whether there are steps to spare for bettering a match. The caller must give up if not.
  bool can_spare_steps();

 private:
  struct View {
    Vector<Block*> forms;
    Diagnosis diagnosis;
    bool matched = false;
  };

  // A view that has passed the sieve at one level.
  struct Prospect {
    const IndexedView* indexed;
    Share split;  // what a split match asks of it
    bool try_whole;
    bool try_split;
    double rows_saved;
  };

  Vector<Prospect> prospects_for(const Level& level, Vector<Forms>& forms) const;
  View& prepare(const IndexedView& indexed);
  std::optional<Rewritten> match_view(const Level& level, Vector<Forms>& forms, Prospect& prospect,
                                      bool split);

  const MatchRequest& request_;
  Effort effort_;
  Budget& budget_;
  int64 steps_reserved_;  // for what is not merely bettering a match
  Set<Oid> untouchable_;  // the relations that the statement writes or locks
  Map<Oid, View*> views_;
};

}  // namespace livemv::match
