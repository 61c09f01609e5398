# Keys that differ and fall into one group are counted, and announced once per commit.

setup
{
  CREATE TABLE bolt (id int, width numeric, exact numeric(4, 1));
  INSERT INTO bolt VALUES (1, 6.0, 6), (2, 8, 8);
  CREATE MATERIALIZED VIEW widths WITH (livemv.maintenance = immediate) AS
    SELECT width AS size, count(*) FROM bolt GROUP BY width;
  CREATE MATERIALIZED VIEW lists WITH (livemv.maintenance = immediate) AS
    SELECT width, array_agg(id ORDER BY id) FROM bolt GROUP BY width;
  CREATE MATERIALIZED VIEW exact WITH (livemv.maintenance = immediate) AS
    SELECT exact, count(*) FROM bolt GROUP BY exact;
}
teardown { DROP TABLE bolt CASCADE; }

session writer
step collide { INSERT INTO bolt VALUES (3, 6.00, 6.00), (4, 8.000, 8.000); }
step agree { INSERT INTO bolt VALUES (5, 6.0, 6); }
step respell { UPDATE bolt SET width = 8.0 WHERE id = 2; }
step drop_first { DELETE FROM bolt WHERE id <= 2; }

session listener
setup { LISTEN livemv_collision; }
step count { SELECT view, collisions FROM livemv.status ORDER BY view::text; }
step read { TABLE widths ORDER BY 1; TABLE lists ORDER BY 1; }

permutation agree respell count
permutation collide count drop_first read
