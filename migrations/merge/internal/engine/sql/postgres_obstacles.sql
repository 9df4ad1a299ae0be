-- What is set aside while the tables named by $1 are filled: kind, name, and the statements to suspend and restore.
WITH relations AS (
    SELECT name::regclass AS relation FROM unnest($1::text[]) AS name
    UNION
    SELECT relid FROM unnest($1::text[]) AS name, pg_partition_tree(name::regclass)
), constraints AS (
    -- Checked row by row, foreign keys would be slow, and could not be satisfied where they form a cycle. A check that
    -- is NOT VALID would turn away the old rows that it excuses on the sources.
    SELECT k.oid, k.contype, k.conname, k.conrelid::regclass AS relation
    FROM pg_constraint k
    WHERE k.contype = 'f' AND k.conparentid = 0
          AND (k.conrelid IN (TABLE relations) OR k.confrelid IN (TABLE relations))
       OR k.contype = 'c' AND NOT k.convalidated AND k.coninhcount = 0 AND k.conrelid IN (TABLE relations)
)
SELECT kind, name, suspend, restore FROM (
    SELECT 1, 'trigger', format('%I on %s', tgname, tgrelid::regclass),
           format('ALTER TABLE ONLY %s DISABLE TRIGGER %I', tgrelid::regclass, tgname),
           format('ALTER TABLE ONLY %s ENABLE %sTRIGGER %I', tgrelid::regclass,
                  CASE tgenabled WHEN 'A' THEN 'ALWAYS ' WHEN 'R' THEN 'REPLICA ' END, tgname)
    FROM pg_trigger
    WHERE tgrelid IN (TABLE relations) AND NOT tgisinternal AND tgenabled <> 'D'
    UNION ALL
    -- Building an index afterwards is faster than keeping it up. Only those are taken whose definition says it all.
    SELECT 2, 'index', x.oid::regclass::text, format('DROP INDEX IF EXISTS %s', x.oid::regclass),
           regexp_replace(pg_get_indexdef(x.oid), '^CREATE INDEX', 'CREATE INDEX IF NOT EXISTS')
    FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
    WHERE i.indrelid IN (TABLE relations) AND x.relkind = 'i' AND NOT x.relispartition AND i.indisvalid
      AND NOT (i.indisunique OR i.indisexclusion OR i.indisclustered)
      AND x.reltablespace = 0 AND current_setting('default_tablespace') = ''
      AND has_schema_privilege(x.relnamespace, 'CREATE') AND obj_description(x.oid, 'pg_class') IS NULL
      AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = x.oid AND attstattarget >= 0)
    UNION ALL
    SELECT 3, CASE contype WHEN 'f' THEN 'foreign key' ELSE 'check' END, format('%I on %s', conname, relation),
           format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I', relation, conname),
           format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I, ADD CONSTRAINT %2$I %s', relation, conname,
                  pg_get_constraintdef(oid))
    FROM constraints
    UNION ALL
    SELECT 4, 'comment', format('%I on %s', conname, relation), '',
           format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, relation, comment)
    FROM constraints, obj_description(oid, 'pg_constraint') AS comment
    WHERE comment IS NOT NULL
) AS obstacles (turn, kind, name, suspend, restore)
ORDER BY turn, name
