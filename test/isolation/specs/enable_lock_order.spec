# A command that waits for one source's writer holds no other source that the writer may want.

setup
{
  CREATE TABLE t (k int);
  CREATE TABLE u (k int);
  CREATE MATERIALIZED VIEW v WITH (livemv.maintenance = immediate) AS SELECT * FROM t JOIN u USING (k);
}
teardown { DROP TABLE t, u CASCADE; }

session writer
setup { BEGIN; INSERT INTO u VALUES (1); }
step write { DO $$ BEGIN
  WHILE NOT EXISTS (SELECT FROM pg_locks WHERE relation = 'u'::regclass AND NOT granted) OR
        EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass AND pid <> pg_backend_pid()) LOOP
    PERFORM pg_sleep(0.01);
  END LOOP;
  INSERT INTO t VALUES (1);
END $$; }
step commit { COMMIT; }

session owner
step defer { SELECT livemv.enable('v', maintenance => 'deferred'); }
step drop { DROP MATERIALIZED VIEW v; }
step read { TABLE v; }

permutation defer(*) write commit read
permutation drop(*) write commit
