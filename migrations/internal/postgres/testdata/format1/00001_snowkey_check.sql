-- snowkey format 1 engine postgres migration 8697ba36 step 1 of 8 check
--
-- Check that the schema is the one that was planned, that privileges suffice and that snowkey init has run.
-- Install the migration's control tables and routines in schema snowkey.
-- Locks: none.

-- +goose Up
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

SET LOCAL statement_timeout = 0;

SET LOCAL standard_conforming_strings = on;

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT pg_try_advisory_xact_lock(1936617335, 16) THEN
        RAISE SQLSTATE 'SK002' USING MESSAGE = 'another migration is running in this database';
    END IF;
END
$step$;
-- +goose StatementEnd

-- The migration's record of itself, in one row. `step` is the number of finished steps. The intervals may be
-- changed at any time, and take effect at the next batch or lock.
-- +goose StatementBegin
CREATE TABLE IF NOT EXISTS snowkey.migration_8697ba36 (
    one          boolean  PRIMARY KEY DEFAULT true CHECK (one),
    format       smallint NOT NULL DEFAULT 1,
    step         smallint NOT NULL DEFAULT 0,
    batch_time   interval NOT NULL DEFAULT '100 ms',
    pause        interval NOT NULL DEFAULT '0',
    max_lag      interval NOT NULL DEFAULT '10 s', -- 0 ignores replicas
    -- Giving up before the deadlock detector wakes means that the application is never its victim.
    lock_timeout interval NOT NULL DEFAULT least('500 ms', current_setting('deadlock_timeout')::interval / 2),
    lock_wait    interval NOT NULL DEFAULT '5 min',
    relations    jsonb    NOT NULL,
    planned      jsonb    NOT NULL, -- the digests of the schema that was planned
    digests      jsonb    NOT NULL  -- and of the one that is expected now
);
-- +goose StatementEnd

-- The copy's checkpoints. They hold only for one file: VACUUM FULL and CLUSTER move rows.
-- +goose StatementBegin
CREATE TABLE IF NOT EXISTS snowkey.migration_8697ba36_copy (
    relation  text   PRIMARY KEY,
    filenode  oid    NOT NULL,
    pages     bigint NOT NULL,
    next_page bigint NOT NULL DEFAULT 0
);
-- +goose StatementEnd

-- Takes the runner's lock, and lifts the session's time limits. Each later file begins with it.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_connect() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config(name, value, false)
    FROM (VALUES 
        ('statement_timeout', '0'),
        ('lock_timeout', '0'),
        ('transaction_timeout', '0'),
        ('default_tablespace', ''),
        ('default_transaction_isolation', 'read committed'),
        ('standard_conforming_strings', 'on')) wanted (name, value) WHERE current_setting(name, true) IS NOT NULL;
    BEGIN
        -- A statement would otherwise outlive a runner that was killed. Windows has no such check.
        SET client_connection_check_interval = '200ms';
    EXCEPTION WHEN invalid_parameter_value THEN
    END;
    FOR attempt IN 1..50 LOOP
        IF pg_try_advisory_lock(1936617335, 16) THEN
            PERFORM pg_advisory_lock(1936617336, 1129045275);
            RETURN;
        END IF;
        PERFORM pg_sleep(0.1);
    END LOOP;
    RAISE SQLSTATE 'SK002' USING MESSAGE = 'another migration is running in this database';
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_disconnect() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_unlock(1936617336, 1129045275), pg_advisory_unlock(1936617335, 16);
    PERFORM set_config(name, NULL, false)
    FROM (VALUES 
        ('statement_timeout', '0'),
        ('lock_timeout', '0'),
        ('transaction_timeout', '0'),
        ('default_tablespace', ''),
        ('default_transaction_isolation', 'read committed'),
        ('standard_conforming_strings', 'on'), ('client_connection_check_interval', '')) changed (name, value)
    WHERE current_setting(name, true) IS NOT NULL;
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_refuse(reason text) RETURNS void LANGUAGE plpgsql STRICT AS $$
BEGIN
    RAISE SQLSTATE 'SK001' USING MESSAGE = reason;
END
$$;
-- +goose StatementEnd

-- The number of finished steps. goose replaces a lost connection without a word, so every statement that
-- matters comes through here, and stops unless its session has the runner's lock.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_finished() RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory' AND granted
                   AND (classid, objid, objsubid) = (1936617335, 16, 2)) THEN
        RAISE connection_does_not_exist USING MESSAGE =
            'the connection was replaced; run the command again, and not through a pooler in transaction mode';
    END IF;
    RETURN (SELECT step FROM snowkey.migration_8697ba36);
END
$$;
-- +goose StatementEnd

-- Whether a step is still to do. It may be done though goose has no record of it.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_pending(step integer) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    finished integer := snowkey.migration_8697ba36_finished();
BEGIN
    IF finished < step - 1 THEN
        PERFORM snowkey.migration_8697ba36_refuse(format(
            'step %s is not done, though goose has it recorded; drop table snowkey.migration_8697ba36_version, and run the command again',
            finished + 1));
    END IF;
    RETURN finished < step;
END
$$;
-- +goose StatementEnd

-- Marks a step and those after it as not done, and says whether it was done.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_undo(undone integer) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF snowkey.migration_8697ba36_finished() >= 6 AND undone <= 6 THEN
        PERFORM snowkey.migration_8697ba36_refuse('the swap has been made, and is one way; the columns stay bigint');
    END IF;
    UPDATE snowkey.migration_8697ba36 SET step = undone - 1 WHERE step >= undone;
    RETURN FOUND;
END
$$;
-- +goose StatementEnd

-- A digest of each object that the plan relied on, apart from the migration's own.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_digests(jsonb) RETURNS jsonb LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
SET DateStyle = 'ISO, YMD'
SET IntervalStyle = postgres
SET TimeZone = 'UTC'
SET extra_float_digits = 3
SET bytea_output = hex
SET quote_all_identifiers = off
SET standard_conforming_strings = on
SET jit = off AS $$
SELECT coalesce(jsonb_object_agg(kind || ' ' || name || CASE kind WHEN 'relation' THEN '' ELSE ' of ' || relation END,
    left(encode(sha256(convert_to(detail::text, 'UTF8')), 'hex'), 12)), '{}')
FROM (
-- A row for each relation named in the JSON array $1, and for each thing on it. The planner reads these same
-- rows, so whatever it relied on is checked. Nothing in a detail differs between shards: no OID, size or counter.
WITH rels AS (
    SELECT c.*, c.oid::regclass::text AS name, c.relkind IN ('v', 'm') AS is_view,
           c.relkind IN ('v', 'm', 'S') AS is_remade
    FROM jsonb_array_elements_text($1) given JOIN pg_class c ON c.oid = to_regclass(given)
), columns AS (
    SELECT a.*, quote_ident(a.attname) AS name
    FROM rels r JOIN pg_attribute a ON a.attrelid = r.oid WHERE a.attnum > 0 AND NOT a.attisdropped
), depends AS (
    SELECT d.classid, d.objid, d.objsubid, d.deptype, r.oid AS rel, r.is_remade, c.name AS col,
           d.refclassid = 'pg_type'::regclass AS on_row_type
    FROM rels r
    CROSS JOIN LATERAL (
        SELECT * FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = r.oid
        UNION ALL
        SELECT d.* FROM pg_type t JOIN pg_depend d ON d.refobjid IN (t.oid, t.typarray)
        WHERE t.oid = r.reltype AND d.refclassid = 'pg_type'::regclass) d
    LEFT JOIN columns c ON c.attrelid = r.oid AND c.attnum = d.refobjsubid
), uses AS (
    SELECT classid, objid, rel, array_agg(DISTINCT col) FILTER (WHERE col IS NOT NULL) AS cols
    FROM depends GROUP BY 1, 2, 3
), published AS (
    SELECT r.oid AS rel, p.pubupdate
    FROM pg_publication_tables t JOIN pg_publication p USING (pubname)
    JOIN rels r ON r.name = format('%I.%I', t.schemaname, t.tablename) COLLATE "C"
)
SELECT 'relation' AS kind, r.name AS relation, r.name, r.oid::bigint AS position, jsonb_build_object(
    'kind', r.relkind, 'schema', r.relnamespace::regnamespace::text, 'owner', r.relowner::regrole::text,
    'parent', (SELECT min(inhparent::regclass::text) FROM pg_inherits WHERE inhrelid = r.oid),
    'children', ARRAY(SELECT inhrelid::regclass::text COLLATE "C" FROM pg_inherits WHERE inhparent = r.oid ORDER BY 1),
    'partition', r.relispartition,
    'partitionColumns', ARRAY(
        SELECT c.name FROM pg_depend d JOIN columns c ON c.attrelid = d.objid AND c.attnum = d.objsubid
        WHERE d.classid = 'pg_class'::regclass AND d.objid = r.oid AND d.refobjid = r.oid AND d.deptype = 'i'
        ORDER BY c.attname),
    'typed', r.reloftype <> 0, 'temporary', r.relpersistence = 't',
    'extension', EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = r.oid AND deptype = 'e'),
    'labelled', EXISTS (SELECT FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = r.oid),
    'published', p.any, 'publishesUpdates', p.updates,
    'replicaIdentity', r.relreplident = 'f' OR EXISTS (
        SELECT FROM pg_index WHERE indrelid = r.oid AND (indisreplident OR indisprimary AND r.relreplident = 'd'))
) || CASE WHEN NOT r.is_remade THEN '{}' ELSE jsonb_build_object(
    'acl', r.relacl::text, 'comment', obj_description(r.oid, 'pg_class'),
    'regranted', EXISTS (SELECT FROM aclexplode(r.relacl) WHERE grantor <> r.relowner)
) END || CASE WHEN NOT r.is_view THEN '{}' ELSE jsonb_build_object(
    'definition', pg_get_viewdef(r.oid), 'populated', r.relispopulated,
    'options', ARRAY(SELECT format('%s=%L', option_name, option_value) FROM pg_options_to_table(r.reloptions)
                     UNION ALL SELECT format('toast.%s=%L', option_name, option_value)
                     FROM pg_class t, pg_options_to_table(t.reloptions) WHERE t.oid = r.reltoastrelid),
    'tablespace', (SELECT quote_ident(spcname) FROM pg_tablespace WHERE oid = r.reltablespace),
    'method', (SELECT quote_ident(amname) FROM pg_am WHERE oid = r.relam),
    'aliasesJoin', EXISTS (SELECT FROM pg_rewrite WHERE ev_class = r.oid
                           AND ev_action::text ~ ':colnames [(][^}]*[}] :eref [{][^}]*[}] :rtekind 2 '),
    'rowTypes', ARRAY(
        SELECT DISTINCT t.typrelid::regclass::text COLLATE "C" FROM pg_rewrite w
        JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
        LEFT JOIN pg_proc f ON d.refclassid = 'pg_proc'::regclass AND f.oid = d.refobjid
        JOIN pg_type e ON e.oid = CASE d.refclassid WHEN 'pg_type'::regclass THEN d.refobjid ELSE f.prorettype END
        JOIN pg_type t ON t.oid IN (e.oid, e.typelem)
        WHERE w.ev_class = r.oid AND t.typrelid <> 0 ORDER BY 1)
) END AS detail
FROM rels r CROSS JOIN LATERAL (
    SELECT count(*) > 0 AS any, coalesce(bool_or(pubupdate), false) AS updates FROM published
    WHERE rel = r.oid OR rel IN (SELECT relid FROM pg_partition_ancestors(r.oid))) p

UNION ALL
SELECT 'column', r.name, c.name, c.attnum, jsonb_build_object(
    'type', format_type(c.atttypid, c.atttypmod), 'notNull', c.attnotnull, 'generated', c.attgenerated <> '',
    'identity', CASE c.attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END,
    'default', pg_get_expr(d.adbin, d.adrelid), 'acl', c.attacl::text, 'comment', col_description(r.oid, c.attnum),
    'regranted', EXISTS (SELECT FROM aclexplode(c.attacl) WHERE grantor <> r.relowner),
    'settings', array_remove(ARRAY[
        CASE WHEN c.attstattarget >= 0 THEN 'SET STATISTICS ' || c.attstattarget END,
        'SET (' || array_to_string(c.attoptions, ', ') || ')',
        CASE WHEN c.attstorage <> t.typstorage THEN 'SET STORAGE ' || CASE c.attstorage
            WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END END,
        CASE c.attcompression WHEN 'p' THEN 'SET COMPRESSION pglz' WHEN 'l' THEN 'SET COMPRESSION lz4' END], NULL),
    'ownedSequences', ARRAY(
        SELECT s.oid::regclass::text COLLATE "C" FROM depends o JOIN pg_class s ON s.oid = o.objid AND s.relkind = 'S'
        WHERE o.classid = 'pg_class'::regclass AND o.rel = r.oid AND o.col = c.name ORDER BY 1),
    'defaultSequences', ARRAY(
        SELECT s.oid::regclass::text COLLATE "C" FROM pg_depend o JOIN pg_class s ON s.oid = o.refobjid
        WHERE o.classid = 'pg_attrdef'::regclass AND o.objid = d.oid AND o.refclassid = 'pg_class'::regclass
          AND s.relkind = 'S' ORDER BY 1))
FROM rels r JOIN columns c ON c.attrelid = r.oid JOIN pg_type t ON t.oid = c.atttypid
LEFT JOIN pg_attrdef d ON d.adrelid = r.oid AND d.adnum = c.attnum
WHERE r.relkind <> 'S'

UNION ALL
SELECT 'index', r.name, quote_ident(x.relname), x.oid::bigint, jsonb_build_object(
    'definition', pg_get_indexdef(x.oid), 'unique', i.indisunique, 'valid', i.indisvalid,
    'exclusion', i.indisexclusion, 'deferrable', NOT i.indimmediate, 'clustered', i.indisclustered,
    'replicaIdentity', i.indisreplident, 'comment', obj_description(x.oid, 'pg_class'),
    'options', ARRAY(SELECT format('%s=%L', option_name, option_value) FROM pg_options_to_table(x.reloptions)),
    'tablespace', (SELECT quote_ident(spcname) FROM pg_tablespace WHERE oid = x.reltablespace),
    'parent', (SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = x.oid),
    'expressions', pg_get_expr(i.indexprs, r.oid), 'predicate', pg_get_expr(i.indpred, r.oid),
    'wholeRow', concat(i.indexprs, i.indpred) ~ ':varattno 0 ',
    'columns', ARRAY(SELECT name FROM columns c WHERE attrelid = r.oid AND (attnum = ANY (i.indkey) OR name = ANY (u.cols))
                     ORDER BY attname),
    'opclassColumns', ARRAY(
        SELECT c.name FROM unnest(i.indkey::int2[], i.indclass::oid[]) k (attnum, opclass)
        JOIN pg_opclass o ON o.oid = k.opclass JOIN columns c ON c.attrelid = r.oid AND c.attnum = k.attnum
        WHERE NOT o.opcdefault ORDER BY c.attname),
    'settings', ARRAY(SELECT format('ALTER COLUMN %s SET STATISTICS %s', attnum, attstattarget) FROM pg_attribute
                      WHERE attrelid = x.oid AND attstattarget >= 0 ORDER BY attnum),
    'referrers', ARRAY(SELECT DISTINCT conrelid::regclass::text COLLATE "C" FROM pg_constraint
                       WHERE contype = 'f' AND conindid = x.oid ORDER BY 1))
FROM rels r JOIN pg_index i ON i.indrelid = r.oid JOIN pg_class x ON x.oid = i.indexrelid
LEFT JOIN uses u ON u.classid = 'pg_class'::regclass AND u.objid = x.oid AND u.rel = r.oid

UNION ALL
SELECT 'constraint', r.name, quote_ident(k.conname), k.oid::bigint, jsonb_build_object(
    'type', k.contype, 'definition', pg_get_constraintdef(k.oid), 'validated', k.convalidated,
    'inherited', k.coninhcount > 0, 'local', k.conislocal, 'comment', obj_description(k.oid, 'pg_constraint'),
    'expression', pg_get_expr(k.conbin, r.oid), 'wholeRow', 0 = ANY (k.conkey) AND k.contype = 'c',
    'columns', ARRAY(SELECT name FROM columns WHERE attrelid = r.oid AND attnum = ANY (k.conkey) ORDER BY attname),
    'references', nullif(k.confrelid, 0)::regclass::text, 'index', nullif(k.conindid, 0)::regclass::text,
    'disabled', k.contype = 'f' AND EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = k.oid AND tgenabled <> 'O'))
FROM rels r JOIN pg_constraint k ON k.conrelid = r.oid
-- The server keeps a part of a foreign key for each partition that it refers to.
WHERE NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid)

UNION ALL
SELECT 'trigger', r.name, quote_ident(t.tgname), t.oid::bigint, jsonb_build_object(
    'definition', pg_get_triggerdef(t.oid), 'mode', t.tgenabled, 'inherited', t.tgparentid <> 0,
    'onUpdate', t.tgtype & 16 <> 0, 'function', t.tgfoid::regprocedure::text,
    'comment', obj_description(t.oid, 'pg_trigger'))
FROM rels r JOIN pg_trigger t ON t.tgrelid = r.oid WHERE NOT t.tgisinternal

UNION ALL
SELECT 'policy', r.name, quote_ident(p.polname), p.oid::bigint, jsonb_build_object(
    'permissive', p.polpermissive, 'comment', obj_description(p.oid, 'pg_policy'),
    'command', CASE p.polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                             WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
    'roles', ARRAY(SELECT coalesce(nullif(role, 0)::regrole::text, 'PUBLIC') FROM unnest(p.polroles) role),
    'using', pg_get_expr(p.polqual, r.oid), 'check', pg_get_expr(p.polwithcheck, r.oid))
FROM rels r JOIN pg_policy p ON p.polrelid = r.oid

UNION ALL
SELECT 'statistics', r.name, format('%s.%I', s.stxnamespace::regnamespace, s.stxname), s.oid::bigint, jsonb_build_object(
    'definition', pg_get_statisticsobjdef(s.oid), 'owner', s.stxowner::regrole::text,
    'schema', s.stxnamespace::regnamespace::text, 'target', nullif(s.stxstattarget, -1), 'columns', u.cols,
    'comment', obj_description(s.oid, 'pg_statistic_ext'))
FROM rels r JOIN pg_statistic_ext s ON s.stxrelid = r.oid
LEFT JOIN uses u ON u.classid = 'pg_statistic_ext'::regclass AND u.objid = s.oid AND u.rel = r.oid

UNION ALL
SELECT 'rule', r.name, quote_ident(w.rulename), w.oid::bigint, jsonb_build_object('onUpdate', w.ev_type = '2')
FROM rels r JOIN pg_rewrite w ON w.ev_class = r.oid WHERE w.rulename <> '_RETURN'

-- Whatever else depends on a column, on the row type, or on a relation that may be made again.
UNION ALL
SELECT 'dependent', r.name, o.type || ' ' || o.identity, d.objid::bigint, jsonb_build_object(
    'catalog', d.classid::regclass::text, 'type', o.type, 'columns', d.cols, 'onRowType', d.on_row_type,
    'relation', coalesce(w.ev_class, p.polrelid, t.tgrelid, nullif(k.conrelid, 0), a.adrelid, s.stxrelid)::regclass::text,
    'part', quote_ident(coalesce(w.rulename, p.polname, t.tgname,
                                 (SELECT attname FROM pg_attribute WHERE attrelid = a.adrelid AND attnum = a.adnum))))
FROM (SELECT rel, classid, objid, objsubid, bool_or(on_row_type) AS on_row_type,
             array_agg(DISTINCT col) FILTER (WHERE col IS NOT NULL) AS cols
      FROM depends WHERE col IS NOT NULL OR (on_row_type OR is_remade) AND deptype <> 'i' GROUP BY 1, 2, 3, 4) d
JOIN rels r ON r.oid = d.rel
CROSS JOIN LATERAL pg_identify_object(d.classid, d.objid, d.objsubid) o
LEFT JOIN pg_rewrite w ON d.classid = 'pg_rewrite'::regclass AND w.oid = d.objid
LEFT JOIN pg_policy p ON d.classid = 'pg_policy'::regclass AND p.oid = d.objid
LEFT JOIN pg_trigger t ON d.classid = 'pg_trigger'::regclass AND t.oid = d.objid
LEFT JOIN pg_constraint k ON d.classid = 'pg_constraint'::regclass AND k.oid = d.objid
LEFT JOIN pg_attrdef a ON d.classid = 'pg_attrdef'::regclass AND a.oid = d.objid
LEFT JOIN pg_statistic_ext s ON d.classid = 'pg_statistic_ext'::regclass AND s.oid = d.objid
WHERE o.type NOT IN ('index', 'sequence') AND w.ev_class IS DISTINCT FROM r.oid AND coalesce(k.conparentid, 0) = 0
) facts
WHERE strpos(name, 'snowkey_8697ba36') = 0
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_assert_unchanged() RETURNS void LANGUAGE sql AS $$
SELECT snowkey.migration_8697ba36_refuse('the schema has changed since the plan: ' || string_agg(change, '; ')
    || '. Undo the change; or run down, and plan again')
FROM (SELECT key || CASE WHEN planned.value IS NULL THEN ' is new' WHEN found.value IS NULL THEN ' is gone'
                         ELSE ' differs' END AS change
      FROM jsonb_each((SELECT digests FROM snowkey.migration_8697ba36)) planned
      FULL JOIN jsonb_each(snowkey.migration_8697ba36_digests((SELECT relations FROM snowkey.migration_8697ba36))) found USING (key)
      WHERE planned.value IS DISTINCT FROM found.value ORDER BY key LIKE 'dependent %', key LIMIT 10) changes
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_assert_privileges(jsonb) RETURNS void LANGUAGE sql AS $$
SELECT snowkey.migration_8697ba36_refuse(string_agg(object || ' ' || cause || '; ' || remedy, chr(10))) FROM (
-- What the current role lacks, of the needs in the JSON object $1.
WITH me AS (SELECT quote_ident(current_user) AS role),
needs AS (SELECT key AS need, item FROM jsonb_each($1), jsonb_array_elements_text(value) item)
SELECT 'role ' || role AS object, lack.cause, lack.remedy
FROM me, needs, LATERAL (
    SELECT format('does not own %s', item), format('run as its owner, or GRANT %s TO %s', relowner::regrole, role)
    FROM pg_class WHERE oid = CASE need WHEN 'own' THEN to_regclass(item) END AND NOT pg_has_role(relowner, 'USAGE')
    UNION ALL
    SELECT format('cannot give objects to %s', item), format('GRANT %s TO %s', item, role)
    WHERE CASE need WHEN 'become' THEN NOT pg_has_role(to_regrole(item), 'USAGE') END
    UNION ALL
    SELECT format('lacks CREATE on schema %s', item), format('GRANT USAGE, CREATE ON SCHEMA %s TO %s', item, role)
    WHERE CASE need WHEN 'createIn' THEN NOT has_schema_privilege(to_regnamespace(item), 'CREATE') END
    UNION ALL
    SELECT format('lacks CREATE on tablespace %s', item), format('GRANT CREATE ON TABLESPACE %s TO %s', item, role)
    FROM pg_tablespace WHERE need = 'store' AND quote_ident(spcname) = item AND NOT has_tablespace_privilege(oid, 'CREATE')
    UNION ALL
    SELECT format('lacks EXECUTE on %s', item), format('GRANT EXECUTE ON FUNCTION %s TO %s', item, role)
    WHERE CASE need WHEN 'execute' THEN NOT has_function_privilege(to_regprocedure(item), 'EXECUTE') END
    UNION ALL
    SELECT format('lacks %s on %s', privilege, item), format('GRANT %s ON %s TO %s', privilege, item, role)
    FROM pg_class, unnest(ARRAY['SELECT', 'UPDATE', 'REFERENCES', 'TRIGGER']) privilege
    WHERE oid = CASE need WHEN 'write' THEN to_regclass(item) END
      AND pg_has_role(relowner, 'USAGE') AND NOT has_table_privilege(oid, privilege)
    UNION ALL
    SELECT format('cannot see every row of %s, which forces row security', item),
           format('ALTER ROLE %s BYPASSRLS, or ALTER TABLE %s NO FORCE ROW LEVEL SECURITY, for the duration', role, item)
    FROM pg_class WHERE oid = CASE need WHEN 'seeAll' THEN to_regclass(item) END
      AND pg_has_role(relowner, 'USAGE') AND row_security_active(oid)
) lack (cause, remedy)
) lacks
$$;
-- +goose StatementEnd

-- Takes every lock or none. The application queues behind an attempt for at most lock_timeout in all.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_lock(relations regclass[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    pace     snowkey.migration_8697ba36 := (SELECT c FROM snowkey.migration_8697ba36 c);
    deadline timestamptz := clock_timestamp() + pace.lock_wait;
    attempt  integer := 0;
    began    timestamptz;
    allowed  interval;
    wanted   regclass;
    holders  text[];
    pids     text;
BEGIN
    LOOP
        attempt := attempt + 1;
        began := NULL;
        BEGIN
            -- Autovacuum yields only to a lock that has waited for deadlock_timeout. This one stops no query.
            PERFORM set_config('lock_timeout', (setting::bigint + 1000)::text, true)
            FROM pg_settings WHERE name = 'deadlock_timeout';
            FOR wanted IN SELECT oid FROM pg_class WHERE oid = ANY (relations) AND relkind IN ('r', 'p') LOOP
                EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', wanted);
            END LOOP;

            began := clock_timestamp();
            FOREACH wanted IN ARRAY relations LOOP
                allowed := pace.lock_timeout - (clock_timestamp() - began);
                -- After the first lock, a holder may be waiting for us. Most attempts do not stay to find out.
                IF wanted <> relations[1] AND attempt % 4 <> 0 THEN
                    allowed := least(allowed, pace.lock_timeout / 10);
                END IF;
                PERFORM set_config('lock_timeout', greatest(1, extract(epoch FROM allowed) * 1000)::bigint::text, true);
                -- LOCK refuses sequences and materialized views, and spreads from a view to all that it reads.
                -- Giving one to its present owner takes the same lock, and changes nothing.
                EXECUTE (SELECT CASE WHEN relkind IN ('r', 'p') THEN format('LOCK TABLE ONLY %s', wanted)
                                     ELSE format('ALTER TABLE %s OWNER TO %s', wanted, relowner::regrole) END
                         FROM pg_class WHERE oid = wanted);
            END LOOP;
            PERFORM set_config('lock_timeout', greatest(1, extract(epoch FROM pace.lock_timeout) * 200)::bigint::text, true);
            PERFORM set_config('application_name', 'snowkey', true);
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            relations := wanted || array_remove(relations, wanted);
        END;

        SELECT array_agg(virtualtransaction), string_agg(DISTINCT coalesce(pid::text, 'a prepared transaction'), ', ')
        INTO holders, pids
        FROM pg_locks WHERE relation = wanted AND granted AND pid IS DISTINCT FROM pg_backend_pid()
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND (began IS NOT NULL OR mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'));
        PERFORM set_config('application_name', 'snowkey waits for a lock held by pid ' || coalesce(pids, '?'), true);
        -- Let the application catch up, and do not stop it again for a transaction that is still there.
        PERFORM pg_sleep_for((clock_timestamp() - began) * (1 + 2 * random()));
        WHILE clock_timestamp() < deadline AND EXISTS (
            SELECT FROM pg_locks WHERE relation = wanted AND virtualtransaction = ANY (holders)
        ) LOOP
            PERFORM pg_sleep(0.1);
        END LOOP;
        IF clock_timestamp() >= deadline THEN
            RAISE SQLSTATE 'SK003' USING MESSAGE = format(
                'gave up waiting for a lock on %s after %s, last held by pid %s; the step has changed nothing. '
                'End that transaction, or raise --lock-wait, and run the command again', wanted, pace.lock_wait, pids);
        END IF;
    END LOOP;
END
$$;
-- +goose StatementEnd

-- DROP COLUMN takes indexes, constraints and statistics with it unasked. This makes it ask.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_drop_column(target regclass, column_name name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM snowkey.migration_8697ba36_refuse(format('%s.%I is still used by %s; remove that, and run the command again',
                                   target, column_name, string_agg(DISTINCT o.type || ' ' || o.identity, ', ')))
    FROM pg_attribute a
    JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = a.attrelid AND d.refobjsubid = a.attnum
    CROSS JOIN pg_identify_object(d.classid, d.objid, d.objsubid) o
    WHERE a.attrelid IN (SELECT target UNION SELECT relid FROM pg_partition_tree(target)) AND a.attname = column_name
      AND strpos(o.identity, 'snowkey_8697ba36') = 0
      AND NOT (d.classid = 'pg_attrdef'::regclass AND d.deptype = 'a')
      AND NOT EXISTS (SELECT FROM pg_constraint k
                      WHERE d.classid = 'pg_constraint'::regclass AND k.oid = d.objid AND k.contype = 'n')
    HAVING count(*) > 0;
    EXECUTE format('ALTER TABLE %s DROP COLUMN %I', target, column_name);
END
$$;
-- +goose StatementEnd

-- Gives a new relation, or one of its columns, exactly these grants, whatever default privileges gave it.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_grant(target regclass, column_name name, acl aclitem[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    command text;
    present pg_class := (SELECT c FROM pg_class c WHERE oid = target);
    initial aclitem[] := acldefault(CASE present.relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", present.relowner);
BEGIN
    IF acl IS NULL AND present.relacl IS NULL THEN
        RETURN;
    END IF;
    FOR command IN
        SELECT format('REVOKE ALL ON %s FROM %s', target, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM aclexplode(coalesce(present.relacl, initial)) WHERE column_name IS NULL GROUP BY grantee
    LOOP
        EXECUTE command;
    END LOOP;
    FOR command IN
        SELECT concat_ws(' ', 'GRANT', privilege_type, '(' || quote_ident(column_name) || ')', 'ON', target, 'TO',
                         coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
                         CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
        FROM aclexplode(coalesce(acl, initial))
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
-- +goose StatementEnd

-- Turns an identity's sequence into a plain one that the column owns, or, given ALWAYS or BY DEFAULT, back.
-- Its settings and position are read here, since they differ between shards.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_remake_sequence(sequence text, target regclass, column_name name, generated text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was     record;
    counter record;
BEGIN
    SELECT c.relowner::regrole AS owner, c.relacl AS acl, obj_description(c.oid, 'pg_class') AS comment,
           s.seqtypid::regtype AS type,
           format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s CYCLE', s.seqincrement, s.seqmin, s.seqmax,
                  s.seqstart, s.seqcache, CASE WHEN NOT s.seqcycle THEN 'NO' END) AS options
    INTO STRICT was FROM pg_class c JOIN pg_sequence s ON s.seqrelid = c.oid WHERE c.oid = sequence::regclass;
    EXECUTE format('SELECT last_value, is_called FROM %s', sequence) INTO counter;
    IF generated IS NULL THEN
        EXECUTE format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', target, column_name);
        EXECUTE format('CREATE SEQUENCE %s AS %s %s', sequence, was.type, was.options);
        EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', sequence, was.owner);
        EXECUTE format('ALTER SEQUENCE %s OWNED BY %s.%I', sequence, target, column_name);
    ELSE
        EXECUTE format('DROP SEQUENCE %s', sequence);
        EXECUTE format('ALTER TABLE %s ALTER COLUMN %I ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)',
                       target, column_name, generated, sequence, was.options);
    END IF;
    PERFORM setval(sequence::regclass, counter.last_value, counter.is_called);
    EXECUTE format('COMMENT ON SEQUENCE %s IS %L', sequence, was.comment);
    PERFORM snowkey.migration_8697ba36_grant(sequence::regclass, NULL, was.acl);
END
$$;
-- +goose StatementEnd

-- PL/pgSQL remembers the types of a record's fields, so on open connections a function would go on failing
-- after the swap. Any change to the function, even this empty one, makes each connection compile it again.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_recompile(mentions text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER ROUTINE %s SECURITY %s', p.oid::regprocedure,
                      CASE WHEN p.prosecdef THEN 'DEFINER' ELSE 'INVOKER' END)
        FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
        WHERE l.lanname = 'plpgsql' AND p.pronamespace <> 'snowkey'::regnamespace AND pg_has_role(p.proowner, 'USAGE')
          AND has_schema_privilege(p.pronamespace, 'USAGE')
          AND EXISTS (SELECT FROM unnest(mentions) name
                      WHERE strpos(lower(p.prosrc || pg_get_function_arguments(p.oid)), lower(name)) > 0)
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
-- +goose StatementEnd

-- Stops unless the generator works, and its IDs are above every key in the column.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_assert_below_snowflakes(target regclass, column_name name) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    highest bigint;
BEGIN
    EXECUTE format('SELECT max(%I) FROM %s', column_name, target) INTO highest;
    -- The application may be supplying Snowflakes already.
    IF highest >= snowkey.min_id(clock_timestamp()) THEN
        PERFORM pg_sleep(1);
    END IF;
    IF highest >= snowkey.min_id(clock_timestamp()) THEN
        PERFORM snowkey.migration_8697ba36_refuse(format('%s.%I holds %s, which is at or above today''s Snowflakes; '
                                       'renumber such rows, or choose a layout whose IDs are higher',
                                       target, column_name, highest));
    END IF;
END
$$;
-- +goose StatementEnd

-- Stops if a narrow column has come to refer to the given one, which may be long after the swap.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_assert_wide_references(target regclass, column_name name) RETURNS void
LANGUAGE sql AS $$
WITH RECURSIVE family (relation, name) AS (
    SELECT target::oid, column_name COLLATE "C"
    UNION
    SELECT coalesce(pg_partition_root(k.conrelid), k.conrelid)::oid, child.attname
    FROM family f
    JOIN pg_constraint k ON k.contype = 'f' AND coalesce(pg_partition_root(k.confrelid), k.confrelid) = f.relation
    JOIN pg_attribute parent ON parent.attrelid = k.confrelid AND parent.attname = f.name
    JOIN pg_attribute child ON child.attrelid = k.conrelid AND child.attnum = k.conkey[array_position(k.confkey, parent.attnum)]
)
SELECT snowkey.migration_8697ba36_refuse('the schema has changed since the plan: ' || string_agg(format('%s.%I', relation::regclass, name), ', ')
    || ' could not hold a Snowflake; plan again')
FROM family JOIN pg_attribute ON attrelid = relation AND attname = name WHERE atttypid <> 'bigint'::regtype
$$;
-- +goose StatementEnd

-- Gives a trigger another definition, and keeps its mode and comments, on partitions too.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_replace_trigger(target regclass, trigger_name name, definition text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    restore text;
BEGIN
    SELECT string_agg(command, '; ') INTO restore
    FROM pg_trigger t, unnest(ARRAY[
        format('ALTER TABLE ONLY %s ', tgrelid::regclass)
            || CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' END
            || format(' TRIGGER %I', tgname),
        format('COMMENT ON TRIGGER %I ON %s IS ', tgname, tgrelid::regclass)
            || quote_literal(obj_description(t.oid, 'pg_trigger')),
        format('COMMENT ON CONSTRAINT %I ON %s IS ', tgname, tgrelid::regclass)
            || quote_literal(obj_description(tgconstraint, 'pg_constraint'))]) command
    WHERE tgname = trigger_name
      AND (tgrelid = target OR tgparentid <> 0 AND tgrelid IN (SELECT relid FROM pg_partition_tree(target)));
    EXECUTE format('DROP TRIGGER %I ON %s', trigger_name, target);
    EXECUTE definition;
    EXECUTE coalesce(restore, '');
END
$$;
-- +goose StatementEnd

-- Whether a trigger has the condition that keeps it from firing for the copy.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_is_muted(target regclass, trigger_name name) RETURNS boolean LANGUAGE sql AS $$
SELECT EXISTS (SELECT FROM pg_trigger
               WHERE tgrelid = target AND tgname = trigger_name AND strpos(pg_get_triggerdef(oid), 'snowkey.copying') > 0)
$$;
-- +goose StatementEnd

-- Waits until no replica is more than max_lag behind.
-- +goose StatementBegin
CREATE OR REPLACE PROCEDURE snowkey.migration_8697ba36_await_replicas() LANGUAGE plpgsql AS $$
DECLARE
    pace   snowkey.migration_8697ba36;
    behind text;
BEGIN
    LOOP
        SELECT * INTO pace FROM snowkey.migration_8697ba36;
        EXIT WHEN pace.max_lag <= '0';
        IF EXISTS (SELECT FROM pg_stat_replication WHERE state IS NULL) THEN
            PERFORM snowkey.migration_8697ba36_refuse(format('role %1$I cannot see the replicas'' lag; GRANT pg_read_all_stats TO %1$I, '
                'or ignore them with --max-lag 0 (UPDATE snowkey.migration_8697ba36 SET max_lag = ''0'')', current_user));
        END IF;
        -- A replica that has caught up goes on showing its last lag for a while.
        SELECT min(application_name) INTO behind FROM pg_stat_replication
        WHERE replay_lag > pace.max_lag AND replay_lsn < pg_current_wal_flush_lsn();
        EXIT WHEN behind IS NULL;
        PERFORM set_config('application_name', 'snowkey waits for replica ' || behind, true), pg_sleep(0.2);
        COMMIT;
    END LOOP;
    COMMIT;
END
$$;
-- +goose StatementEnd

-- Fills one table's shadows in order of storage, so it needs no key. Every row written since the expand has
-- its shadows already, so the pages that existed then are all that it has to visit.
-- +goose StatementBegin
CREATE OR REPLACE PROCEDURE snowkey.migration_8697ba36_fill(table_name text, assignments text, stale text) LANGUAGE plpgsql AS $$
DECLARE
    target  regclass := table_name;
    pace    snowkey.migration_8697ba36;
    mark    snowkey.migration_8697ba36_copy;
    batch   bigint := 1000; -- rows
    stop    bigint;         -- the page after the batch
    edge    tid;
    rows_in text;
    copied  bigint;
    missed  boolean;
    began   timestamptz;
    stuck   timestamptz;
BEGIN
    LOOP
        CALL snowkey.migration_8697ba36_await_replicas();
        -- A crash may lose the last batches, but then it loses their checkpoints too.
        PERFORM set_config(name, value, true) FROM (VALUES
            ('snowkey.copying', 'on'), ('row_security', 'off'), ('synchronous_commit', 'off'), ('enable_seqscan', 'off'),
            ('jit', 'off'), ('max_parallel_workers_per_gather', '0')) wanted (name, value);
        EXECUTE format('LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE', target);
        PERFORM snowkey.migration_8697ba36_refuse(format('the schema has changed since the plan: trigger %I of %s would fire for the copy. '
                                       'Undo the change; or run down, and plan again', tgname, target))
        FROM pg_trigger WHERE tgrelid = target AND tgtype & 16 <> 0 AND NOT tgisinternal
            AND strpos(tgname, 'snowkey_8697ba36') = 0 AND strpos(pg_get_triggerdef(oid), 'snowkey.copying') = 0;

        UPDATE snowkey.migration_8697ba36_copy SET filenode = pg_relation_filenode(target), next_page = 0,
            pages = pg_relation_size(target) / current_setting('block_size')::bigint
        WHERE relation = table_name AND filenode <> pg_relation_filenode(target);
        SELECT * INTO STRICT mark FROM snowkey.migration_8697ba36_copy WHERE relation = table_name;
        EXIT WHEN mark.next_page >= mark.pages;
        SELECT * INTO pace FROM snowkey.migration_8697ba36;

        began := clock_timestamp();
        stop := least(mark.pages, mark.next_page + 4096);
        rows_in := 'FROM ONLY %s WHERE ctid >= ''(%s,0)'' AND ctid < ''(%s,0)'' AND (%s)';
        EXECUTE format('SELECT ctid ' || rows_in || ' OFFSET %s LIMIT 1', target, mark.next_page, stop, stale, batch)
        INTO edge;
        stop := coalesce((edge::text::point)[0]::bigint + 1, stop);
        rows_in := format(rows_in, target, mark.next_page, stop, stale);
        BEGIN
            -- A batch that waited for one row while it held others could deadlock with the application.
            SET LOCAL lock_timeout = '5ms';
            EXECUTE format('UPDATE ONLY %s SET %s WHERE ctid >= ''(%s,0)'' AND ctid < ''(%s,0)'' AND (%s)',
                           target, assignments, mark.next_page, stop, stale);
            GET DIAGNOSTICS copied = ROW_COUNT;
            SET LOCAL lock_timeout = 0;
            missed := false;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            EXECUTE format('UPDATE ONLY %s SET %s WHERE ctid = ANY (ARRAY(SELECT ctid %s FOR NO KEY UPDATE SKIP LOCKED))',
                           target, assignments, rows_in);
            copied := 0;
            EXECUTE format('SELECT EXISTS (SELECT %s)', rows_in) INTO missed;
        END;
        IF NOT missed THEN
            UPDATE snowkey.migration_8697ba36_copy SET next_page = stop WHERE relation = table_name;
        END IF;
        COMMIT;

        IF edge IS NOT NULL AND copied > 0 THEN
            batch := least(2 * batch, copied * extract(epoch FROM pace.batch_time)
                                      / greatest(extract(epoch FROM clock_timestamp() - began), 0.001));
            batch := greatest(batch, 1);
        END IF;
        stuck := CASE WHEN missed THEN coalesce(stuck, began) END;
        IF clock_timestamp() > stuck + pace.lock_wait THEN
            RAISE SQLSTATE 'SK003' USING MESSAGE = format('gave up waiting for locked rows of %s after %s. '
                'End the transaction that holds them, or raise --lock-wait, and run the command again', target, pace.lock_wait);
        ELSIF missed THEN
            PERFORM set_config('application_name', 'snowkey waits for locked rows', true), pg_sleep(0.05);
        END IF;
        PERFORM pg_sleep_for(pace.pause);
        COMMIT;
    END LOOP;
    COMMIT;
END
$$;
-- +goose StatementEnd

-- Whether all that a materialized view reads is so small that it can be filled under the swap's lock.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_is_small(target regclass) RETURNS boolean LANGUAGE sql AS $$
WITH RECURSIVE reads (oid) AS (
    SELECT target::oid
    UNION
    SELECT next.oid FROM reads, LATERAL (
        SELECT d.refobjid FROM pg_rewrite w JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
        WHERE w.ev_class = reads.oid AND d.refclassid = 'pg_class'::regclass
        UNION ALL
        SELECT inhrelid FROM pg_inherits WHERE inhparent = reads.oid) next (oid)
)
SELECT sum(pg_relation_size(oid)) <= 16 * 1024 * 1024 AND bool_and(relkind <> 'f') FROM reads JOIN pg_class USING (oid)
$$;
-- +goose StatementEnd

-- An index keeps the names that its columns had when it was built. \d shows them.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.migration_8697ba36_rename_index_columns(target regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT DISTINCT ON (i.indexrelid, a.attname)
               format('ALTER TABLE %s RENAME COLUMN %I TO %I', i.indexrelid::regclass, x.attname, a.attname)
        FROM pg_index i JOIN pg_attribute x ON x.attrelid = i.indexrelid
        JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[x.attnum - 1]
        WHERE i.indrelid = target AND strpos(x.attname, 'snowkey_8697ba36') > 0
          AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = i.indexrelid AND attname = a.attname)
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
-- +goose StatementEnd

-- The schema that was planned.
-- +goose StatementBegin
INSERT INTO snowkey.migration_8697ba36 (relations, planned, digests)
SELECT to_jsonb(ARRAY['public.users', 'public.users_id']), digests, digests FROM jsonb_object(ARRAY[
    ['column id of public.users', '158e5eca1352'],
    ['column invited_by of public.users', '78e2d3fbfed1'],
    ['constraint users_id_key of public.users', 'b592e8c120f1'],
    ['constraint users_invited_by_fkey of public.users', '2886be1da05c'],
    ['dependent default value for public.users.id of public.users', '638485f5f162'],
    ['dependent default value for public.users.id of public.users_id', '742665cfcbde'],
    ['dependent table constraint users_id_key on public.users of public.users', '794d565ffc2a'],
    ['dependent table constraint users_invited_by_fkey on public.users of public.users', 'e82e78503d70'],
    ['index users_id_key of public.users', '3e83eaf1a361'],
    ['relation public.users', 'a6e2361725e9'],
    ['relation public.users_id', 'd7f30c8a56de']
]) digests ON CONFLICT DO NOTHING;
-- +goose StatementEnd

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(1) THEN RETURN; END IF;
    IF to_regprocedure('snowkey.next_id()') IS NULL THEN
        PERFORM snowkey.migration_8697ba36_refuse('this database has no ID generator yet; run snowkey init --nodes A-B');
    END IF;
    IF NOT EXISTS (SELECT FROM snowkey.settings) THEN
        PERFORM snowkey.migration_8697ba36_refuse('this database has no ID generator yet; run snowkey init --nodes A-B');
    END IF;
    PERFORM snowkey.migration_8697ba36_assert_privileges(jsonb_build_object('createIn', ARRAY['snowkey', 'public'], 'own', ARRAY['public.users', 'public.users_id'], 'seeAll', ARRAY['public.users'], 'write', ARRAY['public.users']));
    PERFORM snowkey.migration_8697ba36_assert_unchanged();
    UPDATE snowkey.migration_8697ba36 SET step = 1;
END
$step$;
-- +goose StatementEnd

-- +goose Down
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

SET LOCAL statement_timeout = 0;

SET LOCAL standard_conforming_strings = on;

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT pg_try_advisory_xact_lock(1936617335, 16) THEN
        RAISE SQLSTATE 'SK002' USING MESSAGE = 'another migration is running in this database';
    END IF;
END
$step$;
-- +goose StatementEnd

-- In case the expand finished, and goose did not get to record it.
-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_undo(2) THEN RETURN; END IF;
    PERFORM snowkey.migration_8697ba36_lock(ARRAY(SELECT coalesce(relid, root) FROM unnest(ARRAY['public.users']::regclass[]) root LEFT JOIN pg_partition_tree(root) ON true));
    DROP TRIGGER "~snowkey_8697ba36" ON public.users;
    DROP FUNCTION snowkey.migration_8697ba36_sync_1();
    PERFORM snowkey.migration_8697ba36_drop_column('public.users', 'snowkey_8697ba36_1_id');
    PERFORM snowkey.migration_8697ba36_drop_column('public.users', 'snowkey_8697ba36_2_invited_by');
    DELETE FROM snowkey.migration_8697ba36_copy;
    UPDATE snowkey.migration_8697ba36 SET digests = planned;
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_undo(1);

DROP FUNCTION snowkey.migration_8697ba36_rename_index_columns;

DROP FUNCTION snowkey.migration_8697ba36_is_small;

DROP PROCEDURE snowkey.migration_8697ba36_fill;

DROP PROCEDURE snowkey.migration_8697ba36_await_replicas;

DROP FUNCTION snowkey.migration_8697ba36_is_muted;

DROP FUNCTION snowkey.migration_8697ba36_replace_trigger;

DROP FUNCTION snowkey.migration_8697ba36_assert_wide_references;

DROP FUNCTION snowkey.migration_8697ba36_assert_below_snowflakes;

DROP FUNCTION snowkey.migration_8697ba36_recompile;

DROP FUNCTION snowkey.migration_8697ba36_remake_sequence;

DROP FUNCTION snowkey.migration_8697ba36_grant;

DROP FUNCTION snowkey.migration_8697ba36_drop_column;

DROP FUNCTION snowkey.migration_8697ba36_lock;

DROP FUNCTION snowkey.migration_8697ba36_assert_privileges;

DROP FUNCTION snowkey.migration_8697ba36_assert_unchanged;

DROP FUNCTION snowkey.migration_8697ba36_digests;

DROP FUNCTION snowkey.migration_8697ba36_undo;

DROP FUNCTION snowkey.migration_8697ba36_pending;

DROP FUNCTION snowkey.migration_8697ba36_finished;

DROP FUNCTION snowkey.migration_8697ba36_refuse;

DROP FUNCTION snowkey.migration_8697ba36_disconnect;

DROP FUNCTION snowkey.migration_8697ba36_connect;

DROP TABLE snowkey.migration_8697ba36_copy;

DROP TABLE snowkey.migration_8697ba36;
