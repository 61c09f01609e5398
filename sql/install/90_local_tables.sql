
-- Logical replication leaves the configuration tables alone.

CREATE FUNCTION livemv.discard_replicated() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_discard_replicated';
COMMENT ON FUNCTION livemv.discard_replicated()
  IS 'internal: keeps a publisher''s configuration out of a subscriber''s';

CREATE TRIGGER discard_replicated BEFORE INSERT ON livemv.aggregate_declarations
  FOR EACH ROW EXECUTE FUNCTION livemv.discard_replicated();
ALTER TABLE livemv.aggregate_declarations
  REPLICA IDENTITY NOTHING, ENABLE REPLICA TRIGGER discard_replicated;

CREATE TRIGGER discard_replicated BEFORE INSERT ON livemv.withdrawn_views
  FOR EACH ROW EXECUTE FUNCTION livemv.discard_replicated();
ALTER TABLE livemv.withdrawn_views
  REPLICA IDENTITY NOTHING, ENABLE REPLICA TRIGGER discard_replicated;

CREATE TRIGGER discard_replicated BEFORE INSERT ON livemv.trusted_roles
  FOR EACH ROW EXECUTE FUNCTION livemv.discard_replicated();
ALTER TABLE livemv.trusted_roles
  REPLICA IDENTITY NOTHING, ENABLE REPLICA TRIGGER discard_replicated;

CREATE TRIGGER discard_replicated BEFORE INSERT ON livemv.tracked_sources
  FOR EACH ROW EXECUTE FUNCTION livemv.discard_replicated();
ALTER TABLE livemv.tracked_sources
  REPLICA IDENTITY NOTHING, ENABLE REPLICA TRIGGER discard_replicated;
