#include "analysis/definition/table_shape.hpp"

#include "pg/catalogs.hpp"
#include "pg/query.hpp"

namespace livemv {
namespace {

using Column = const FormData_pg_attribute*;

bool is_given(Column column) { return !column->attisdropped && column->attgenerated == '\0'; }

Vector<Column> given_columns(Oid table, const Query* query) {
  Vector<Column> columns;
  std::ranges::copy_if(columns_of_relation(table), std::back_inserter(columns), is_given);
  const int width = list_length(outputs_of(query));
  if (std::ssize(columns) != width) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("maintained table \"%s\" and its query must have the same number of columns",
                   get_rel_name(table)),
            errdetail("The query has %d, and the table has %zu that are not generated.", width,
                      columns.size()),
            errhint("To change the columns of a maintained table, release it first."));
  }
  return columns;
}

// Leaves the query as flat as it is where it can: a projection on top hides it from the matcher.
Query* with_editable_outputs(Query* query) {
  if (query->setOperations == nullptr && query->distinctClause == NIL && !query->hasTargetSRFs) {
    return query;
  }
  RangeTblEntry* entry = subquery_entry(query);
  entry->alias = makeAlias(entry->eref->aliasname, NIL);
  return select_all(entry);
}

// An entry that is replaced stays as junk if a clause refers to it.
void set_outputs(Query* query, List* outputs) {
  for (TargetEntry* entry : each<TargetEntry>(query->targetList)) {
    if (entry->ressortgroupref == 0 || list_member_ptr(outputs, entry)) continue;
    entry->resjunk = true;
    outputs = lappend(outputs, entry);
  }
  AttrNumber resno = 0;
  for (TargetEntry* entry : each<TargetEntry>(outputs)) entry->resno = ++resno;
  query->targetList = outputs;
}

int position_of(const Query* query, Column column) {
  for (const TargetEntry* output : each<TargetEntry>(outputs_of(query))) {
    if (output->resname != nullptr && strcmp(output->resname, NameStr(column->attname)) == 0) {
      return output->resno - 1;
    }
  }
  return -1;
}

TargetEntry* output_for(Column column, const void* expr) {
  return makeTargetEntry(as_expr(expr), column->attnum, pstrdup(NameStr(column->attname)), false);
}

bool stores_as_it_is(Column column, const Node* expr) {
  return exprType(expr) == column->atttypid && exprCollation(expr) == column->attcollation &&
         (column->atttypmod < 0 || exprTypmod(expr) == column->atttypmod);
}

Node* assigned_to(Column column, Node* expr) {
  Node* value =
      coerce_to_target_type(nullptr, expr, exprType(expr), column->atttypid, column->atttypmod,
                            COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
  if (value == nullptr) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("column \"%s\" of table \"%s\" is of type %s, but its query gives type %s",
                   NameStr(column->attname), get_rel_name(column->attrelid),
                   format_type_be(column->atttypid), format_type_be(exprType(expr))),
            errhint("Cast the query's column."));
  }
  if (exprCollation(value) == column->attcollation) return value;
  return as_node(makeRelabelType(as_expr(value), column->atttypid, exprTypmod(value),
                                 column->attcollation, COERCE_IMPLICIT_CAST));
}

Node* generated_from(Column column, const Map<AttrNumber, TargetEntry*>& given) {
  const auto refuse = [&] {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("generated column \"%s\" of table \"%s\" cannot be maintained",
                   NameStr(column->attname), get_rel_name(column->attrelid)),
            errdetail("It must be stored, and read no system column."));
  };
  const Node* expr = column_default(column->attrelid, column->attnum);
  if (column->attgenerated != ATTRIBUTE_GENERATED_STORED || expr == nullptr) refuse();
  return assigned_to(column, replace_nodes(expr, [&](Node* node, int /*depth*/) -> Node* {
                       const Var* var = as<Var>(node);
                       if (var == nullptr) return nullptr;
                       if (!given.contains(var->varattno)) refuse();
                       return as_node(copy(given.at(var->varattno)->expr));
                     }));
}

bool has_shape(const Query* query, const Vector<Column>& columns) {
  return std::ranges::all_of(columns, is_given) && std::ranges::all_of(columns, [&](Column column) {
           const auto* output = nth<TargetEntry>(query->targetList, column->attnum - 1);
           return stores_as_it_is(column, as_node(output->expr));
         });
}

}  // namespace

Query* order_for_table(Query* query, Oid table) {
  const Vector<Column> columns = given_columns(table, query);
  Vector<int> positions;
  for (const Column column : columns) positions.push_back(position_of(query, column));
  if (std::ranges::count(positions, -1) == 0 && !std::ranges::is_sorted(positions)) {
    query = with_editable_outputs(query);
    List* outputs = NIL;
    for (const int position : positions) {
      outputs = lappend(outputs, list_nth(query->targetList, position));
    }
    set_outputs(query, outputs);
  }
  for (int i = 0; i < std::ssize(columns); ++i) {
    nth<TargetEntry>(query->targetList, i)->resname = pstrdup(NameStr(columns[i]->attname));
  }
  return query;
}

Query* shape_for_table(Query* query, Oid table) {
  const Vector<Column> givens = given_columns(table, query);
  const Vector<Column> columns = columns_of_relation(table);
  if (has_shape(query, columns)) return query;

  query = with_editable_outputs(query);
  Map<AttrNumber, TargetEntry*> given;
  for (int i = 0; i < std::ssize(givens); ++i) {
    auto* output = nth<TargetEntry>(query->targetList, i);
    if (!stores_as_it_is(givens[i], as_node(output->expr))) {
      output = output_for(givens[i], assigned_to(givens[i], as_node(copy(output->expr))));
    }
    given[givens[i]->attnum] = output;
  }
  List* outputs = NIL;
  for (const Column column : columns) {
    if (is_given(column)) {
      outputs = lappend(outputs, given[column->attnum]);
    } else if (column->attisdropped) {
      outputs = lappend(outputs, output_for(column, dropped_column_value()));
    } else {
      outputs = lappend(outputs, output_for(column, generated_from(column, given)));
    }
  }
  set_outputs(query, outputs);
  return query;
}

}  // namespace livemv
