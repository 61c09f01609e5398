# A snapshot that still sees frozen rows must not take them for the sources' once the horizon has fallen.
setup
{
  CREATE TABLE hits AS SELECT now() AS at;
  CREATE TABLE daily AS SELECT date_trunc('day', now() - interval '10 days') AS day, 7::bigint AS n;
  SELECT livemv.freeze('daily', 'day', '5 days');
  SELECT livemv.maintain_table('daily', $$SELECT date_trunc('day', at), count(*) FROM hits GROUP BY 1$$);
}
teardown { DROP TABLE daily, hits CASCADE; }

session reader
setup { SET livemv.rewrite = force; BEGIN ISOLATION LEVEL REPEATABLE READ; }
step begin { SELECT 1 AS snapshot; }
step read { SELECT count(*) FROM hits WHERE at >= date_trunc('day', now() - interval '20 days'); }
teardown { COMMIT; }

session owner
step unfreeze { SELECT livemv.unfreeze('daily'); }
step freeze { SELECT livemv.freeze('daily', 'day', '30 days'); }

permutation begin unfreeze freeze read
