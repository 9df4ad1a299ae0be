-- The tables that are being replaced. A trigger on each writes the keys of changed rows to the table SHADOW_log, and
-- a replay copies those rows again. So a shadow always equals its original, but for the keys in its log.
-- A table with no key is followed by the positions of its rows, which its shadow keeps in a column until the swap.
CREATE TABLE IF NOT EXISTS {{control}}_shadows (
    relation   text    PRIMARY KEY,
    shadow     text    NOT NULL,
    key        text[]  NOT NULL,
    shadow_key text[]  NOT NULL,
    reads      text    NOT NULL, -- what the copy selects
    writes     text    NOT NULL, -- and the columns that it fills
    compared   text    NOT NULL, -- every column, in a form that can be hashed
    copied     boolean NOT NULL DEFAULT false,
    mirrored   boolean NOT NULL DEFAULT false -- the trigger changes the shadow itself, and no longer logs
);

-- Writes the pattern once for each name, with commas between.
CREATE OR REPLACE FUNCTION {{control}}_each(pattern text, names text[]) RETURNS text LANGUAGE sql AS $$
SELECT string_agg(format(pattern, name), ', ' ORDER BY n) FROM unnest(names) WITH ORDINALITY listed (name, n)
$$;

-- The statement that makes a shadow's rows equal the original's, for the keys that a query gives. It has one snapshot,
-- and deletes before it inserts, so what was unique in the original is unique here.
CREATE OR REPLACE FUNCTION {{control}}_refresh(s {{control}}_shadows, keys text) RETURNS text LANGUAGE sql AS $$
SELECT format('WITH snowkey_keys AS (%1$s), '
    'snowkey_gone AS (DELETE FROM ONLY %2$s WHERE (%3$s) IN (TABLE snowkey_keys) RETURNING 1) '
    'INSERT INTO %2$s (%4$s) SELECT %5$s FROM ONLY %6$s '
    'WHERE (%7$s) IN (TABLE snowkey_keys) AND (SELECT count(*) FROM snowkey_gone) >= 0',
    keys, s.shadow, {{control}}_each('%s', s.shadow_key), s.writes, s.reads, s.relation, {{control}}_each('%s', s.key))
$$;

-- Defines a table's trigger function, which logs or mirrors. Unless the trigger is yet to be made, the caller must
-- have locked the table.
-- A mirror puts a change in the shadow in the application's own transaction, so any later snapshot finds the two
-- tables the same. If another row of the statement is in its way, it logs the change, and tries again with the next.
-- It does the same with a value that a narrow shadow cannot hold.
CREATE OR REPLACE FUNCTION {{control}}_define_trigger(s {{control}}_shadows, mirror boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    old_key  text := {{control}}_each('(OLD).%s', s.key);
    new_key  text := {{control}}_each('(NEW).%s', s.key);
    settings text := 'SET search_path = pg_catalog, pg_temp';
    logging  text;
    body     text;
BEGIN
    IF s.key = '{ctid}' THEN
        SELECT 'OLD.ctid', 'NEW.ctid' INTO old_key, new_key;
    END IF;
    logging := format('IF TG_OP <> ''INSERT'' THEN INSERT INTO %1$s_log VALUES (%2$s); END IF; '
        'IF TG_OP <> ''DELETE'' AND (%3$s) IS DISTINCT FROM (%2$s) THEN INSERT INTO %1$s_log VALUES (%3$s); END IF;',
        s.shadow, old_key, new_key);
    body := format('BEGIN %s RETURN NULL; END', logging);
    IF mirror THEN
        -- The shadow's checks and generated columns may call functions that need the session's search path.
        PERFORM set_config('search_path', concat_ws(', ', nullif(current_setting('search_path'), ''), 'pg_temp'), true);
        settings := 'SET search_path FROM CURRENT SET row_security = off SET enable_seqscan = off '
                    'SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off';
        body := format($body$
            #variable_conflict use_column
            DECLARE
                snowkey_behind boolean := coalesce(current_setting(%1$L, true) = 'on', false);
            BEGIN
                IF NOT EXISTS (SELECT FROM {{control}}_shadows WHERE relation = %2$L AND mirrored) THEN
                    RAISE serialization_failure USING MESSAGE = 'could not serialize access due to a key migration';
                END IF;
                %3$s
                IF snowkey_behind THEN %4$s END IF;
                BEGIN
                    IF snowkey_behind THEN %5$s; PERFORM set_config(%1$L, 'off', true); ELSE %6$s; END IF;
                EXCEPTION WHEN unique_violation OR exclusion_violation OR numeric_value_out_of_range THEN
                    IF NOT snowkey_behind THEN %4$s PERFORM set_config(%1$L, 'on', true); END IF;
                END;
                RETURN NULL;
            END $body$,
            s.shadow || '_behind', s.relation,
            (SELECT string_agg(format('SET CONSTRAINTS snowkey.%I DEFERRED;', conname), ' ') FROM pg_constraint
             WHERE conrelid = s.shadow::regclass AND condeferrable),
            logging, {{control}}_refresh(s, format('DELETE FROM %s_log RETURNING *', s.shadow)),
            {{control}}_refresh(s, format('VALUES (%s), (%s)', old_key, new_key)));
    END IF;
    EXECUTE format('CREATE OR REPLACE FUNCTION %s_sync() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER %s AS %L',
                   s.shadow, settings, body);
    UPDATE {{control}}_shadows SET mirrored = mirror WHERE relation = s.relation;
END
$$;

-- Enrols a table and its shadow. key_columns is NULL if it has no key.
CREATE OR REPLACE FUNCTION {{control}}_enrol(original text, its_shadow text, key_columns text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    s    {{control}}_shadows;
    part text;
BEGIN
    INSERT INTO {{control}}_shadows
    SELECT original, its_shadow, coalesce(key_columns, '{ctid}'), coalesce(key_columns, ARRAY['{{tag}}_row']),
           concat_ws(', ', stored, CASE WHEN key_columns IS NULL THEN 'ctid' END),
           concat_ws(', ', stored, CASE WHEN key_columns IS NULL THEN '{{tag}}_row' END), hashable
    FROM (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FILTER (WHERE attgenerated = ''),
                 string_agg(format('%I::%s', attname, CASE WHEN atttypid = ANY (
                     '{int2,int4,int8,bool,date,timestamp,timestamptz,uuid,bytea,float8}'::regtype[])
                     THEN atttypid::regtype::text ELSE 'text COLLATE "C"' END), ', ') FILTER (WHERE attgenerated <> 'v')
          FROM pg_attribute WHERE attrelid = its_shadow::regclass AND attnum > 0 AND NOT attisdropped
            AND attname <> '{{tag}}_row'
    ) lists (stored, hashable)
    RETURNING * INTO s;
    FOREACH part IN ARRAY ARRAY[s.shadow || '_log', s.shadow || '_mark'] LOOP -- the mark is the last key copied
        EXECUTE format('CREATE TABLE %s (%s) AS SELECT %s FROM ONLY %s WITH NO DATA',
                       part, {{control}}_each('%s', s.shadow_key), {{control}}_each('%s', s.key), s.relation);
        PERFORM {{control}}_grant(part::regclass, NULL, NULL);
    END LOOP;
    PERFORM {{control}}_define_trigger(s, false);
    PERFORM {{control}}_grant_routine((s.shadow || '_sync()')::regprocedure, ARRAY[makeaclitem(me, me, 'EXECUTE', false)])
    FROM CAST(quote_ident(current_user)::regrole AS oid) me;
END
$$;

-- Gives a table its trigger. ALWAYS covers logical replication's writes.
CREATE OR REPLACE FUNCTION {{control}}_watch(s {{control}}_shadows) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE OR REPLACE TRIGGER {{tag}} AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW '
                   'EXECUTE FUNCTION %s_sync()', s.relation, s.shadow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER {{tag}}', s.relation);
END
$$;

CREATE OR REPLACE FUNCTION {{control}}_is_watched(s {{control}}_shadows) RETURNS boolean LANGUAGE sql AS $$
SELECT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = s.relation::regclass AND tgname = '{{tag}}' AND tgenabled = 'A')
$$;

CREATE OR REPLACE FUNCTION {{control}}_start_logs() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    s {{control}}_shadows;
BEGIN
    DELETE FROM {{control}}_copy;
    FOR s IN TABLE {{control}}_shadows LOOP
        PERFORM {{control}}_watch(s);
        INSERT INTO {{control}}_copy VALUES (s.relation, pg_relation_filenode(s.relation::regclass),
            pg_relation_size(s.relation::regclass) / current_setting('block_size')::bigint);
    END LOOP;
END
$$;

-- Copies the tables in batches, in the order of their keys. A batch locks no row, and commits with its checkpoint.
CREATE OR REPLACE PROCEDURE {{control}}_copy_tables() LANGUAGE plpgsql AS $$
DECLARE
    s        {{control}}_shadows;
    pace     {{control}};
    progress {{control}}_copy;
    previous text;
    batch    bigint; -- rows or, in a table with no key, pages
    begun    boolean;
    moved    bigint;
    finished boolean;
    began    timestamptz;
    broken   text;
BEGIN
    LOOP
        CALL {{control}}_await_replicas();
        SELECT * INTO s FROM {{control}}_shadows WHERE NOT copied ORDER BY relation LIMIT 1;
        EXIT WHEN NOT FOUND;
        SELECT * INTO pace FROM {{control}};
        SELECT * INTO progress FROM {{control}}_copy WHERE relation = s.relation;
        IF s.relation IS DISTINCT FROM previous THEN
            SELECT s.relation, CASE s.key WHEN '{ctid}' THEN 16 ELSE 1000 END INTO previous, batch;
        END IF;
        -- A crash may lose the last batches, but then it loses their checkpoints too.
        PERFORM set_config(name, 'off', true) FROM unnest(
            '{row_security,synchronous_commit,enable_seqscan,enable_bitmapscan}'::text[]) name;
        began := clock_timestamp();
        BEGIN
            IF s.key = '{ctid}' THEN
                EXECUTE format('INSERT INTO %s (%s) SELECT %s FROM ONLY %s WHERE ctid >= ''(%s,0)'' AND ctid < ''(%s,0)''',
                               s.shadow, s.writes, s.reads, s.relation, progress.next_page, progress.next_page + batch);
                progress.next_page := progress.next_page + batch;
                finished := progress.next_page >= progress.pages;
            ELSE
                EXECUTE format('SELECT EXISTS (TABLE %s_mark)', s.shadow) INTO begun;
                EXECUTE format('WITH snowkey_batch AS (INSERT INTO %1$s (%2$s) SELECT %3$s FROM ONLY %4$s '
                    'WHERE %5$s ORDER BY %6$s LIMIT %7$s RETURNING %6$s), snowkey_old AS (DELETE FROM %1$s_mark), '
                    'snowkey_new AS (INSERT INTO %1$s_mark TABLE snowkey_batch ORDER BY %8$s LIMIT 1) '
                    'SELECT count(*) FROM snowkey_batch', s.shadow, s.writes, s.reads, s.relation,
                    CASE WHEN begun THEN format('(%s) > (%s)', {{control}}_each('%s', s.key),
                        {{control}}_each('(SELECT %s FROM ' || s.shadow || '_mark)', s.key)) ELSE 'true' END,
                    {{control}}_each('%s', s.key), batch, {{control}}_each('%s DESC', s.key)) INTO moved;
                progress.next_page := pg_relation_size(s.shadow::regclass) / current_setting('block_size')::bigint;
                finished := moved < batch;
            END IF;
        EXCEPTION WHEN check_violation THEN
            GET STACKED DIAGNOSTICS broken = CONSTRAINT_NAME;
            RAISE check_violation USING MESSAGE = format(
                'constraint %I of %s no longer holds for some rows, so they cannot be copied. '
                'Mend those rows, and run up again; or run down, drop the constraint, and plan again', broken, s.relation);
        END;
        UPDATE {{control}}_copy SET next_page = CASE WHEN finished THEN pages ELSE least(progress.next_page, pages) END
        WHERE relation = s.relation;
        UPDATE {{control}}_shadows SET copied = true WHERE relation = s.relation AND finished;
        COMMIT;
        batch := greatest(1, least(4 * batch, batch * extract(epoch FROM pace.batch_time)
                                              / greatest(extract(epoch FROM clock_timestamp() - began), 0.001)));
        PERFORM pg_sleep_for(pace.pause);
        COMMIT;
    END LOOP;
    COMMIT;
END
$$;

-- Commits the last index, and prepares for the next.
CREATE OR REPLACE PROCEDURE {{control}}_before_index() LANGUAGE plpgsql AS $$
BEGIN
    COMMIT;
    CALL {{control}}_await_replicas();
    PERFORM {{control}}_note_operators();
END
$$;

-- How many keys a table has in its log, counted up to a million. TRUNCATE, CLUSTER and VACUUM FULL fire no trigger, but
-- give the table a new file: that counts as a million. The table stays locked against those.
CREATE OR REPLACE FUNCTION {{control}}_backlog(s {{control}}_shadows) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    keys bigint;
BEGIN
    EXECUTE format('LOCK TABLE ONLY %s IN ACCESS SHARE MODE', s.relation);
    PERFORM {{control}}_refuse(format('trigger {{tag}} of %s has been dropped or disabled, so changes may have been missed; '
                                      'run down, and then up', s.relation))
    WHERE NOT {{control}}_is_watched(s);
    IF EXISTS (SELECT FROM {{control}}_copy
               WHERE relation = s.relation AND filenode <> pg_relation_filenode(s.relation::regclass)) THEN
        RETURN 1000000;
    END IF;
    EXECUTE format('SELECT count(*) FROM (SELECT FROM %s_log LIMIT 1000000) some_keys', s.shadow) INTO keys;
    RETURN keys;
END
$$;

-- Gives the shadow of a table with no key the index that a replay needs.
CREATE OR REPLACE FUNCTION {{control}}_index_positions(s {{control}}_shadows) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF s.key = '{ctid}' THEN
        SET CONSTRAINTS ALL IMMEDIATE;
        EXECUTE format('CREATE INDEX IF NOT EXISTS %s_row ON %s ({{tag}}_row)', split_part(s.shadow, '.', 2), s.shadow);
    END IF;
END
$$;

-- Empties a table's log into its shadow or, if the table has a new file, copies it whole. It returns the backlog.
CREATE OR REPLACE FUNCTION {{control}}_replay(s {{control}}_shadows) RETURNS bigint LANGUAGE plpgsql
SET row_security = off SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    backlog bigint := {{control}}_backlog(s);
BEGIN
    UPDATE {{control}}_copy SET filenode = pg_relation_filenode(s.relation::regclass)
    WHERE relation = s.relation AND filenode <> pg_relation_filenode(s.relation::regclass);
    IF FOUND THEN
        EXECUTE format('DELETE FROM ONLY %s', s.shadow);
        EXECUTE format('WITH snowkey_keys AS (DELETE FROM %1$s_log) INSERT INTO %1$s (%s) SELECT %s FROM ONLY %s',
                       s.shadow, s.writes, s.reads, s.relation);
        PERFORM {{control}}_index_positions(s);
    ELSIF backlog > 0 THEN
        EXECUTE {{control}}_refresh(s, format('DELETE FROM %s_log RETURNING *', s.shadow));
    END IF;
    RETURN backlog;
{{- if reversible}}
EXCEPTION WHEN numeric_value_out_of_range THEN -- on the way back
    PERFORM {{control}}_assert_column_fits(n, rows) FROM {{control}}_narrow n, unnest(ARRAY[n.suspects, 'true']) rows
    WHERE to_regclass(n.relation) = s.relation::regclass;
    RAISE;
{{- end}}
END
$$;

-- Ends any mirroring, which an unfinished swap may have left.
CREATE OR REPLACE FUNCTION {{control}}_stop_mirrors() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM {{control}}_shadows WHERE mirrored) THEN
        PERFORM {{control}}_lock(ARRAY(SELECT relation::regclass FROM {{control}}_shadows));
        PERFORM {{control}}_define_trigger(s, false) FROM {{control}}_shadows s;
    END IF;
END
$$;

-- Replays the logs until they are short.
CREATE OR REPLACE PROCEDURE {{control}}_catch_up() LANGUAGE plpgsql AS $$
DECLARE
    s        {{control}}_shadows;
    began    timestamptz;
    backlog  bigint;
    shortest interval;
    gained   timestamptz; -- when a pass was last the shortest so far
BEGIN
    PERFORM {{control}}_stop_mirrors();
    COMMIT;
    LOOP
        CALL {{control}}_await_replicas();
        SELECT clock_timestamp(), 0 INTO began, backlog;
        FOR s IN TABLE {{control}}_shadows LOOP
            backlog := backlog + {{control}}_replay(s);
            COMMIT;
        END LOOP;
        EXIT WHEN backlog <= 1000 OR clock_timestamp() - began <= '100 ms';
        IF shortest IS NULL OR clock_timestamp() - began < shortest * 0.9 THEN
            SELECT clock_timestamp() - began, clock_timestamp() INTO shortest, gained;
        ELSIF clock_timestamp() > gained + (SELECT lock_wait FROM {{control}}) THEN
            RAISE SQLSTATE 'SK003' USING MESSAGE = 'the application changes rows faster than they can be copied again. '
                'Run the command again at a quieter time; or run down, and plan with --strategy shadow-columns';
        END IF;
    END LOOP;
END
$$;

-- Compares each table with its shadow in one snapshot, leaving out the keys that are in the log.
CREATE OR REPLACE PROCEDURE {{control}}_compare() LANGUAGE plpgsql AS $$
DECLARE
    s    {{control}}_shadows;
    side text := 'SELECT count(*), sum(hash_record_extended(ROW(%s), 0)) FROM ONLY %s t '
                 'WHERE NOT EXISTS (SELECT FROM %s_log l WHERE (%s) = (%s))';
    same boolean;
BEGIN
    FOR s IN TABLE {{control}}_shadows LOOP
        PERFORM {{control}}_replay(s), set_config('row_security', 'off', true), set_config('enable_nestloop', 'off', true);
        EXECUTE format('SELECT original IS NOT DISTINCT FROM shadow FROM (%s) original, (%s) shadow',
            format(side, s.compared, s.relation, s.shadow, {{control}}_each('l.%s', s.shadow_key), {{control}}_each('t.%s', s.key)),
            format(side, s.compared, s.shadow, s.shadow, {{control}}_each('l.%s', s.shadow_key),
                   {{control}}_each('t.%s', s.shadow_key))) INTO same;
        UPDATE {{control}}_copy SET filenode = 0 WHERE relation = s.relation AND NOT same;
        COMMIT;
        IF NOT same THEN
            RAISE data_corrupted USING MESSAGE = format('%s differs from its shadow. Either a generated column holds '
                'values that its expression no longer gives, or a write went round the trigger. The table is untouched; '
                'running the command again copies it afresh', s.relation);
        END IF;
    END LOOP;
END
$$;

-- Has the triggers mirror from now on. The tables are locked while the last of their logs is replayed.
CREATE OR REPLACE PROCEDURE {{control}}_start_mirrors() LANGUAGE plpgsql AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + (SELECT lock_wait FROM {{control}});
BEGIN
    LOOP
        CALL {{control}}_catch_up();
        PERFORM {{control}}_lock(ARRAY(SELECT relation::regclass FROM {{control}}_shadows));
        EXIT WHEN (SELECT coalesce(sum({{control}}_backlog(s)), 0) FROM {{control}}_shadows s) <= 10000;
        COMMIT; -- the wait for the locks was long, so catch up again without them
        IF clock_timestamp() > deadline THEN
            RAISE SQLSTATE 'SK003' USING MESSAGE = 'the application changes too many rows while the swap waits for its '
                'locks. Run the command again at a quieter time';
        END IF;
    END LOOP;
    PERFORM {{control}}_replay(s), {{control}}_define_trigger(s, true) FROM {{control}}_shadows s;
    COMMIT;
END
$$;

-- Replays whatever the mirrors have left, under the swap's locks.
CREATE OR REPLACE FUNCTION {{control}}_drain() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM {{control}}_shadows s WHERE NOT mirrored OR {{control}}_backlog(s) > 10000) THEN
        RAISE lock_not_available USING MESSAGE = 'a table was emptied or rewritten just before the swap; run the command again';
    END IF;
    PERFORM {{control}}_replay(s) FROM {{control}}_shadows s;
    SET CONSTRAINTS ALL IMMEDIATE;
END
$$;

-- Drops the triggers, the logs, and any shadows that are still in this schema, from one number on. Those below it
-- belong to earlier parts.
CREATE OR REPLACE FUNCTION {{control}}_drop_shadows(first_number integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    pattern   text := '^{{tag}}_([0-9]+)';
    functions oid[] := ARRAY(SELECT oid FROM pg_proc WHERE pronamespace = 'snowkey'::regnamespace
                             AND substring(proname FROM pattern)::integer >= first_number);
    watched   regclass[] := ARRAY(SELECT tgrelid FROM pg_trigger WHERE tgfoid = ANY (functions));
    command   text;
BEGIN
    IF watched <> '{}' THEN
        PERFORM {{control}}_lock(watched);
    END IF;
    FOR command IN
        SELECT format('DROP FUNCTION %s CASCADE', f::regprocedure) FROM unnest(functions) f
        UNION ALL
        SELECT 'DROP TABLE ' || string_agg(format('snowkey.%I', relname), ', ') FROM pg_class
        WHERE relnamespace = 'snowkey'::regnamespace AND relkind IN ('r', 'p')
          AND substring(relname FROM pattern)::integer >= first_number
        HAVING count(*) > 0
    LOOP
        EXECUTE command;
    END LOOP;
    DELETE FROM {{control}}_shadows;
END
$$;
