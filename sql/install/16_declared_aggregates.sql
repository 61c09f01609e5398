
-- The algebra of users' aggregates. The table holds qualified signatures, and '' for none.

CREATE TABLE livemv.aggregate_declarations (
  aggregate text PRIMARY KEY,
  lift text NOT NULL,
  merge text NOT NULL,
  negate text NOT NULL,
  decode text NOT NULL,
  decompose text NOT NULL,
  parts text NOT NULL,
  selects text NOT NULL,
  has_empty text NOT NULL,
  empty text NOT NULL,
  checksum text NOT NULL
) WITH (vacuum_truncate = false);
SELECT pg_catalog.pg_extension_config_dump('livemv.aggregate_declarations', '');

CREATE FUNCTION livemv.declarations_changed() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_declarations_changed';
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON livemv.aggregate_declarations
  EXECUTE FUNCTION livemv.declarations_changed();
ALTER TABLE livemv.aggregate_declarations ENABLE ALWAYS TRIGGER changed;

CREATE FUNCTION livemv.declare_aggregate(
    aggregate regprocedure, merge regproc DEFAULT NULL, negate regproc DEFAULT NULL,
    decode regproc DEFAULT NULL, lift regproc DEFAULT NULL, selects boolean DEFAULT false,
    decompose regproc DEFAULT NULL, parts regprocedure[] DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_declare_aggregate';

CREATE FUNCTION livemv.undeclare_aggregate(aggregate regprocedure) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_undeclare_aggregate';

CREATE FUNCTION livemv.declaration_in_force(aggregate text) RETURNS boolean
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'livemv_declaration_in_force';

CREATE VIEW livemv.declared_aggregates AS
  SELECT aggregate, livemv.declaration_in_force(aggregate) AS in_force,
         nullif(lift, '') AS lift, nullif(merge, '') AS merge, nullif(negate, '') AS negate,
         nullif(decode, '') AS decode, selects = 't' AS selects,
         nullif(decompose, '') AS decompose,
         pg_catalog.string_to_array(pg_catalog.rtrim(parts, E'\n'), E'\n') AS parts
  FROM livemv.aggregate_declarations;

GRANT SELECT ON livemv.aggregate_declarations, livemv.declared_aggregates TO PUBLIC;

-- Rolls partial results up with a declared merge function.
CREATE FUNCTION livemv.merge_step(state anyelement, value anyelement, merge oid) RETURNS anyelement
  LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'livemv_merge_step';
CREATE AGGREGATE livemv.merge_all(value anyelement, merge oid) (
  SFUNC = livemv.merge_step, STYPE = anyelement);
GRANT EXECUTE ON FUNCTION livemv.merge_step, livemv.merge_all TO PUBLIC;

COMMENT ON FUNCTION livemv.declare_aggregate IS 'states the algebra of a user''s aggregate';
COMMENT ON FUNCTION livemv.undeclare_aggregate IS 'withdraws the declared algebra of an aggregate';
COMMENT ON VIEW livemv.declared_aggregates IS 'declared algebras, and whether each is in force';
COMMENT ON FUNCTION livemv.declaration_in_force IS 'whether a declared algebra still applies';
COMMENT ON FUNCTION livemv.declarations_changed IS 'invalidates what relied on a declared algebra';
COMMENT ON FUNCTION livemv.merge_step IS 'the transition function of merge_all';
COMMENT ON AGGREGATE livemv.merge_all(anyelement, oid) IS 'merges values with a declared function';
