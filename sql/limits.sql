-- Definitions and chains of views work up to their limits, and are refused at once past them.
\i include/views.sql
CREATE TABLE t AS SELECT 1 AS n;
CREATE VIEW nested_0 AS TABLE t;
CREATE VIEW doubled_0 AS TABLE t;
CREATE MATERIALIZED VIEW link_1 WITH (livemv.maintenance = immediate) AS TABLE t;
CREATE MATERIALIZED VIEW link_2 WITH (livemv.maintenance = immediate) AS TABLE link_1;
DO $$
BEGIN
  FOR i IN 1..64 LOOP
    EXECUTE format('CREATE VIEW nested_%s AS SELECT n + 1 AS n FROM nested_%s', i, i - 1);
    EXECUTE format('CREATE VIEW doubled_%s AS TABLE doubled_%s UNION ALL TABLE doubled_%2$s', i, i - 1);
  END LOOP;
  -- Each reads the two before it, so the ways from the last to the first are past counting.
  FOR i IN 3..64 LOOP
    PERFORM live('link_' || i, format('SELECT n FROM link_%s JOIN link_%s USING (n)', i - 1, i - 2));
  END LOOP;
END $$;

SELECT live('deep', 'TABLE nested_62');
CREATE MATERIALIZED VIEW too_deep WITH (livemv.maintenance = immediate) AS TABLE nested_64;

SELECT live('wide', 'SELECT sum(n) FROM doubled_7');
CREATE MATERIALIZED VIEW too_wide AS TABLE doubled_12 WITH NO DATA;
SELECT livemv.enable('too_wide');

CREATE MATERIALIZED VIEW link_65 WITH (livemv.maintenance = immediate) AS TABLE link_64;
CREATE MATERIALIZED VIEW link_0 WITH (livemv.maintenance = immediate) AS TABLE t;
SELECT livemv.redefine('link_1', 'TABLE link_0');

INSERT INTO t VALUES (2);
SET livemv.on_stale = error;
SELECT (SELECT sum(n) FROM deep) AS deep, (TABLE wide) AS wide, (SELECT sum(n) FROM link_64) AS chain;
BEGIN;
INSERT INTO t VALUES (3);
SET LOCAL livemv.on_stale = compute;
SELECT sum(n) FROM link_64;
COMMIT;
