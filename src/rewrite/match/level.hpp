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

// Holds what one statement's levels share: the prepared views, the verdicts and a budget.
class LevelMatcher {
 public:
  LevelMatcher(const MatchRequest& request, Effort effort);

  Vector<Rewritten> match(const Level& level);
  void report(const Vector<const IndexedView*>& shortlist) const;

 private:
  struct View {
    Vector<Block*> forms;
    Diagnosis diagnosis;
    bool matched = false;
  };

  View& prepare(const IndexedView& indexed);
  std::optional<Rewritten> match_view(const Level& level, const Vector<Block*>& forms,
                                      const IndexedView& indexed, bool split);

  const MatchRequest& request_;
  Effort effort_;
  Set<Oid> untouchable_;  // the relations that the statement writes or locks
  Map<Oid, View*> views_;
  int attempts_left_;
};

}  // namespace livemv::match
