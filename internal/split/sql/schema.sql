-- What an application can notice of a schema, as a name and a definition for each object. An object is optional if it
-- does no harm on a shard that alone has it.
WITH extension_objects AS MATERIALIZED (
    SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
), schemas AS (
    SELECT oid, nspname, nspacl, nspowner FROM pg_namespace
    WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'snowkey')
), relations AS MATERIALIZED (
    SELECT c.*, c.oid::regclass::text AS name FROM pg_class c JOIN schemas n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'S', 'f')
      AND (c.tableoid, c.oid) NOT IN (SELECT * FROM extension_objects)
      -- Of the tables, only those in $1 and their partitions.
      AND (c.relkind NOT IN ('r', 'p') OR coalesce(pg_partition_root(c.oid), c.oid) = ANY ($1::text[]::regclass[]))
), tables AS (
    SELECT * FROM relations WHERE relkind IN ('r', 'p')
), grants (object, acl, owner) AS (
    SELECT name, relacl, relowner FROM relations
    UNION ALL
    SELECT format('%s.%I', t.name, attname), attacl, relowner FROM tables t JOIN pg_attribute ON attrelid = t.oid
    WHERE attacl IS NOT NULL AND NOT attisdropped
    UNION ALL
    SELECT format('schema %I', nspname), nspacl, nspowner FROM schemas
)
SELECT 'the database' AS name, format('encoding %s, collation %s', pg_encoding_to_char(encoding), datcollate) AS definition,
       '' AS expression, false AS optional
FROM pg_database WHERE datname = current_database()
UNION ALL
SELECT 'the database''s setting of ' || split_part(setting, '=', 1), setting, '', false
FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase CROSS JOIN unnest(setconfig) AS setting
WHERE datname = current_database() AND setrole = 0 AND setting ~ '^(search_path|TimeZone)='
UNION ALL
SELECT 'extension ' || quote_ident(extname), '', '', true FROM pg_extension
UNION ALL
SELECT 'table ' || name,
       concat_ws(', ', 'owner ' || relowner::regrole, CASE WHEN relpersistence = 'u' THEN 'unlogged' END,
                 CASE WHEN relrowsecurity THEN 'row security' END, CASE WHEN relforcerowsecurity THEN 'forced' END),
       concat_ws(' ', pg_get_expr(relpartbound, oid), pg_get_partkeydef(oid)), false
FROM tables
UNION ALL
SELECT CASE relkind WHEN 'S' THEN 'sequence ' WHEN 'f' THEN 'foreign table ' ELSE 'view ' END || name, '', '', true
FROM relations WHERE relkind NOT IN ('r', 'p')
UNION ALL
SELECT 'a REFRESH of materialized view ' || name, '', '', true FROM relations WHERE relkind = 'm' AND relispopulated
UNION ALL
SELECT format('column %s.%I', t.name, attname),
       concat_ws(' ', format_type(atttypid, atttypmod), 'COLLATE ' || nullif(nullif(attcollation, 0), 100)::regcollation,
                 CASE WHEN attnotnull THEN 'NOT NULL' END,
                 CASE WHEN attidentity <> '' AND NOT t.relispartition THEN 'IDENTITY' END,
                 CASE WHEN attgenerated <> '' THEN 'GENERATED' WHEN atthasdef THEN 'DEFAULT' END),
       coalesce(pg_get_expr(adbin, adrelid), ''), false
FROM tables t JOIN pg_attribute ON attrelid = t.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attnum > 0 AND NOT attisdropped
UNION ALL
SELECT format('constraint %I of %s', conname, t.name), '', pg_get_constraintdef(k.oid), false
FROM tables t JOIN pg_constraint k ON conrelid = t.oid WHERE contype NOT IN ('n', 't') AND conparentid = 0
UNION ALL
SELECT 'index ' || indexrelid::regclass, '', pg_get_indexdef(indexrelid), NOT indisunique
FROM tables t JOIN pg_index ON indrelid = t.oid WHERE indisvalid
UNION ALL
SELECT format('trigger %I of %s', tgname, t.name), CASE WHEN tgenabled = 'D' THEN 'disabled' ELSE '' END,
       pg_get_triggerdef(g.oid), false
FROM tables t JOIN pg_trigger g ON tgrelid = t.oid
WHERE NOT tgisinternal AND tgfoid IS DISTINCT FROM to_regproc('snowkey.split_fence')
UNION ALL
SELECT format('rule %I of %s', rulename, t.name), '', '', false FROM tables t JOIN pg_rewrite ON ev_class = t.oid
UNION ALL
SELECT format('policy %I of %s', polname, t.name),
       format('command %s, permissive %s, roles %s', polcmd, polpermissive,
              ARRAY(SELECT role::regrole::text FROM unnest(polroles) AS role ORDER BY 1)),
       concat_ws(' WITH CHECK ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)), false
FROM tables t JOIN pg_policy ON polrelid = t.oid
UNION ALL
SELECT 'type ' || enumtypid::regtype, array_agg(enumlabel ORDER BY enumsortorder)::text, '', true FROM pg_enum GROUP BY enumtypid
UNION ALL
SELECT 'function ' || p.oid::regprocedure, 'a body with hash ' || to_hex(hashtext(prosrc)), '', true
FROM pg_proc p JOIN schemas n ON n.oid = pronamespace WHERE (p.tableoid, p.oid) NOT IN (SELECT * FROM extension_objects)
UNION ALL
SELECT 'function ' || oid::regprocedure, '', '', true FROM pg_proc
WHERE pronamespace = 'snowkey'::regnamespace AND proname IN ('next_id', 'next_id_in')
UNION ALL
SELECT format('the grant of %s on %s to %s', privilege_type, object,
              CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), '', '', true
FROM grants CROSS JOIN aclexplode(acl) WHERE grantee <> owner AND privilege_type <> 'MAINTAIN'
