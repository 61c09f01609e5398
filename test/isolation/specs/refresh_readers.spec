# What the readers of a plain materialized view see of a swap and of a merge.

setup
{
  CREATE TABLE source AS SELECT 1 AS n;
  CREATE MATERIALIZED VIEW copied AS TABLE source;
  UPDATE source SET n = 2;
}

teardown { DROP TABLE source CASCADE; }

session refresher
step begin  { BEGIN; }
step merge  { SELECT inserted, deleted FROM livemv.refresh('copied', 'merge'); }
step swap   { SELECT inserted FROM livemv.refresh('copied', 'swap'); }
step change { UPDATE source SET n = 3; }
step commit { COMMIT; }

session other
step snapshot    { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM source; }
step read        { TABLE copied; }
step other_merge { SELECT inserted, deleted FROM livemv.refresh('copied', 'merge'); }
step done        { COMMIT; }

# A merge blocks no reader, and an old snapshot keeps its rows.
permutation begin merge read commit read
permutation snapshot merge read done read

# After a swap an old snapshot sees the new rows, as after core's REFRESH, and never none.
permutation begin swap read commit
permutation snapshot swap read done

# A merge waits for another, and then starts from its rows.
permutation begin merge change other_merge commit read

# It reads the latest sources at any isolation level, but cannot follow a merge that it does not see.
permutation snapshot change other_merge read done
permutation snapshot merge change other_merge done read
