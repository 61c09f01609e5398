"""psycopg 3, which binds parameters on the server."""

import psycopg

from cases import REPORT, run


def result_of(cursor):
    """The rows, their bytes, and all that the protocol says of each column."""
    result = cursor.pgresult
    columns = range(result.nfields)
    facts = result.fname, result.ftype, result.fmod, result.fformat, result.ftable, result.ftablecol
    rows = range(result.ntuples)
    return ([[fact(column) for fact in facts] for column in columns],
            [[result.get_value(row, column) for column in columns] for row in rows],
            cursor.statusmessage, cursor.fetchall())


def text(connection):
    return result_of(connection.execute(REPORT, [2]))


def binary(connection):
    return result_of(connection.execute(REPORT % "%b", [2], binary=True))


def prepared(connection):
    seen = [result_of(connection.execute(REPORT, [shop % 4], prepare=True)) for shop in range(4)]
    connection.execute("SET plan_cache_mode = force_generic_plan")
    seen += [result_of(connection.execute(REPORT, [shop % 4], prepare=True)) for shop in range(8)]
    plans = connection.execute("SELECT custom_plans, generic_plans FROM pg_prepared_statements")
    assert plans.fetchall() == [(4, 8)]
    return seen


def own_writes(connection):
    seen = []
    with connection.transaction(force_rollback=True):
        for turn in range(8):
            connection.execute(
                "INSERT INTO orders VALUES (%s, 2, '2025-02-01', 'paid', 1, 500.5)", [-turn])
            seen.append(result_of(connection.execute(REPORT, [2], prepare=True, binary=True)))
    return seen


def cursor(connection):
    with connection.cursor("report", binary=True, scrollable=True) as rows:
        rows.execute(REPORT, [2])
        seen = [[tuple(column) for column in rows.description], rows.fetchmany(5)]
        rows.scroll(-3)
        return seen, rows.fetchall()


def pipeline(connection):
    with connection.pipeline():
        cursors = [connection.execute(REPORT, [shop]) for shop in (1, 2, 3)]
    return [result_of(each) for each in cursors]


def copy(connection):
    statement = "COPY (SELECT shop, sum(total) FROM orders GROUP BY 1 ORDER BY 1) TO STDOUT BINARY"
    with connection.cursor().copy(statement) as stream:
        stream.set_types(["int4", "numeric"])
        return list(stream.rows())


def observe(case, options):
    with psycopg.connect(options=options) as connection:
        return case(connection)


run({case.__name__: case for case in (text, binary, prepared, own_writes, cursor, pipeline, copy)},
    observe)
