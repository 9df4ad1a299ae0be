-- The tables that hold the rows of the tables named in $1: each one itself, or its leaf partitions. $2 has the bucket
-- column of each, and $3 is the split's publication. The keys of the JSON are the fields of type table.
WITH published AS MATERIALIZED (
    SELECT pubname, format('%I.%I', schemaname, tablename)::regclass AS relid FROM pg_publication_tables
)
SELECT json_build_object(
    'Schema', n.nspname,
    'Table', c.relname,
    'By', root.bucket_column,
    'ByIsDomain', EXISTS (SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
                          WHERE a.attrelid = c.oid AND a.attname = root.bucket_column AND t.typtype = 'd'),
    'Columns', ARRAY(SELECT attname FROM pg_attribute
                     WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attname),
    'Generated', ARRAY(SELECT attname FROM pg_attribute
                       WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped),
    'Unlogged', c.relpersistence <> 'p',
    'Owned', pg_has_role(c.relowner, 'USAGE'),
    'ForcesRowSecurity', c.relrowsecurity AND c.relforcerowsecurity,
    'IdentityKind', c.relreplident,
    'Keys', ARRAY(
        SELECT json_build_object('Name', x.relname, 'Primary', i.indisprimary, 'Identity', i.indisreplident,
                                 'Columns', array_agg(a.attname))
        FROM pg_index i
        JOIN pg_class x ON x.oid = i.indexrelid
        CROSS JOIN unnest(i.indkey) WITH ORDINALITY AS term (attnum, n)
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = term.attnum
        WHERE i.indrelid = c.oid AND i.indisunique AND i.indimmediate AND i.indisvalid
          AND i.indpred IS NULL AND i.indexprs IS NULL AND term.n <= i.indnkeyatts
        GROUP BY x.relname, i.indisprimary, i.indisreplident
        HAVING bool_and(a.attnotnull)
        ORDER BY count(*), x.relname),
    'AlwaysFiring', ARRAY(
        SELECT format('TRIGGER %I', tgname) FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled IN ('A', 'R')
        UNION ALL
        SELECT format('RULE %I', rulename) FROM pg_rewrite WHERE ev_class = c.oid AND ev_enabled IN ('A', 'R')),
    'Published', EXISTS (SELECT FROM published WHERE pubname = $3 AND relid = c.oid),
    'OtherPublications', ARRAY(
        SELECT DISTINCT quote_ident(pubname) FROM published
        WHERE pubname <> $3 AND (relid = c.oid OR relid IN (SELECT pg_partition_ancestors(c.oid))))
)
FROM unnest($1::text[], $2::text[]) AS root (name, bucket_column)
CROSS JOIN LATERAL (SELECT root.name::regclass UNION SELECT relid FROM pg_partition_tree(root.name::regclass)) AS part (relid)
JOIN pg_class c ON c.oid = part.relid AND c.relkind = 'r'
JOIN pg_namespace n ON n.oid = c.relnamespace
ORDER BY n.nspname, c.relname
