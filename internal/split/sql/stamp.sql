-- A value that changes with the tables' definitions. It takes no lock on them, and is quick enough to read in a pause.
WITH tables AS MATERIALIZED (
    SELECT oid FROM pg_class
    WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND relnamespace <> 'snowkey'::regnamespace
), versions (xmin) AS (
    SELECT a.xmin FROM pg_attribute a JOIN tables t ON t.oid = attrelid WHERE attnum > 0
    UNION ALL SELECT k.xmin FROM pg_constraint k JOIN tables t ON t.oid = conrelid
    UNION ALL SELECT g.xmin FROM pg_trigger g JOIN tables t ON t.oid = tgrelid
    UNION ALL SELECT p.xmin FROM pg_policy p JOIN tables t ON t.oid = polrelid
    UNION ALL SELECT i.xmin FROM pg_index i JOIN tables t ON t.oid = indrelid WHERE indisunique
    UNION ALL SELECT h.xmin FROM pg_inherits h JOIN tables t ON t.oid = inhrelid
    UNION ALL SELECT xmin FROM pg_publication_rel
    UNION ALL SELECT xmin FROM pg_enum
)
SELECT concat(count(*), ' ', sum(xmin::text::bigint)) FROM versions
