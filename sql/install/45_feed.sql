-- The change feed.

CREATE FUNCTION livemv.feed(view anyelement, after bigint DEFAULT NULL)
  RETURNS TABLE (seq bigint, weight bigint, data anyelement)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'livemv_feed';
COMMENT ON FUNCTION livemv.feed IS 'the changes to a live view''s stored rows after a position';

CREATE FUNCTION livemv.feed_position(view regclass) RETURNS bigint
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'livemv_feed_position';
COMMENT ON FUNCTION livemv.feed_position IS 'the position of a live view''s stored rows in this snapshot';
