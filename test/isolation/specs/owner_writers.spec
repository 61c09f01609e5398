# Commands that lock a view's journal and then its source, while a writer has yet to commit.
# The writer needs the journal then, so the command must wait for it first.

setup
{
  CREATE EXTENSION IF NOT EXISTS livemv;
  CREATE ROLE regress_owner;
  CREATE ROLE regress_heir;
  CREATE TABLE t (v int);
  GRANT ALL ON t TO PUBLIC;
  CREATE MATERIALIZED VIEW m AS SELECT avg(v) FROM t;
  ALTER MATERIALIZED VIEW m OWNER TO regress_owner;
  DO $$ BEGIN PERFORM livemv.enable('m'); END $$;
}
teardown
{
  DROP TABLE t CASCADE;
  DROP ROLE regress_owner, regress_heir;
}

session writer
step write { BEGIN; INSERT INTO t VALUES (1); }
step commit { COMMIT; }

session ddl
setup { SET client_min_messages = warning; }
step drop_owned { DROP OWNED BY regress_owner; }
step drop_extension { DROP EXTENSION livemv CASCADE; }
step change_owner
{
  BEGIN; ALTER MATERIALIZED VIEW m OWNER TO regress_heir; ALTER TABLE t OWNER TO regress_heir; COMMIT;
}
step reassign
{
  BEGIN; REASSIGN OWNED BY regress_owner TO regress_heir; ALTER TABLE t OWNER TO regress_heir; COMMIT;
}
step read { TABLE m; }
step remains
{
  SELECT count(*) AS written, (SELECT count(*) FROM pg_class WHERE relname ~ '^livemv_') AS ours FROM t;
}

permutation write drop_owned commit remains
permutation write drop_extension commit remains
permutation write change_owner commit read
permutation write reassign commit read
