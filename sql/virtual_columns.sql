-- Virtual generated columns exist from PostgreSQL 18 on. Before that, this runs on stored ones.
SELECT format('ALTER DATABASE %I SET livemv.worker = off', current_database()) \gexec
SET client_min_messages = error;
SET livemv.rewrite = off;
SET livemv.on_stale = serve;
SELECT current_setting('server_version_num')::int >= 180000 AS has_virtual \gset
\if :has_virtual
\set kind VIRTUAL
\else
\set kind STORED
\endif
CREATE TABLE t (k int, doubled int GENERATED ALWAYS AS (coalesce(k, 0) * 2) :kind);
CREATE TABLE keys (k int);
INSERT INTO keys VALUES (1), (9);
CREATE MATERIALIZED VIEW nulled AS SELECT k, doubled FROM keys LEFT JOIN t USING (k);
CREATE MATERIALIZED VIEW rolled AS SELECT doubled, count(*) FROM t GROUP BY ROLLUP (doubled);
CREATE MATERIALIZED VIEW whole AS SELECT k, t::text FROM keys LEFT JOIN t USING (k);
SELECT count(livemv.enable(v)) FROM unnest('{nulled, rolled, whole}'::regclass[]) v;

INSERT INTO t VALUES (1), (2), (NULL);
UPDATE t SET k = 3 WHERE k = 2;
TABLE nulled ORDER BY 1;
TABLE rolled ORDER BY 1;
TABLE whole ORDER BY 1;

\if :has_virtual
ALTER TABLE t ALTER doubled SET EXPRESSION AS (k + 100);
\else
ALTER TABLE t ALTER doubled DROP EXPRESSION;
UPDATE t SET doubled = k + 100;
\endif
TABLE nulled ORDER BY 1;
TABLE whole ORDER BY 1;
