
-- The calls that a Citus coordinator makes on its nodes.

CREATE FUNCTION livemv.keep_on_node(
  enrollment text, owner text, schema text, name text, definition text, readers text[], fragments text[])
  RETURNS oid[] LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_keep_on_node';
COMMENT ON FUNCTION livemv.keep_on_node IS 'internal: keeps a sharded view on this Citus node';

CREATE FUNCTION livemv.share_on_node(id bigint, readers text[], grants boolean) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_share_on_node';
COMMENT ON FUNCTION livemv.share_on_node IS 'internal: sets who may read this Citus node''s copy of a sharded view';

CREATE FUNCTION livemv.drop_on_node(ids bigint[], others boolean) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'livemv_drop_on_node';
COMMENT ON FUNCTION livemv.drop_on_node IS 'internal: drops what this Citus node keeps for sharded views';
