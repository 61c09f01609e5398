# A partition that comes or goes is a change of its rows, for every snapshot and beside writers.

setup
{
  SET client_min_messages = error;
  CREATE TABLE sites (id int PRIMARY KEY, name text);
  INSERT INTO sites VALUES (1, 'one');
  CREATE TABLE hits (day int, site int) PARTITION BY LIST (day);
  CREATE TABLE hits_1 PARTITION OF hits FOR VALUES IN (1);
  CREATE TABLE hits_2 PARTITION OF hits FOR VALUES IN (2);
  CREATE TABLE hits_3 (LIKE hits);
  INSERT INTO hits VALUES (1, 1), (2, 1), (2, 1);
  INSERT INTO hits_3 VALUES (3, 1), (3, 1), (3, 1);
  CREATE MATERIALIZED VIEW v WITH (livemv.maintenance = deferred, livemv.refresh_every = '1 hour') AS
    SELECT name, day, count(*) FROM hits JOIN sites ON id = site GROUP BY 1, 2;
}
teardown { DROP TABLE IF EXISTS sites, hits, hits_1, hits_2, hits_3 CASCADE; }

session ddl
step begin    { BEGIN; }
step attach   { ALTER TABLE hits ATTACH PARTITION hits_3 FOR VALUES IN (3); }
step detach   { ALTER TABLE hits DETACH PARTITION hits_2 CONCURRENTLY; }
step reattach { ALTER TABLE hits ATTACH PARTITION hits_2 FOR VALUES IN (2); }
step truncate { TRUNCATE hits_2; }
step commit   { COMMIT; }

session old
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM sites; }
step hold     { BEGIN; SELECT count(*) FROM hits WHERE day = 1; }
step old_read { SELECT count(*) FROM (TABLE v EXCEPT SELECT name, day, count(*) FROM hits JOIN sites ON id = site GROUP BY 1, 2) d; }
step end      { COMMIT; }

session writer
setup { SET livemv.rewrite = off; }
step rename { UPDATE sites SET name = 'uno'; }
step write  { INSERT INTO hits_2 VALUES (2, 1); INSERT INTO hits_1 VALUES (1, 1); }
step read   { SELECT * FROM v ORDER BY day; }
step fold   { SELECT method FROM livemv.refresh('v', 'incremental'); }
step merge  { SELECT method FROM livemv.refresh('v', 'merge'); }

session locker
step lock   { BEGIN; LOCK sites; }
step unlock { COMMIT; }

permutation begin attach rename read commit read fold read
permutation begin attach rename fold commit read
permutation snapshot attach old_read truncate old_read end fold read
permutation hold detach write read end fold read
# The detach begins during a recomputation, which then does not see the partition.
permutation hold lock merge detach unlock end reattach read
