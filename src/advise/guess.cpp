// A view serves every value of most parameters, because what they test becomes a key. Those that
// say how a key or an aggregate is computed need a value, and get the likeliest:
//     date_trunc($1, t) AS month    date_trunc($1, date_trunc('day', t)), which has any longer unit
//     extract($1 FROM t), 24 rows   extract(hour FROM t)
//     payload ->> $1                payload ->> 'device', and in a second guess payload ->> 'path'
// Each guess is then a statement of its own, and merging gives them one view.
#include "advise/guess.hpp"

#include "advise/estimate.hpp"
#include "advise/json_fields.hpp"
#include "advise/lift.hpp"
#include "advise/parameters.hpp"
#include "advise/units.hpp"
#include "analysis/aggregate/algebra.hpp"
#include "analysis/time/buckets.hpp"
#include "pg/catalogs.hpp"

namespace livemv::advise {
namespace {

constexpr size_t max_guesses = 6;
// With under this share of the level's rows, a column can be a key itself, and needs no guess.
constexpr double share_to_guess = 0.1;

constexpr std::array<Oid, 3> truncations{F_DATE_TRUNC_TEXT_TIMESTAMP, F_DATE_TRUNC_TEXT_TIMESTAMPTZ,
                                         F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT};
constexpr std::array<Oid, 2> bins{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP,
                                  F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ};
constexpr std::array<Oid, 2> formats{F_TO_CHAR_TIMESTAMP_TEXT, F_TO_CHAR_TIMESTAMPTZ_TEXT};
constexpr std::array<Oid, 4> time_fields{F_EXTRACT_TEXT_TIMESTAMP, F_EXTRACT_TEXT_TIMESTAMPTZ,
                                         F_DATE_PART_TEXT_TIMESTAMP, F_DATE_PART_TEXT_TIMESTAMPTZ};
constexpr std::array<Oid, 2> span_fields{F_EXTRACT_TEXT_INTERVAL, F_DATE_PART_TEXT_INTERVAL};
constexpr std::array<Oid, 2> json_steps{F_JSONB_OBJECT_FIELD, F_JSONB_OBJECT_FIELD_TEXT};

// Whether the node calls one of these functions, directly or through an operator.
bool calls(const void* node, std::span<const Oid> functions) {
  const auto* call = as<FuncExpr>(node);
  const auto* operation = as<OpExpr>(node);
  const Oid function = call != nullptr        ? call->funcid
                       : operation != nullptr ? get_opcode(operation->opno)
                                              : InvalidOid;
  return std::ranges::count(functions, function) > 0;
}

bool is_operator(const Node* node, const char* name) {
  const auto* operation = as<OpExpr>(node);
  return operation != nullptr && strcmp(get_opname(operation->opno), name) == 0;
}

// The operands among which a parameter may need a guess.
List* inputs_of(const Node* node) {
  if (const auto* call = as<Aggref>(node)) return call->aggdirectargs;
  const auto* first = as<CoalesceExpr>(node);
  return first != nullptr ? first->args : operands_of(node);
}

Node* operand(const Node* node, int position) { return nth<Node>(inputs_of(node), position); }

void set_operand(Node* node, int position, const void* value) {
  list_nth_cell(inputs_of(node), position)->ptr_value = as_node(value);
}

// Gives an operand the value that this text has in its type.
void fill(Node* node, int position, const char* text) {
  const Oid type = exprType(operand(node, position));
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(type, &input, &parameter);
  Const* value = makeNullConst(type, -1, get_typcollation(type));
  value->constisnull = false;
  value->constvalue = OidInputFunctionCall(input, pstrdup(text), parameter, -1);
  set_operand(node, position, value);
}

// The column that a time is made from, perhaps with another that gives its zone; or null.
Var* time_column(const Node* time) {
  Var* found = nullptr;
  for (Var* column : each<Var>(has_aggregate(time) ? NIL : columns_read(time))) {
    if (!is_time(column->vartype)) continue;
    if (found != nullptr) return nullptr;
    found = column;
  }
  return found;
}

bool rolls_up(const Query* level) {
  return !any_node(list_of(level->targetList, level->havingQual), [](Node* node, int depth) {
    auto* call = as<Aggref>(node);
    return call != nullptr && depth == 0 && roll_up(call, as_expr(call)) == nullptr &&
           (call->aggdistinct != NIL || decompose(call) == nullptr);
  });
}

// Whether what reads the field can do so for all of its known values.
bool suits(const JsonField& field, const Node* reader) {
  if (calls(reader, json_steps)) return field.is_object;
  const auto* call = as<FuncExpr>(reader);
  const bool is_cast = reader != nullptr && IsA(reader, CoerceViaIO);
  if (!is_cast && (call == nullptr || call->funcformat != COERCE_EXPLICIT_CAST))
    return field.is_label;
  const Oid type = exprType(reader);
  if (type == INT4OID || type == INT8OID) return field.is_integer;
  if (type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID) return field.is_number;
  return type == BOOLOID ? field.is_boolean : type == TEXTOID && field.is_label;
}

class Guesser {
 public:
  // Wherever it has a choice, it takes the one of this number.
  Guesser(size_t number, std::optional<double> rows) : number_(number), place_{.rows = rows} {}

  Guess run(const Query* query) {
    guess_.query = cast<Query>(visit(as_node(copy(query)), nullptr));
    return guess_;
  }

  size_t most_choices() const { return most_choices_; }

 private:
  Node* visit(Node* node, const Node* parent) {
    check_stack_depth();
    const Place outer = place_;
    if (IsA(node, Query)) place_ = {.level = cast<Query>(node), .rows = outer.rows};
    if (IsA(node, Aggref)) place_.is_in_aggregate = true;
    if (IsA(node, TargetEntry) && !place_.is_in_aggregate) place_.output = cast<TargetEntry>(node);
    const auto visit_child = [&](Node* child) {
      return visit(child, IsA(node, List) ? parent : node);
    };
    Node* result = IsA(node, Query) ? as_node(mutate_query(cast<Query>(node), visit_child))
                                    : mutate_children(node, visit_child);
    place_ = outer;
    if (auto* call = as<Aggref>(result)) guess_fraction(call);
    if (IsA(node, CoerceViaIO) || IsA(node, FuncExpr)) note_cast(result);
    for (const Node* part : each<Node>(inputs_of(result))) {
      if (is_parameter(part)) return guessed(result, parent);
    }
    return result;
  }

  // An expression that a statement repeats must stay the same, as for GROUP BY.
  Node* guessed(const Node* node, const Node* parent) {
    for (const auto& [before, after] : done_) {
      if (equal(before, node)) return copy(after);
    }
    Node* result = copy(node);
    guess_in(result, parent);
    done_.emplace_back(node, result);
    return result;
  }

  void guess_in(Node* node, const Node* parent) {
    const int last = list_length(inputs_of(node)) - 1;
    const bool first_is_hidden = is_parameter(operand(node, 0));
    const bool last_is_hidden = is_parameter(operand(node, last));
    if (calls(node, truncations) || calls(node, bins)) {
      guess_bucket(node);
    } else if (calls(node, formats) && last_is_hidden) {
      assume_no_finer(node, 0);
    } else if ((calls(node, time_fields) || calls(node, span_fields)) && first_is_hidden) {
      guess_field(node, parent);
    } else if (calls(node, std::array<Oid, 1>{F_TIMEZONE_TEXT_TIMESTAMPTZ}) && first_is_hidden) {
      guess_zone(node, 0);
    } else if (calls(node, json_steps) && last_is_hidden) {
      guess_json_field(node, parent);
    } else if (place_.is_in_aggregate) {
      guess_number(node, last);
    }
  }

  const char* choose(const Vector<const char*>& choices, size_t offset = 0) {
    most_choices_ = std::max(most_choices_, choices.size());
    return choices[(number_ + offset) % choices.size()];
  }

  void assume(const char* words) {
    guess_.assumed = list_append_unique(guess_.assumed, makeString(pstrdup(words)));
  }

  void assume_value(Node* node, int position, const char* what, const char* value) {
    fill(node, position, value);
    assume(psprintf("the %s %s", what, quote_literal_cstr(value)));
  }

  bool can_be_key(const Var* column) const {
    double most_rows = 0;
    for (const RangeTblEntry* entry : each<RangeTblEntry>(place_.level->rtable)) {
      if (entry->rtekind == RTE_RELATION) most_rows = std::max(most_rows, table_rows(entry->relid));
    }
    // Equal documents may be spelled differently, so a view keeps their rows' key instead.
    const RangeTblEntry* table = rte_at(place_.level, column->varno);
    if (table->rtekind != RTE_RELATION) return false;
    return (getBaseType(column->vartype) == JSONBOID
                ? table_rows(table->relid)
                : distinct_values(table, column)) < share_to_guess * most_rows;
  }

  void guess_zone(Node* node, int position) {
    const Var* column = time_column(operand(node, 1));
    if (column == nullptr || !can_be_key(column))
      assume_value(node, position, "time zone", pg_get_timezone_name(session_timezone));
  }

  // Hours or minutes if the evidence says so, and otherwise days.
  const char* grain(const Var* column) const {
    const char* unit = truncation_unit(place_, column);
    const bool is_short =
        unit != nullptr && (strcmp(unit, "hour") == 0 || strcmp(unit, "minute") == 0);
    return is_short ? unit : "day";
  }

  // Leaves the parameter, and gives its function a bucket in place of the time.
  void assume_no_finer(Node* node, int position) {
    const Node* time = operand(node, position);
    const Var* column = time_column(time);
    if (column == nullptr || is_date(column->vartype) || has_parameter(time) ||
        calls(time, truncations)) {
      return;
    }
    set_operand(node, position, truncated(time, grain(column)));
    assume(psprintf("no unit of time below the %s", grain(column)));
  }

  void guess_bucket(Node* node) {
    const Var* column = time_column(operand(node, 1));
    if (column == nullptr) return;
    const bool has_third = list_length(inputs_of(node)) == 3;
    const bool third_is_hidden = has_third && is_parameter(operand(node, 2));
    if (third_is_hidden && calls(node, bins)) fill(node, 2, "2000-01-01 00:00+00");
    if (third_is_hidden && calls(node, truncations)) guess_zone(node, 2);
    if (!is_parameter(operand(node, 0))) return;

    const char* unit = truncation_unit(place_, column);
    if (calls(node, bins)) {
      assume_value(node, 0, "stride", psprintf("1 %s", grain(column)));
    } else if (unit != nullptr && !rolls_up(place_.level)) {
      assume_value(node, 0, "unit", unit);
    } else if (has_third) {
      assume_value(node, 0, "unit", grain(column));
    } else {
      assume_no_finer(node, 1);
    }
  }

  void guess_field(Node* node, const Node* parent) {
    const bool is_seconds =
        calls(node, span_fields) || is_operator(parent, "/") || is_operator(parent, "-");
    const Vector<const char*> fields =
        is_seconds ? Vector<const char*>{"epoch"} : weekly_fields(place_, weekly_fields_);
    if (fields.empty()) {
      assume_no_finer(node, 1);
      return;
    }
    weekly_fields_ += is_seconds ? 0 : 1;
    assume_value(node, 0, "field", choose(fields));
    auto* call = cast<FuncExpr>(node);
    if (call->funcresulttype == NUMERICOID) call->funcformat = COERCE_SQL_SYNTAX;
  }

  void guess_json_field(Node* node, const Node* reader) {
    List* path = NIL;
    const Node* document = operand(node, 0);
    for (; calls(document, json_steps); document = operand(document, 0)) {
      const auto* step = as<Const>(operand(document, 1));
      if (step == nullptr || step->constisnull) return;
      path = lcons(as_node(step), path);
    }
    const auto* column = as<Var>(unlabelled(document));
    if (column == nullptr || column->varlevelsup != 0 || getBaseType(column->vartype) != JSONBOID)
      return;
    const RangeTblEntry* table = rte_at(place_.level, column->varno);
    if (table->rtekind != RTE_RELATION || can_be_key(column)) return;

    Vector<const char*> suitable;
    Vector<const char*> named;
    for (const JsonField& field : json_fields(table->relid, column->varattno, path)) {
      // A sample misses some values, and a row may lack the field.
      const bool has_enough = field.is_object || 2 * field.values + 1 >= place_.least_values();
      if (!suits(field, reader) || !has_enough) continue;
      suitable.push_back(field.name);
      if (place_.is_named(field.name)) named.push_back(field.name);
    }
    if (suitable.empty()) return;
    // Two keys, or a key and a condition, are seldom on the same field.
    const size_t offset = place_.is_in_aggregate || calls(reader, json_steps) ? 0 : json_keys_++;
    assume_value(node, 1, "JSON key", choose(named.empty() ? suitable : named, offset));
    json_values_ = lappend(json_values_, node);
  }

  void note_cast(Node* node) {
    const Node* value = IsA(node, CoerceViaIO) ? as_node(cast<CoerceViaIO>(node)->arg)
                        : cast<FuncExpr>(node)->funcformat == COERCE_EXPLICIT_CAST
                            ? operand(node, 0)
                            : nullptr;
    if (value != nullptr && list_member(json_values_, value))
      guess_.sampled_casts = lappend(guess_.sampled_casts, node);
  }

  void guess_number(Node* node, int last) {
    const Node* first = operand(node, 0);
    const Oid type = exprType(operand(node, last));
    const bool hides_number = is_parameter(operand(node, last)) &&
                              (is_integer(type) || type == NUMERICOID || type == FLOAT8OID);
    if (IsA(node, CoalesceExpr) && hides_number) {
      assume_value(node, last, "default", "0");
    } else if (is_operator(node, "/") && hides_number && calls(first, span_fields)) {
      assume_value(node, last, "divisor", choose(seconds_in_unit()));
    } else if (is_operator(node, "*")) {
      // A precision tells the matcher that a factor is finite, so that it can leave the sum.
      for (Node* factor : each<Node>(inputs_of(node))) {
        if (is_parameter(factor) && exprType(factor) == NUMERICOID)
          cast<Param>(factor)->paramtypmod = (NUMERIC_MAX_PRECISION << 16) + VARHDRSZ;
      }
    }
  }

  void guess_fraction(Aggref* call) {
    const Node* fraction = call->aggdirectargs != NIL ? nth<Node>(call->aggdirectargs, 0) : nullptr;
    if (call->aggkind != AGGKIND_ORDERED_SET || !is_built_in(call->aggfnoid) ||
        fraction == nullptr || !is_parameter(fraction) || exprType(fraction) != FLOAT8OID) {
      return;
    }
    Vector<const char*> fractions{"0.5", "0.9", "0.95", "0.99"};
    if (place_.is_named("median")) fractions = {"0.5"};
    for (const char* named : {"0.25", "0.50", "0.75", "0.90", "0.95", "0.99"}) {
      if (place_.is_named(named + strlen("0."))) fractions = {named};
    }
    assume_value(as_node(call), 0, "fraction", choose(fractions));
  }

  Vector<const char*> seconds_in_unit() const {
    if (place_.is_named("minute")) return {"60"};
    if (place_.is_named("hour")) return {"3600"};
    if (place_.is_named("day")) return {"86400"};
    return {"60", "3600", "86400"};
  }

  size_t number_;
  size_t most_choices_ = 1;
  Place place_;
  Guess guess_;
  Vector<std::pair<const Node*, Node*>> done_;
  int weekly_fields_ = 0;
  size_t json_keys_ = 0;
  List* json_values_ = NIL;
};

}  // namespace

Vector<Guess> guesses_for(const Query* query, std::optional<double> rows) {
  Vector<Guess> guesses;
  for (size_t count = 1; guesses.size() < std::min(count, max_guesses);) {
    Guesser guesser(guesses.size(), rows);
    guesses.push_back(guesser.run(query));
    count = std::max(count, guesser.most_choices());
  }
  return guesses;
}

}  // namespace livemv::advise
