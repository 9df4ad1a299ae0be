-- Gives a trigger another definition, and keeps its mode and comments, on partitions too.
CREATE OR REPLACE FUNCTION @control_replace_trigger(target regclass, trigger_name name, definition text) RETURNS void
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

-- Whether a trigger has the condition that keeps it from firing for the copy.
CREATE OR REPLACE FUNCTION @control_is_muted(target regclass, trigger_name name) RETURNS boolean LANGUAGE sql AS $$
SELECT EXISTS (SELECT FROM pg_trigger
               WHERE tgrelid = target AND tgname = trigger_name AND strpos(pg_get_triggerdef(oid), '@copying') > 0)
$$;

-- Waits until no replica is more than max_lag behind.
CREATE OR REPLACE PROCEDURE @control_await_replicas() LANGUAGE plpgsql AS $$
DECLARE
    pace   @control;
    behind text;
BEGIN
    LOOP
        SELECT * INTO pace FROM @control;
        EXIT WHEN pace.max_lag <= '0';
        IF EXISTS (SELECT FROM pg_stat_replication WHERE state IS NULL) THEN
            PERFORM @control_refuse(format('role %1$I cannot see the replicas'' lag; GRANT pg_read_all_stats TO %1$I, '
                'or ignore them with --max-lag 0 (UPDATE @control SET max_lag = ''0'')', current_user));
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

-- Fills one table's shadows in order of storage, so it needs no key. Every row written since the expand has its
-- shadows already, so the pages that existed then are all that it has to visit.
CREATE OR REPLACE PROCEDURE @control_fill(table_name text, assignments text, stale text) LANGUAGE plpgsql AS $$
DECLARE
    target  regclass := table_name;
    pace    @control;
    mark    @control_copy;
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
        CALL @control_await_replicas();
        -- A crash may lose the last batches, but then it loses their checkpoints too.
        PERFORM set_config(name, value, true) FROM (VALUES
            ('@copying', 'on'), ('row_security', 'off'), ('synchronous_commit', 'off'), ('enable_seqscan', 'off'),
            ('jit', 'off'), ('max_parallel_workers_per_gather', '0')) wanted (name, value);
        EXECUTE format('LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE', target);
        PERFORM @control_refuse(format('the schema has changed since the plan: trigger %I of %s would fire for the copy. '
                                       'Undo the change; or run down, and plan again', tgname, target))
        FROM pg_trigger WHERE tgrelid = target AND tgtype & 16 <> 0 AND NOT tgisinternal
            AND strpos(tgname, '@tag') = 0 AND strpos(pg_get_triggerdef(oid), '@copying') = 0;

        UPDATE @control_copy SET filenode = pg_relation_filenode(target), next_page = 0,
            pages = pg_relation_size(target) / current_setting('block_size')::bigint
        WHERE relation = table_name AND filenode <> pg_relation_filenode(target);
        SELECT * INTO STRICT mark FROM @control_copy WHERE relation = table_name;
        EXIT WHEN mark.next_page >= mark.pages;
        SELECT * INTO pace FROM @control;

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
            UPDATE @control_copy SET next_page = stop WHERE relation = table_name;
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

-- Removes the shadows wherever they are now: a table may have been renamed or dropped, or a partition detached.
CREATE OR REPLACE FUNCTION @control_remove_shadows() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    command text;
    tables  regclass[] := ARRAY(
        SELECT DISTINCT c.oid FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
        WHERE starts_with(a.attname, '@tag') AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
          AND pg_has_role(c.relowner, 'USAGE'));
BEGIN
    PERFORM @control_lock(tables);
    FOR command IN
        SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) FROM pg_trigger
        WHERE strpos(tgname, '@tag') > 0 AND tgparentid = 0
        UNION ALL
        SELECT format('DROP FUNCTION snowkey.%I', proname) FROM pg_proc
        WHERE pronamespace = 'snowkey'::regnamespace AND starts_with('snowkey.' || proname, '@control_sync_')
        ORDER BY 1 DESC
    LOOP
        EXECUTE command;
    END LOOP;
    PERFORM @control_drop_column(attrelid, attname) FROM (
        SELECT attrelid, attname FROM pg_attribute
        WHERE attrelid = ANY (tables) AND starts_with(attname, '@tag') AND attinhcount = 0) shadows;
END
$$;

-- An index keeps the names that its columns had when it was built. \d shows them.
CREATE OR REPLACE FUNCTION @control_rename_index_columns(target regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT DISTINCT ON (i.indexrelid, a.attname)
               format('ALTER TABLE %s RENAME COLUMN %I TO %I', i.indexrelid::regclass, x.attname, a.attname)
        FROM pg_index i JOIN pg_attribute x ON x.attrelid = i.indexrelid
        JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[x.attnum - 1]
        WHERE i.indrelid = target AND strpos(x.attname, '@tag') > 0
          AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = i.indexrelid AND attname = a.attname)
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
