-- A digest of each object that the plan relied on, apart from the migration's own, by relation. The second argument
-- names the tables that are replaced, and the third a detail to leave out.
CREATE OR REPLACE FUNCTION {{control}}_digests(jsonb, jsonb, text DEFAULT '') RETURNS jsonb LANGUAGE sql STABLE
{{settings}} AS $$
SELECT coalesce(jsonb_object_agg(relation, digests), '{}') FROM (
SELECT relation, jsonb_object_agg({{label}},
    {{digest}}) AS digests
FROM (SELECT kind, relation, name, detail - $3 AS detail FROM (
{{facts}}) whole) facts
WHERE strpos(name, '{{tag}}') = 0 AND (kind NOT IN ('table', 'reader') OR $2 ? relation) GROUP BY relation) relations
$$;

-- The relations that a step relies on, by default the next: those of its part or, before the first part, all.
CREATE OR REPLACE FUNCTION {{control}}_relations(of_step integer DEFAULT NULL) RETURNS jsonb LANGUAGE sql AS $$
SELECT coalesce((SELECT p.relations FROM jsonb_to_recordset(c.parts) p (step integer, relations jsonb)
                 WHERE p.step <= coalesce(of_step, c.step + 1) ORDER BY p.step DESC LIMIT 1), c.relations)
FROM {{control}} c
$$;

-- How the digests that were found differ from those expected of some relations, or NULL. An object may match the
-- digests of `otherwise` instead.
CREATE OR REPLACE FUNCTION {{control}}_changes(relations jsonb, expected jsonb, present jsonb, otherwise jsonb) RETURNS text
LANGUAGE sql AS $$
WITH planned AS (SELECT r.key AS relation, o.* FROM jsonb_each(expected) r, jsonb_each(r.value) o WHERE relations ? r.key),
found AS (SELECT r.key AS relation, o.* FROM jsonb_each(present) r, jsonb_each(r.value) o)
SELECT string_agg(change, '; ')
FROM (SELECT key || CASE WHEN key ~ '^(relation|table|function) ' THEN '' ELSE ' of ' || relation END
                 || CASE WHEN planned.value IS NULL THEN ' is new' WHEN found.value IS NULL THEN ' is gone'
                         ELSE ' differs' END AS change
      FROM planned FULL JOIN found USING (relation, key)
      WHERE planned.value IS DISTINCT FROM found.value AND otherwise -> relation -> key IS DISTINCT FROM found.value
      ORDER BY key ~ '^(dependent|reader) ', key LIMIT 10) changes
$$;

CREATE OR REPLACE FUNCTION {{control}}_assert_unchanged() RETURNS void LANGUAGE sql AS $$
SELECT {{control}}_refuse('the schema has changed since the plan: '
    || {{control}}_changes(wanted, c.digests, {{control}}_digests(wanted, c.replaced), c.digests)
    || '. Undo the change; or run down, and plan again')
FROM {{control}} c, {{control}}_relations() wanted
$$;

CREATE OR REPLACE FUNCTION {{control}}_assert_privileges(jsonb) RETURNS void LANGUAGE sql AS $$
SELECT {{control}}_refuse(string_agg(object || ' ' || cause || '; ' || remedy, chr(10))) FROM (
{{privileges}}) lacks
$$;

-- Which objects use operators from outside pg_catalog, such as citext's. The server prints JOIN USING, NULLIF and
-- IS DISTINCT FROM without the operator's schema, so such an object could come back meaning something else.
CREATE OR REPLACE FUNCTION {{control}}_operators() RETURNS TABLE (object text, schema text) LANGUAGE sql AS $$
SELECT DISTINCT i.type || ' ' || i.identity, o.oprnamespace::regnamespace::text
FROM pg_depend d JOIN pg_operator o ON o.oid = d.refobjid, pg_identify_object(d.classid, d.objid, 0) i
WHERE d.refclassid = 'pg_operator'::regclass AND strpos(i.identity, '{{tag}}') = 0
  AND d.classid = ANY ('{pg_rewrite,pg_policy,pg_trigger,pg_constraint,pg_class}'::regclass[])
  AND NOT EXISTS (SELECT FROM pg_constraint k
                  WHERE d.classid = 'pg_constraint'::regclass AND k.oid = d.objid AND k.contype = 'f')
$$;

-- Puts those operators within reach for the rest of the transaction, and notes who uses them.
CREATE OR REPLACE FUNCTION {{control}}_note_operators() RETURNS void LANGUAGE sql AS $$
SELECT set_config('snowkey.operators', coalesce(jsonb_agg(o), '[]')::text, true),
       set_config('search_path',
                  concat_ws(', ', nullif(current_setting('search_path'), ''), string_agg(DISTINCT schema, ', ')), true)
FROM {{control}}_operators() o
$$;

CREATE OR REPLACE FUNCTION {{control}}_assert_operators() RETURNS void LANGUAGE sql AS $$
WITH noted AS (SELECT * FROM jsonb_to_recordset(current_setting('snowkey.operators')::jsonb)
               AS n (object text, schema text)),
     present AS (SELECT * FROM {{control}}_operators())
SELECT {{control}}_refuse(string_agg(format('%s would change in its use of the operators of schema %s', object, schema), '; ')
    || '. Run down, drop that for the migration, and plan again')
FROM ((TABLE noted EXCEPT TABLE present) UNION (TABLE present EXCEPT TABLE noted)) changed
$$;

-- Takes every lock or none. The application queues behind an attempt for at most lock_timeout in all.
CREATE OR REPLACE FUNCTION {{control}}_lock(relations regclass[], lock_mode text DEFAULT 'ACCESS EXCLUSIVE') RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    pace     {{control}} := (SELECT c FROM {{control}} c);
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
                EXECUTE (SELECT CASE WHEN relkind IN ('r', 'p') THEN format('LOCK TABLE ONLY %s IN %s MODE', wanted, lock_mode)
                                     ELSE format('ALTER TABLE %s OWNER TO %s', wanted, relowner::regrole) END
                         FROM pg_class WHERE oid = wanted);
            END LOOP;
            PERFORM set_config('lock_timeout', greatest(1, extract(epoch FROM pace.lock_timeout) * 200)::bigint::text, true);
            PERFORM set_config('application_name', 'snowkey', true),
                    set_config('snowkey.locked_at', extract(epoch FROM began)::text, true);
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

-- Ends a swap that has kept the application waiting for too long.
CREATE OR REPLACE FUNCTION {{control}}_assert_on_time() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    allowed interval := (SELECT max_swap FROM {{control}});
BEGIN
    IF clock_timestamp() > to_timestamp(current_setting('snowkey.locked_at')::float8) + allowed THEN
        RAISE SQLSTATE 'SK003' USING MESSAGE = format('the swap held its locks for more than %s s, and was rolled back. '
            'Run the command again at a quieter time, or raise --max-swap', extract(epoch FROM allowed)::float8);
    END IF;
END
$$;

-- DROP COLUMN takes indexes, constraints and statistics with it unasked. This makes it ask.
CREATE OR REPLACE FUNCTION {{control}}_drop_column(target regclass, column_name name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM {{control}}_refuse(format('%s.%I is still used by %s; remove that, and run the command again',
                                   target, column_name, string_agg(DISTINCT o.type || ' ' || o.identity, ', ')))
    FROM pg_attribute a
    JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = a.attrelid AND d.refobjsubid = a.attnum
    CROSS JOIN pg_identify_object(d.classid, d.objid, d.objsubid) o
    WHERE a.attrelid IN (SELECT target UNION SELECT relid FROM pg_partition_tree(target)) AND a.attname = column_name
      AND strpos(o.identity, '{{tag}}') = 0
      AND NOT (d.classid = 'pg_attrdef'::regclass AND d.deptype = 'a')
      AND NOT EXISTS (SELECT FROM pg_constraint k
                      WHERE d.classid = 'pg_constraint'::regclass AND k.oid = d.objid AND k.contype = 'n')
    HAVING count(*) > 0;
    EXECUTE format('ALTER TABLE %s DROP COLUMN %I', target, column_name);
END
$$;

-- Takes away the grants that an object has, and makes the wanted ones, on it or on one of its columns.
CREATE OR REPLACE FUNCTION {{control}}_regrant(target text, column_name name, present aclitem[], wanted aclitem[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('REVOKE ALL ON %s FROM %s', target, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM aclexplode(nullif(present, '{}')) WHERE column_name IS NULL GROUP BY grantee
    LOOP
        EXECUTE command;
    END LOOP;
    FOR command IN
        SELECT concat_ws(' ', 'GRANT', privilege_type, '(' || quote_ident(column_name) || ')', 'ON', target, 'TO',
                         coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
                         CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
        FROM aclexplode(nullif(wanted, '{}'))
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;

-- Gives a new relation, or one of its columns, exactly these grants, whatever default privileges gave it.
CREATE OR REPLACE FUNCTION {{control}}_grant(target regclass, column_name name, acl aclitem[]) RETURNS void
LANGUAGE sql AS $$
SELECT {{control}}_regrant(target::text, column_name, coalesce(relacl, initial), coalesce(acl, initial))
FROM pg_class, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner) initial
WHERE oid = target AND coalesce(acl, relacl) IS NOT NULL
$$;

-- The same for a function.
CREATE OR REPLACE FUNCTION {{control}}_grant_routine(target regprocedure, acl aclitem[]) RETURNS void LANGUAGE sql AS $$
SELECT {{control}}_regrant('ROUTINE ' || target, NULL, coalesce(proacl, initial), coalesce(acl, initial))
FROM pg_proc, acldefault('f', proowner) initial WHERE oid = target AND coalesce(acl, proacl) IS NOT NULL
$$;

-- Turns an identity's sequence into a plain one that the column owns, or, given ALWAYS or BY DEFAULT, back.
-- Its settings and position are read here, since they differ between shards.
CREATE OR REPLACE FUNCTION {{control}}_remake_sequence(sequence text, target regclass, column_name name, generated text)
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
    PERFORM {{control}}_grant(sequence::regclass, NULL, was.acl);
END
$$;

-- PL/pgSQL remembers the types of a record's fields, so on open connections a function would go on failing
-- after the swap. Any change to the function, even this empty one, makes each connection compile it again.
CREATE OR REPLACE FUNCTION {{control}}_recompile(mentions text[]) RETURNS void LANGUAGE plpgsql AS $$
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

-- Stops unless the generator works, and its IDs are above every key in the column.
CREATE OR REPLACE FUNCTION {{control}}_assert_below_snowflakes(target regclass, column_name name) RETURNS void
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
        PERFORM {{control}}_refuse(format('%s.%I holds %s, which is at or above today''s Snowflakes; '
                                       'renumber such rows, or choose a layout whose IDs are higher',
                                       target, column_name, highest));
    END IF;
END
$$;

-- The columns whose foreign keys point at a column. A partition counts as its root.
CREATE OR REPLACE FUNCTION {{control}}_referrers(target oid, column_name name) RETURNS TABLE (relation oid, name name)
LANGUAGE sql STABLE AS $$
SELECT coalesce(pg_partition_root(k.conrelid), k.conrelid)::oid, child.attname
FROM (SELECT target UNION SELECT relid FROM pg_partition_tree(target)) tree (relation)
JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = tree.relation
JOIN pg_constraint k ON d.classid = 'pg_constraint'::regclass AND k.oid = d.objid AND k.confrelid = tree.relation
JOIN pg_attribute parent ON parent.attrelid = k.confrelid AND parent.attname = column_name
JOIN pg_attribute child ON child.attrelid = k.conrelid AND child.attnum = k.conkey[array_position(k.confkey, parent.attnum)]
$$;

-- Stops if a narrow column has come to refer to one of the keys, which may be long after the swap.
CREATE OR REPLACE FUNCTION {{control}}_assert_wide_references(tables regclass[], keys name[]) RETURNS void
LANGUAGE sql AS $$
WITH RECURSIVE family (relation, name) AS (
    SELECT target::oid, column_name COLLATE "C" FROM unnest(tables, keys) given (target, column_name)
    UNION
    SELECT r.* FROM family f, {{control}}_referrers(f.relation, f.name) r
)
SELECT {{control}}_refuse('the schema has changed since the plan: ' || string_agg(format('%s.%I', relation::regclass, name), ', ')
    || ' could not hold a Snowflake; plan again')
FROM family JOIN pg_attribute ON attrelid = relation AND attname = name WHERE attlen <> 8 -- bigint, or a domain over it
$$;

-- Stops at a narrow column that has no foreign key, that the plan did not see, and whose name is a reference's.
CREATE OR REPLACE FUNCTION {{control}}_assert_no_new_references(suspect text, excepted text, known text[]) RETURNS void
LANGUAGE sql AS $$
WITH narrow AS MATERIALIZED ( -- so that the long patterns are tried on few names
    SELECT concat_ws('.', n.nspname, c.relname, a.attname) AS full_name, lower(a.attname::text COLLATE "default") AS name
    FROM pg_attribute a
    JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p') AND NOT c.relispartition
    JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'snowkey')
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attnum > 0 AND NOT a.attisdropped AND a.attidentity = ''
      AND coalesce(nullif(t.typbasetype, 0), t.oid) = ANY ('{int2,int4,int2[],int4[]}'::regtype[])
      AND (c.oid, a.attname) NOT IN (
          SELECT coalesce(pg_partition_root(k.conrelid), k.conrelid)::oid, child.attname
          FROM pg_constraint k JOIN pg_attribute child ON child.attrelid = k.conrelid AND child.attnum = ANY (k.conkey)
          WHERE k.contype = 'f'))
SELECT {{control}}_refuse('the schema has changed since the plan: ' || string_agg(full_name, ', ' ORDER BY full_name)
    || ' may be a reference, and could not hold a Snowflake; make it bigint or plan again, or, if it holds no key, '
    || 'add it to the list in the switch''s file')
FROM narrow WHERE full_name <> ALL (known) AND name ~ suspect AND name !~ excepted
$$;
