-- Every table of the user's, as model.Schema. Partitions are folded into their partitioned tables.
WITH tables AS (
    SELECT c.oid, c.relispartition, jsonb_build_object('Schema', n.nspname, 'Table', c.relname) AS name,
           n.nspname, c.relname
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'snowkey')
), keys AS (
    SELECT k.oid, k.contype, k.conrelid, k.confrelid,
           ARRAY(SELECT attname FROM unnest(k.conkey) WITH ORDINALITY u (attnum, n)
                 JOIN pg_attribute a USING (attnum) WHERE attrelid = k.conrelid ORDER BY n) AS own,
           ARRAY(SELECT attname FROM unnest(k.confkey) WITH ORDINALITY u (attnum, n)
                 JOIN pg_attribute a USING (attnum) WHERE attrelid = k.confrelid ORDER BY n) AS referenced
    FROM pg_constraint k WHERE k.contype IN ('p', 'f') AND k.conparentid = 0
)
SELECT jsonb_build_object(
    'Tables', (
        SELECT jsonb_agg(jsonb_build_object(
            'Name', t.name,
            'Visible', t.oid = (SELECT v.oid FROM unnest(ARRAY(SELECT jsonb_array_elements_text($1::text::jsonb)))
                                WITH ORDINALITY p (nspname, n)
                                JOIN pg_namespace s ON s.nspname = p.nspname
                                JOIN pg_class v ON v.relnamespace = s.oid AND v.relname = t.relname
                                ORDER BY p.n LIMIT 1),
            'Managed', EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = t.oid
                               AND deptype = 'e')
                OR (SELECT count(*) = 3 FROM pg_attribute -- goose's version table, under any name
                    WHERE attrelid = t.oid AND attname IN ('version_id', 'is_applied', 'tstamp')),
            'PrimaryKey', p.own,
            'Columns', (
                SELECT jsonb_agg(jsonb_build_object(
                    'Name', a.attname,
                    'Type', format_type(a.atttypid, a.atttypmod),
                    'Integer', a.atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype),
                    'Narrow', ARRAY[y.oid, y.typbasetype, y.typelem] && ARRAY['int2'::regtype, 'int4'::regtype]::oid[],
                    'Source', CASE WHEN pg_get_expr(d.adbin, 0) = 'snowkey.next_id()' THEN 2
                                   WHEN a.attidentity <> '' OR pg_get_expr(d.adbin, 0) ~ '\mnextval\(' THEN 1
                                   ELSE 0 END
                ) ORDER BY a.attnum)
                FROM pg_attribute a JOIN pg_type y ON y.oid = a.atttypid
                LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum AND a.attgenerated = ''
                WHERE a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped)
        ) ORDER BY t.nspname, t.relname)
        FROM tables t LEFT JOIN keys p ON p.conrelid = t.oid AND p.contype = 'p' WHERE NOT t.relispartition),
    'Qualified', (SELECT jsonb_agg(jsonb_build_object('Name', name, 'SQL', oid::regclass::text))
                  FROM tables WHERE NOT relispartition),
    'ForeignKeys', (
        SELECT jsonb_agg(jsonb_build_object(
            'Child', child.name, 'Parent', parent.name, 'ChildColumns', k.own, 'ParentColumns', k.referenced
        ) ORDER BY k.oid)
        FROM keys k
        JOIN tables child ON child.oid = coalesce(pg_partition_root(k.conrelid), k.conrelid)
        JOIN tables parent ON parent.oid = coalesce(pg_partition_root(k.confrelid), k.confrelid))
)::text
