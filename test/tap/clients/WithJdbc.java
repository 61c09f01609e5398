import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.postgresql.PGResultSetMetaData;
import org.postgresql.PGStatement;

/** The JDBC driver. Prints the lines that clients.pl reads. */
final class WithJdbc {
  private static final String REPORT = "SELECT o.day, o.status, s.id, s.name, s.region, count(*),"
      + " sum(items) AS items, sum(total), avg(total), max(total)::numeric(12, 3) AS largest"
      + " FROM orders o JOIN shops s ON s.id = o.shop WHERE o.shop = ?"
      + " GROUP BY 1, 2, 3 ORDER BY 1, 2";

  private final Connection connection;
  private final List<Object> seen = new ArrayList<>();

  private interface Case {
    void run(WithJdbc client) throws SQLException;
  }

  private WithJdbc(Connection connection) {
    this.connection = connection;
  }

  /** The driver looks up a column's table, and whether it is nullable or serial, by its origin. */
  private void see(ResultSetMetaData columns) throws SQLException {
    PGResultSetMetaData origins = columns.unwrap(PGResultSetMetaData.class);
    for (int i = 1; i <= columns.getColumnCount(); i++) {
      seen.add(Arrays.asList(columns.getColumnLabel(i), columns.getColumnTypeName(i),
          columns.getPrecision(i), columns.getScale(i), columns.isNullable(i),
          columns.isAutoIncrement(i), origins.getBaseTableName(i), origins.getBaseColumnName(i),
          origins.getFormat(i)));
    }
  }

  private void see(ResultSet rows) throws SQLException {
    see(rows.getMetaData());
    while (rows.next()) {
      for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) seen.add(rows.getObject(i));
    }
  }

  private PreparedStatement report() throws SQLException {
    PreparedStatement report = connection.prepareStatement(REPORT);
    report.setInt(1, 2);
    return report;
  }

  private void statement() throws SQLException {
    see(connection.createStatement().executeQuery(REPORT.replace("?", "2")));
  }

  /**
   * The driver goes on to a named statement and binary results, and the server to a generic plan.
   */
  private void prepared() throws SQLException {
    PreparedStatement report = report();
    int format = 0;
    for (int turn = 0; turn < 16; turn++) {
      if (turn == 12) {
        connection.createStatement().execute("SET plan_cache_mode = force_generic_plan");
      }
      report.setInt(1, turn % 4);
      ResultSet rows = report.executeQuery();
      format = rows.getMetaData().unwrap(PGResultSetMetaData.class).getFormat(1);
      see(rows);
    }
    if (format != 1 || !report.unwrap(PGStatement.class).isUseServerPrepare()) {
      throw new IllegalStateException("the statement was not prepared, or its results are text");
    }
  }

  private void ownWrites() throws SQLException {
    PreparedStatement report = report();
    PreparedStatement insert = connection.prepareStatement(
        "INSERT INTO orders VALUES (?, 2, '2025-02-01', 'paid', 1, 500.5)");
    for (int turn = 0; turn < 8; turn++) {
      insert.setInt(1, -turn);
      insert.executeUpdate();
      see(report.executeQuery());
    }
  }

  /** A write between two fetches must not show in the portal's remaining rows. */
  private void fetchSize() throws SQLException {
    PreparedStatement report = report();
    report.setFetchSize(4);
    ResultSet rows = report.executeQuery();
    connection.createStatement().execute(
        "INSERT INTO orders VALUES (-1, 2, '2025-02-04', 'paid', 1, 500.5)");
    see(rows);
  }

  private void maxRows() throws SQLException {
    PreparedStatement report = report();
    report.setMaxRows(3);
    see(report.executeQuery());
  }

  private void described() throws SQLException {
    PreparedStatement report = connection.prepareStatement(REPORT);
    see(report.getMetaData());
    seen.add(report.getParameterMetaData().getParameterTypeName(1));
    report.setInt(1, 2);
    see(report.executeQuery());
  }

  private static Connection connect(String rewrite) throws SQLException {
    Map<String, String> env = System.getenv();
    return DriverManager.getConnection("jdbc:postgresql://127.0.0.1:" + env.get("PGPORT") + "/"
            + env.get("PGDATABASE") + "?options=-c%20livemv.rewrite=" + rewrite,
        env.get("PGUSER"), env.get("PGPASSWORD"));
  }

  private static long rewrites(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      ResultSet row = statement.executeQuery("SELECT rewrites()");
      row.next();
      return row.getLong(1);
    }
  }

  private static void run(Connection connection, String setting, String name, Case body)
      throws SQLException {
    WithJdbc client = new WithJdbc(connection);
    long before = rewrites(connection);
    body.run(client);
    connection.rollback();
    System.out.printf(
        "%s\t%s\t%d\t%s%n", name, setting, rewrites(connection) - before, client.seen);
  }

  public static void main(String[] arguments) throws SQLException {
    for (String setting : List.of("off", "on")) {
      try (Connection connection = connect(setting)) {
        connection.setAutoCommit(false);
        run(connection, setting, "statement", WithJdbc::statement);
        run(connection, setting, "prepared", WithJdbc::prepared);
        run(connection, setting, "own_writes", WithJdbc::ownWrites);
        run(connection, setting, "fetch_size", WithJdbc::fetchSize);
        run(connection, setting, "max_rows", WithJdbc::maxRows);
        run(connection, setting, "described", WithJdbc::described);
      }
    }
  }
}
