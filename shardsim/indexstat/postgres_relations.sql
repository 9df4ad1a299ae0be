-- Every table and valid index, and each partition of them, under the name of the whole. It locks none.
WITH heap AS (
    SELECT c.oid, c.relkind, c.reltuples, c.relpages, c.relname, c.relispartition, n.nspname,
           root_space.nspname AS root_schema, root.relname AS root_name
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_class root ON root.oid = CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid ELSE c.oid END
    JOIN pg_namespace root_space ON root_space.oid = root.relnamespace
    WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
), stats AS MATERIALIZED (
    SELECT DISTINCT ON (schemaname, tablename, attname) schemaname, tablename, attname, correlation, n_distinct
    FROM pg_stats WHERE schemaname !~ '^pg_' ORDER BY schemaname, tablename, attname, inherited
), entry AS (
    SELECT i.indexrelid,
           json_agg(json_build_object('name', a.attname, 'align', CASE
               WHEN a.attlen < 0 OR a.attalign = 'c' THEN 1 WHEN a.attalign = 's' THEN 2
               WHEN a.attalign = 'i' THEN 4 ELSE 8 END) ORDER BY k.position)::text AS columns,
           -- Equal keys share an entry, whose size no statistic predicts.
           bool_and(a.attnum IS NOT NULL)
               AND (bool_and(i.indisunique AND (a.attnotnull OR k.position > i.indnkeyatts))
                    OR bool_or(coalesce(s.n_distinct, 0) <= -0.95)) AS predictable,
           max(s.correlation) FILTER (WHERE k.position = 1) AS correlation
    FROM pg_index i
    JOIN heap ON heap.oid = i.indrelid
    CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY AS k (attnum, position)
    LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
    LEFT JOIN stats s ON s.schemaname = heap.nspname AND s.tablename = heap.relname AND s.attname = a.attname
    GROUP BY i.indexrelid
)
SELECT current_setting('block_size')::bigint, root_schema, root_name, oid::bigint AS oid, relkind = 'r' AS stored,
       reltuples::float8, relpages::bigint, ''::name AS index_name, false, false, 0::float8, '', 0::float8, 0,
       nspname, relispartition AS is_partition, pg_stat_get_dead_tuples(oid)
FROM heap
UNION ALL
SELECT current_setting('block_size')::bigint, heap.root_schema, heap.root_name, c.oid::bigint, c.relkind = 'i',
       0, 0, root.relname, i.indisprimary AND NOT heap.relispartition, am.amname = 'btree',
       coalesce((SELECT option_value::float8 FROM pg_options_to_table(c.reloptions)
                 WHERE option_name = 'fillfactor'), 90),
       CASE WHEN entry.predictable AND i.indpred IS NULL AND NOT heap.relispartition THEN entry.columns ELSE '' END,
       coalesce(entry.correlation, 0)::float8, (entry.correlation IS NOT NULL)::int, heap.nspname,
       c.relispartition, 0
FROM heap
JOIN pg_index i ON i.indrelid = heap.oid AND i.indisvalid
JOIN entry ON entry.indexrelid = i.indexrelid
JOIN pg_class c ON c.oid = i.indexrelid
JOIN pg_am am ON am.oid = c.relam
JOIN pg_class root ON root.oid = CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid ELSE c.oid END
ORDER BY index_name, is_partition, oid
