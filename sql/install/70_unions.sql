
-- Unions: views whose members change under the views that read them.

CREATE FUNCTION livemv.create_union(
  name text, members regclass[] DEFAULT '{}', member_column text DEFAULT NULL,
  shape regclass DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_create_union';
COMMENT ON FUNCTION livemv.create_union IS 'creates a UNION ALL view whose members can change';

CREATE FUNCTION livemv.union_add("union" regclass, member regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_union_add';
COMMENT ON FUNCTION livemv.union_add IS 'adds a member to a union';

CREATE FUNCTION livemv.union_drop("union" regclass, member regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_union_drop';
COMMENT ON FUNCTION livemv.union_drop IS 'takes a member out of a union';

CREATE FUNCTION livemv.union_sync("union" regclass, pattern text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_union_sync';
COMMENT ON FUNCTION livemv.union_sync IS
  'makes a union''s members the relations whose names are LIKE a pattern';

CREATE FUNCTION livemv.drop_union("union" regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_drop_union';
COMMENT ON FUNCTION livemv.drop_union(regclass) IS 'drops a union, and leaves its members';

CREATE FUNCTION livemv.drop_union("union" text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'livemv_drop_union';
COMMENT ON FUNCTION livemv.drop_union(text) IS 'drops a union if it exists, and leaves its members';

CREATE FUNCTION livemv.members_of("union" regclass) RETURNS TABLE (member regclass, label text)
  LANGUAGE c STABLE STRICT ROWS 10 AS 'MODULE_PATHNAME', 'livemv_members_of';
COMMENT ON FUNCTION livemv.members_of IS 'one union''s rows of livemv.union_members';

CREATE VIEW livemv.union_members AS
  SELECT c.oid::regclass AS union_view, m.member, m.label
  FROM pg_catalog.pg_class c, livemv.members_of(c.oid) m
  WHERE c.relkind = 'v' AND c.oid >= 16384;
COMMENT ON VIEW livemv.union_members IS 'the members of each union';
GRANT SELECT ON livemv.union_members TO PUBLIC;
