// Works from the tokens of the server's scanner, which SQL and PL/pgSQL share. It first drops the
// statements of PL/pgSQL that cannot reach the result: RAISE, PERFORM, and an IF that holds nothing
// else and raises no error. It then goes over the rest once, keeping a state for each open
// parenthesis, to tell a relation's name from a function's or a CTE's.
#include "analysis/definition/body_text.hpp"

#include "analysis/definition/built_ins.hpp"
#include "pg/clock_words.hpp"

namespace livemv {
namespace {

using Words = std::initializer_list<std::string_view>;

struct Token {
  enum class Kind { end, identifier, keyword, string, op, other };

  Kind kind = Kind::end;
  const char* text = "";

  bool is_word() const { return kind == Kind::identifier || kind == Kind::keyword; }
  bool is(Words words) const { return kind != Kind::string && std::ranges::count(words, text) > 0; }
  bool is_keyword(Words words) const { return kind == Kind::keyword && is(words); }
};

// The scanner's header promises these numbers, but has no names for them. Keywords come after.
enum Code {
  identifier = 258,
  unicode_identifier,
  string = 261,
  unicode_string,
  op = 265,
  typecast = 268,
  colon_equals = 270,
  less_equals = 272,
  greater_equals,
  not_equals,
};

// The scanner leaves the escapes in such a name to the parser.
constexpr const char* unicode_name = "a name with Unicode escapes";

Token token_of(int code, const core_YYSTYPE& value) {
  using enum Token::Kind;
  if (code > not_equals) return {keyword, value.keyword};
  if (code < Code::identifier) {
    return {strchr("+-*/%^<>=", code) != nullptr ? op : other, psprintf("%c", code)};
  }
  if (code == unicode_identifier) return {other, unicode_name};
  if (code == Code::identifier) return {identifier, value.str};
  if (code == Code::string || code == unicode_string) return {string, value.str};
  if (code == Code::op) return {op, value.str};
  if (code >= less_equals) return {op, std::array{"<=", ">=", "<>"}[code - less_equals]};
  return {other, code == typecast ? "::" : code == colon_equals ? ":=" : ""};
}

class Tokens {
 public:
  // The scanner holds nothing but memory, so its errors need no subtransaction.
  bool scan(const char* source) {
    MemoryContext context = CurrentMemoryContext;
    volatile bool is_sound = true;
    PG_TRY();
    { add_all(source); }
    PG_CATCH();
    {
      MemoryContextSwitchTo(context);
      const int category = ERRCODE_TO_CATEGORY(geterrcode());
      if (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
          category != ERRCODE_DATA_EXCEPTION && category != ERRCODE_FEATURE_NOT_SUPPORTED) {
        PG_RE_THROW();
      }
      FlushErrorState();
      is_sound = false;
    }
    PG_END_TRY();
    return is_sound;
  }

  void add_all(const char* source) {
    core_yy_extra_type state{};
    core_yyscan_t scanner = scanner_init(source, &state, &ScanKeywords, ScanKeywordTokens);
    state.escape_string_warning = false;
    core_YYSTYPE value{};
    for (int code = 0, location = 0; (code = core_yylex(&value, &location, scanner)) != 0;) {
      CHECK_FOR_INTERRUPTS();
      tokens_.push_back(token_of(code, value));
    }
    scanner_finish(scanner);
  }

  int size() const { return static_cast<int>(tokens_.size()); }
  Token operator[](int at) const { return at >= 0 && at < size() ? tokens_[at] : Token{}; }

  // The first of `words` from `at` on that is outside any bracket opened since, or the end.
  int find(int at, Words words) const {
    for (int depth = 0; at < size() && (depth > 0 || !tokens_[at].is(words)); ++at) {
      CHECK_FOR_INTERRUPTS();
      if (tokens_[at].is({"(", "["})) ++depth;
      if (tokens_[at].is({")", "]"})) --depth;
    }
    return at;
  }

  void drop_idle_statements(Idle idle) {
    performs_idly_ = idle == Idle::raise_and_perform;
    for (int at = 0; at < size(); ++at) {
      // These let the result depend on how such a statement went.
      if (tokens_[at].is({"found", "diagnostics"})) return;
      if (tokens_[at].is({"exception"}) && (*this)[at + 1].is({"when"})) return;
    }
    Vector<Token> kept;
    for (int at = 0; at < size();) {
      const bool starts = (*this)[at - 1].is({";", "begin", "then", "else", "loop"});
      const int after = starts ? past_idle_statement(at) : at;
      if (after == at) kept.push_back(tokens_[at]);
      at = std::max(after, at + 1);
    }
    tokens_ = std::move(kept);
  }

 private:
  // `at` itself if no such statement starts there. A variable may have one of these names.
  int past_idle_statement(int at) const {
    check_stack_depth();
    const Token first = (*this)[at];
    const Token second = (*this)[at + 1];
    if (first.is({"if"})) return past_idle_if(at);
    const bool raises = first.is({"raise"}) &&
                        (second.kind == Token::Kind::string || (*this)[at + 2].is({";", "using"}) ||
                         second.is({"debug", "log", "info", "notice", "warning", "exception",
                                    "sqlstate", "using"}));
    const bool discards =
        performs_idly_ && first.is({"perform"}) && !second.is({":=", "=", "[", "."});
    return raises || discards ? find(at, {";"}) + 1 : at;
  }

  int past_idle_if(int start) const {
    int at = find(start, {"then"}) + 1;
    while (!(*this)[at].is({"end"})) {
      const int from = at;
      if ((*this)[at].is({"elsif", "elseif"})) {
        at = find(at, {"then"}) + 1;
      } else if ((*this)[at].is({"raise"}) &&
                 !(*this)[at + 1].is({"debug", "log", "info", "notice", "warning"})) {
        return start;  // its condition decides whether there is a result
      } else {
        at = (*this)[at].is({"else"}) ? at + 1 : past_idle_statement(at);
      }
      if (at == from) return start;
    }
    return find(at, {";"}) + 1;
  }

  Vector<Token> tokens_;
  bool performs_idly_ = false;
};

// Prose such as 'due today' is no time. In an array, a range or a row, any word may be one.
bool could_be_the_present(const char* literal) {
  const bool has_parts = strpbrk(literal, "{[(") == literal + strspn(literal, " \t\n");
  for (const char* at = literal; *at != '\0';) {
    size_t length = 0;
    while (isalpha(static_cast<unsigned char>(at[length])) != 0) ++length;
    for (const char* word : clock_words) {
      if (strlen(word) == length && pg_strncasecmp(at, word, length) == 0) return true;
    }
    if (length > 0 && !has_parts) return false;
    at += std::max<size_t>(length, 1);
  }
  return false;
}

class Reader {
 public:
  explicit Reader(const Tokens& tokens) : tokens_(tokens) { levels_.emplace_back(); }

  BodyText run() {
    for (int at = 0; at < tokens_.size(); ++at) {
      CHECK_FOR_INTERRUPTS();
      follow_clauses(at);
      if (tokens_[at].text == unicode_name) body_.command = unicode_name;
      if (tokens_[at].kind == Token::Kind::op) body_.operators.push_back(name_at(at));
      if (tokens_[at].kind == Token::Kind::string) read_literal(at);
      if (tokens_[at].is_word()) read_word(at);
    }
    return std::move(body_);
  }

 private:
  // A statement, or a pair of brackets in it.
  struct Level {
    bool selects = false;  // FROM starts a clause, as it does not in EXTRACT
    bool in_from = false;
    bool expects_relation = false;
    bool in_with = false;
    bool recursive = false;
    const char* next_cte = nullptr;  // its own query cannot see it
    Set<std::string_view> ctes;
  };

  QualifiedName name_at(int at) const {
    return {tokens_[at - 1].is({"."}) ? tokens_[at - 2].text : nullptr, tokens_[at].text};
  }

  bool is_cte(const char* name) const {
    return std::ranges::any_of(levels_, [&](const Level& up) { return up.ctes.contains(name); });
  }

  void read_from_item(int at) {
    int last = at;
    while (tokens_[last + 1].is({"."})) last += 2;
    if (tokens_[last + 1].is({"("}) || (last == at && is_cte(tokens_[at].text))) return;
    body_.relation = tokens_[last].text;
  }

  void follow_with(Level& level, int at) {
    const Token token = tokens_[at];
    const bool starts_query = token.is_keyword({"select", "values", "table"});
    if (level.next_cte != nullptr && (level.recursive || starts_query || token.is({","}))) {
      level.ctes.insert(std::exchange(level.next_cte, nullptr));
    }
    level.in_with = !starts_query;
    if (token.is_keyword({"recursive"})) {
      level.recursive = true;
    } else if (tokens_[at - 1].is({"with", "recursive", ","})) {
      level.next_cte = token.text;
    }
  }

  void follow_clauses(int at) {
    const Token token = tokens_[at];
    const Token before = tokens_[at - 1];
    Level& level = levels_.back();
    if (level.in_with) follow_with(level, at);
    const bool expected = std::exchange(level.expects_relation, false);
    if (token.is({"(", "["})) {
      levels_.push_back({.in_from = expected, .expects_relation = expected});
    } else if (token.is({")", "]"})) {
      if (levels_.size() > 1) levels_.pop_back();
    } else if (token.is({";", "loop"})) {
      level = {};
    } else if (before.is({".", "as"}) && !token.is_keyword({"select"})) {
      return;  // a keyword is a name here
    } else if (token.is_keyword({"with"}) && !tokens_[at + 1].is({"time", "ordinality", "ties"})) {
      level.in_with = true;
      level.in_from = false;
    } else if (token.is_keyword({"from"})) {
      const bool compares = before.is_keyword({"distinct"}) && tokens_[at - 2].is({"is", "not"});
      if (compares || (before.is({"rows"}) && level.in_from)) return;
      // An assignment of PL/pgSQL is a SELECT without that word.
      level.in_from = level.expects_relation = level.selects || levels_.size() == 1;
    } else if (token.is_keyword({"join", "table"}) || (token.is({","}) && level.in_from)) {
      level.expects_relation = true;
    } else if (token.is_keyword({"select", "values", "where", "group", "having", "window", "order",
                                 "limit", "offset", "fetch", "for", "into", "union", "intersect",
                                 "except"})) {
      level.selects |= token.is({"select"});
      level.in_from = false;
    } else if (expected && token.is_keyword({"only", "lateral"})) {
      level.expects_relation = true;
    } else if (expected && token.is_word() && !tokens_[at + 1].is_keyword({"from"})) {
      read_from_item(at);
    }
  }

  void read_literal(int at) {
    const Words times{"date", "time", "timetz", "timestamp", "timestamptz", "zone"};
    const bool is_time = (tokens_[at - 1].is(times) && !tokens_[at - 3].is({"at"})) ||
                         (tokens_[at + 1].is({"::", "as"}) && tokens_[at + 2].is(times));
    if (is_time && names_the_present(argument_at(at, at + 1))) {
      body_.clock = "a literal such as 'now'";
    }
    const bool is_text =
        tokens_[at + 1].is({"::", "as"}) && tokens_[at + 2].is({"text", "varchar"});
    body_.may_name_present |= !is_text && could_be_the_present(tokens_[at].text);
  }

  Node* argument_at(int start, int end) const {
    if (tokens_[start].kind != Token::Kind::string ||
        (end > start + 1 && !(end == start + 3 && tokens_[start + 1].is({"::"})))) {
      return as_node(makeNode(Param));
    }
    return as_node(makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum(tokens_[start].text),
                             false, false));
  }

  void read_call(int at) {
    NamedCall call{name_at(at), NIL};
    for (int end = at + 1; tokens_[end].is({"(", ","}) && !tokens_[end + 1].is({")"});) {
      const int start = end + 1;
      end = tokens_.find(start, {",", ")"});
      call.arguments = lappend(call.arguments, argument_at(start, end));
    }
    body_.calls.push_back(call);
  }

  // AT TIME ZONE and AT LOCAL are calls of timezone().
  void read_zone_conversion(int at) {
    List* arguments = list_make1(makeNode(Param));
    if (tokens_[at + 1].is({"time"})) arguments = lcons(argument_at(at + 3, at + 4), arguments);
    const bool is_plain = tokens_[at - 1].is_word() && !tokens_[at - 2].is({"."});
    body_.calls.push_back(
        {{"pg_catalog", "timezone"}, arguments, false, is_plain ? tokens_[at - 1].text : nullptr});
  }

  void read_type(int at) {
    int first = at;
    while (tokens_[first - 1].is({"."})) first -= 2;
    const bool is_declared = tokens_[first - 1].is_word() &&
                             tokens_[first - 2].is({";", "declare", "constant", "(", ","});
    const bool lends_type = tokens_[at + 1].is({"%"}) || tokens_[at + 3].is({"%"});
    if (is_declared || tokens_[first - 1].is({"::", "as"}) ||
        tokens_[at + 1].kind == Token::Kind::string ||
        (lends_type && (tokens_[at + 2].is({"rowtype"}) || tokens_[at + 4].is({"type"})))) {
      body_.types.push_back(name_at(at));
    }
    if (tokens_[at].is({"with"}) && tokens_[at + 2].is({"zone"})) {
      body_.types.push_back({nullptr, tokens_[at - 1].is({"time"}) ? "timetz" : "timestamptz"});
    }
  }

  void read_word(int at) {
    const Token token = tokens_[at];
    const Token next = tokens_[at + 1];
    read_type(at);
    if (next.is({"("})) {
      read_call(at);
    } else if (tokens_[at - 1].is({"."})) {
      body_.calls.push_back({{nullptr, token.text}, list_make1(makeNode(Param)), true});
    } else if (token.is_keyword({"at"}) && next.is({"time", "local"})) {
      read_zone_conversion(at);
    }
    if (token.kind != Token::Kind::keyword || tokens_[at - 1].is({".", "as"})) return;
    const auto spelled = [&] { return in_capitals(token.text); };
    const bool starts = at == 0 || tokens_[at - 1].is({";", "begin", "then", "else", "loop", "("});
    if (token.is(
            {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"})) {
      body_.clock = spelled();
    } else if (token.is({"current_user", "current_role", "session_user", "system_user", "user",
                         "current_schema", "current_catalog"})) {
      body_.connection = spelled();
    } else if (token.is({"execute"}) ||
               (starts && next.is_word() && !next.is({"end", "else", "when", "is", "as"}) &&
                token.is({"insert", "update", "delete", "merge", "call", "fetch", "show", "set",
                          "reset"}))) {
      body_.command = spelled();
    } else if (starts && !tokens_[at - 1].is({"("}) &&
               !next.is({":=", "=", ".", "[", "end", "else", "when"}) &&
               token.is({"abort",   "alter",   "analyse", "analyze",  "checkpoint", "cluster",
                         "comment", "commit",  "copy",    "create",   "deallocate", "discard",
                         "do",      "drop",    "explain", "grant",    "import",     "listen",
                         "load",    "lock",    "move",    "notify",   "prepare",    "reassign",
                         "refresh", "reindex", "revoke",  "rollback", "security",   "truncate",
                         "unlisten"})) {
      body_.utility = spelled();
    }
  }

  static const char* in_capitals(const char* word) {
    char* upper = pstrdup(word);
    for (char* c = upper; *c != '\0'; ++c) *c = static_cast<char>(pg_ascii_toupper(*c));
    return upper;
  }

  const Tokens& tokens_;
  Vector<Level> levels_;
  BodyText body_;
};

}  // namespace

std::optional<BodyText> scan_body(const char* source, Idle idle) {
  Tokens tokens;
  if (!tokens.scan(source)) return std::nullopt;
  if (idle != Idle::nothing) tokens.drop_idle_statements(idle);
  return Reader(tokens).run();
}

}  // namespace livemv
