
CREATE FUNCTION livemv.refresh(
    view regclass,
    INOUT method text DEFAULT 'auto',
    OUT inserted bigint,
    OUT deleted bigint,
    OUT workers integer)
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'livemv_refresh';

COMMENT ON FUNCTION livemv.refresh(regclass, text) IS 'brings a materialized view up to date';
