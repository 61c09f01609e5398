# A command that waits for a reader or a writer holds nothing that this one may want next.

setup
{
  CREATE TABLE t (k int);
  CREATE TABLE u (k int);
  CREATE TABLE w (k int);
  CREATE MATERIALIZED VIEW v WITH (livemv.maintenance = immediate) AS SELECT * FROM t JOIN u USING (k);
  CREATE TABLE x (k int);
  SELECT livemv.create_union('shards', ARRAY['x']::regclass[]);
  CREATE MATERIALIZED VIEW on_shards WITH (livemv.maintenance = immediate) AS TABLE shards;
  -- At first the command waits briefly with the locks that it has.
  CREATE PROCEDURE await_empty_hands() LANGUAGE plpgsql AS $$
  BEGIN
    FOR try IN 1..3000 LOOP
      IF (SELECT bool_and(NOT granted) FROM pg_locks
          WHERE pid <> pg_backend_pid() AND locktype = 'relation'
            AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'AccessExclusiveLock')) THEN
        RETURN;
      END IF;
      PERFORM pg_sleep(0.01);
    END LOOP;
    RAISE 'the command waits with locks in hand';
  END $$;
}
teardown
{
  DROP VIEW shards CASCADE;
  DROP TABLE IF EXISTS t, u, w, x CASCADE;
  DROP PROCEDURE await_empty_hands;
}

session client
setup { SET livemv.rewrite = force; BEGIN; }
step write_t { INSERT INTO t VALUES (1); }
step write_u { INSERT INTO u VALUES (1); }
step write_w { INSERT INTO w VALUES (1); }
step write_x { INSERT INTO x VALUES (1); }
step read_shards { TABLE shards; }
step read_t { TABLE t; }
step by_name { TABLE v; }
step rewritten { SELECT k FROM t JOIN u USING (k); }
step refresh { SELECT FROM livemv.refresh('v'); }
step await { CALL await_empty_hands(); }
step commit { COMMIT; }

session owner
setup { SET client_min_messages = warning; }
step defer { SELECT FROM livemv.enable('v', maintenance => 'deferred'); }
step disable { SELECT FROM livemv.disable('v'); }
step redefine { SELECT FROM livemv.redefine('v', 'SELECT * FROM u JOIN w USING (k)'); }
step drop { DROP MATERIALIZED VIEW v; }
step cascade { DROP TABLE t CASCADE; }
step suspend { SELECT FROM livemv.suspend('t'); }
step resume { SELECT FROM livemv.resume('t'); }
step add_member { SELECT FROM livemv.union_add('shards', 'w'); }
step drop_member { SELECT FROM livemv.union_drop('shards', 'x'); }
step read { TABLE v; }
step read_on_shards { TABLE on_shards; }

# A writer goes on to another source.
permutation write_u defer await write_t commit read
permutation write_u drop await write_t commit

# It goes on to the view.
permutation write_u drop await by_name commit
permutation write_u cascade await by_name commit
permutation write_u disable await by_name commit
permutation write_w redefine await by_name write_u commit read

# So does the reader of a table whose triggers will go.
permutation read_t redefine await by_name commit
permutation read_t suspend await write_t commit resume read

# A reader of the view goes on to a source.
permutation by_name drop await write_t commit
permutation rewritten redefine await write_u write_w commit read
permutation by_name suspend await write_t write_u commit resume read
permutation suspend by_name resume await write_t write_u commit read

# A reader of a union goes on to a member that comes or goes.
permutation read_shards add_member await write_w commit read_on_shards
permutation read_shards drop_member await write_x commit read_on_shards

# Or to a refresh, as the background worker does.
permutation by_name redefine await refresh commit
