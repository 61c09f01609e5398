# redefine among writers, readers with old snapshots, and other calls of itself.

setup
{
  SET client_min_messages = error;
  CREATE TABLE old_source AS SELECT 1 AS n;
  CREATE TABLE new_source AS SELECT 10 AS n;
  CREATE MATERIALIZED VIEW copied WITH (livemv.maintenance = immediate) AS TABLE old_source;
  CREATE MATERIALIZED VIEW summed WITH (livemv.maintenance = immediate) AS
    SELECT sum(n)::int AS n FROM copied;
  CREATE MATERIALIZED VIEW other AS SELECT 0 AS n;
  CREATE MATERIALIZED VIEW beyond AS TABLE other;
}

teardown { DROP TABLE old_source, new_source CASCADE; DROP MATERIALIZED VIEW other CASCADE; }

session owner
step begin    { BEGIN; }
step redefine { SELECT FROM livemv.redefine('copied', 'TABLE new_source'); }
step widen    { SELECT FROM livemv.redefine('copied', 'SELECT n, -n AS m FROM new_source'); }
step one_way  { SELECT FROM livemv.redefine('copied', 'TABLE beyond'); }
step commit   { COMMIT; }
step rollback { ROLLBACK; }
step check
{
  SELECT n, livemv.is_fresh('summed'), livemv.verify('copied') + livemv.verify('summed') AS wrong
  FROM summed;
}

session writer
step start     { BEGIN; }
step write_old { INSERT INTO old_source VALUES (2); }
step write_new { INSERT INTO new_source VALUES (20); }
step peek      { SELECT count(*) FROM copied; }
step other_way { SELECT FROM livemv.redefine('other', 'TABLE summed'); }
step finish    { COMMIT; }

session reader
setup         { RESET livemv.on_stale; }
step serve    { SET livemv.on_stale = serve; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS one; }
step read     { SELECT copied.*, summed.n AS sum FROM copied, summed ORDER BY 1; }
step read_one { TABLE copied; }
step done     { COMMIT; }

# The writers of the old and the new sources are waited out. Those of the old may still read it.
permutation start write_old redefine peek finish check
permutation start write_new redefine finish check

# Later writers wait, and then follow the definition that won.
permutation begin redefine start write_new commit finish check
permutation begin widen start write_old rollback finish check

# A reader gets the old or the new, never a mix.
permutation begin widen read commit
permutation snapshot redefine write_new read done
permutation snapshot widen write_new read done
permutation serve snapshot redefine read done
permutation serve snapshot widen read_one done

# Two calls cannot each close half of a cycle.
permutation begin one_way other_way commit
