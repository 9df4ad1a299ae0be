-- Waits until no replica is more than max_lag behind.
CREATE OR REPLACE PROCEDURE {{control}}_await_replicas() LANGUAGE plpgsql AS $$
DECLARE
    pace   {{control}};
    behind text;
BEGIN
    LOOP
        SELECT * INTO pace FROM {{control}};
        EXIT WHEN pace.max_lag <= '0';
        -- Neon's storage connects as walproposer. It replays nothing, so its lag only grows.
        IF EXISTS (SELECT FROM pg_stat_replication WHERE state IS NULL AND application_name <> 'walproposer') THEN
            PERFORM {{control}}_refuse(format('role %1$I cannot see the replicas'' lag; GRANT pg_read_all_stats TO %1$I, '
                'or ignore them with --max-lag 0 (UPDATE {{control}} SET max_lag = ''0'')', current_user));
        END IF;
        -- A replica that has caught up goes on showing its last lag for a while. Aurora has no function that
        -- gives the end of the WAL, so the measure is what has been sent.
        SELECT min(application_name) INTO behind FROM pg_stat_replication
        WHERE replay_lag > pace.max_lag AND (replay_lsn < sent_lsn OR state = 'catchup')
          AND application_name <> 'walproposer';
        EXIT WHEN behind IS NULL;
        PERFORM set_config('application_name', 'snowkey waits for replica ' || behind, true), pg_sleep(0.2);
        COMMIT;
    END LOOP;
    COMMIT;
END
$$;

-- Validates a constraint that the swap made NOT VALID, unless its table has been dropped since.
CREATE OR REPLACE FUNCTION {{control}}_validate(table_name text, constraint_name name) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE format('ALTER TABLE IF EXISTS %s VALIDATE CONSTRAINT %I', table_name, constraint_name);
EXCEPTION WHEN foreign_key_violation OR check_violation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = concat_ws(' ',
        format('%s has old rows that break its constraint %I, which holds for new ones.', table_name, constraint_name),
        nullif(detail, ''), 'Mend or delete those rows, and run the command again');
END
$$;

-- Stops if a row breaks a foreign key that is marked as valid. Where this role cannot see every row, it cannot tell.
CREATE OR REPLACE FUNCTION {{control}}_assert_no_orphans(target regclass, key_name name) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    query      text;
    referenced regclass;
    orphan     text;
BEGIN
    SELECT format('SELECT concat_ws('', '', %s) FROM ONLY %s c WHERE %s AND NOT EXISTS (SELECT FROM %s p WHERE %s) LIMIT 1',
               string_agg(format('%L || c.%I::text', c.attname || '=', c.attname), ', ' ORDER BY pair.n), target,
               string_agg(format('c.%I IS NOT NULL', c.attname), ' AND '),
               CASE r.relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || k.confrelid::regclass,
               string_agg(format('p.%I OPERATOR(%s.=) c.%I', p.attname, o.oprnamespace::regnamespace, c.attname)
                   || coalesce(' COLLATE ' || nullif(p.attcollation, 0)::regcollation, ''), ' AND ')),
           k.confrelid
    INTO query, referenced
    FROM pg_constraint k
    JOIN pg_class r ON r.oid = k.confrelid
    CROSS JOIN unnest(k.conkey, k.confkey, k.conpfeqop) WITH ORDINALITY pair (child, parent, operator, n)
    JOIN pg_attribute c ON c.attrelid = k.conrelid AND c.attnum = pair.child
    JOIN pg_attribute p ON p.attrelid = k.confrelid AND p.attnum = pair.parent
    JOIN pg_operator o ON o.oid = pair.operator
    WHERE k.conrelid = target AND k.conname = key_name
    GROUP BY k.confrelid, r.relkind
    HAVING bool_and(o.oprname = '=' AND has_column_privilege(k.conrelid, c.attnum, 'SELECT')
                    AND has_column_privilege(k.confrelid, p.attnum, 'SELECT'));
    IF query IS NULL OR row_security_active(target) OR row_security_active(referenced) THEN
        RETURN;
    END IF;
    EXECUTE query INTO orphan;
    IF orphan IS NOT NULL THEN
        PERFORM {{control}}_refuse(format('%s has a row with %s, which %s lacks, so its foreign key %I would fail '
            'validation after the swap; mend or delete such orphans, and run up again', target, orphan, referenced, key_name));
    END IF;
END
$$;
