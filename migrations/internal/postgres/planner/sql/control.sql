-- The migration's record of itself, in one row. `step` is the number of finished steps. The intervals may be
-- changed at any time, and take effect at the next batch or lock.
CREATE TABLE IF NOT EXISTS {{control}} (
    one          boolean  PRIMARY KEY DEFAULT true CHECK (one),
    format       smallint NOT NULL DEFAULT {{format}},
    step         smallint NOT NULL DEFAULT 0,
    batch_time   interval NOT NULL DEFAULT '100 ms',
    pause        interval NOT NULL DEFAULT '0',
    max_lag      interval NOT NULL DEFAULT '10 s', -- 0 ignores replicas
    -- Giving up before the deadlock detector wakes means that the application is never its victim.
    lock_timeout interval NOT NULL DEFAULT least('500 ms', current_setting('deadlock_timeout')::interval / 2,
                                                 interval '{{maxSwap}}' / 4),
    max_swap     interval NOT NULL DEFAULT '{{maxSwap}}', -- a swap that holds its locks for longer is rolled back
    lock_wait    interval NOT NULL DEFAULT '5 min',
    -- The batches in which the copy takes each page. 1 moves every row, which keeps their order but doubles the table.
    shares       smallint NOT NULL DEFAULT 8 CHECK (shares > 0),
    built        oid[]    NOT NULL DEFAULT '{}', -- shadow indexes whose definitions were read under our settings
    validating   boolean  NOT NULL DEFAULT false, -- an online swap has left constraints to validate
    reversible   boolean  NOT NULL DEFAULT {{if reversible}}true{{else}}false{{end}}, -- down can still go back through the swaps
    undoing      boolean  NOT NULL DEFAULT false, -- the last finished step is undone in part
    renumber     boolean  NOT NULL DEFAULT false, -- undoing the switch is to give small keys to the rows with Snowflakes
    unrenumbered boolean  NOT NULL DEFAULT false, -- the switch has been undone without that
    started      timestamptz NOT NULL DEFAULT now(),
    relations    jsonb    NOT NULL,
    replaced     jsonb    NOT NULL, -- those of them that a shadow table replaces
    parts        jsonb    NOT NULL, -- the first step of each part of the migration, and its own relations
    planned      jsonb    NOT NULL, -- the digests of the schema that was planned
    digests      jsonb    NOT NULL  -- and of the one that is expected now
);

-- The copy's checkpoints. They hold only for one file: VACUUM FULL and CLUSTER move rows.
CREATE TABLE IF NOT EXISTS {{control}}_copy (
    relation  text   PRIMARY KEY,
    filenode  oid    NOT NULL,
    pages     bigint NOT NULL,
    next_page bigint NOT NULL DEFAULT 0
);

-- Takes the runner's lock, and gives the session the settings that the files need. Each later file begins with it.
CREATE OR REPLACE FUNCTION {{control}}_connect() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    {{setSession}};
    BEGIN
        -- A statement would otherwise outlive a runner that was killed. Windows has no such check.
        SET client_connection_check_interval = '200ms';
    EXCEPTION WHEN invalid_parameter_value THEN
    END;
    FOR attempt IN 1..50 LOOP
        IF pg_try_advisory_lock({{runnerLock}}) THEN
            PERFORM pg_advisory_lock({{ownLock}});
            RETURN;
        END IF;
        PERFORM pg_sleep(0.1);
    END LOOP;
    RAISE SQLSTATE 'SK002' USING MESSAGE = 'another migration is running in this database';
END
$$;

CREATE OR REPLACE FUNCTION {{control}}_disconnect() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_unlock({{ownLock}}), pg_advisory_unlock({{runnerLock}});
    PERFORM set_config(name, NULL, false)
    FROM unnest('{ {{- session}},client_connection_check_interval}'::text[]) name
    WHERE current_setting(name, true) IS NOT NULL;
END
$$;

CREATE OR REPLACE FUNCTION {{control}}_refuse(reason text) RETURNS void LANGUAGE plpgsql STRICT AS $$
BEGIN
    RAISE SQLSTATE 'SK001' USING MESSAGE = reason;
END
$$;

-- A relation's name, under any search path.
CREATE OR REPLACE FUNCTION {{control}}_name(target regclass) RETURNS text LANGUAGE sql STABLE AS $$
SELECT identity FROM pg_identify_object('pg_class'::regclass, target, 0)
$$;

-- The number of finished steps. goose replaces a lost connection without a word, so every statement that
-- matters comes through here, and stops unless its session has the runner's lock.
CREATE OR REPLACE FUNCTION {{control}}_finished() RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory' AND granted
                   AND (classid, objid, objsubid) = ({{runnerLock}}, 2)) THEN
        RAISE connection_does_not_exist USING MESSAGE =
            'the connection was replaced; run the command again, and not through a pooler in transaction mode';
    END IF;
    RETURN (SELECT step FROM {{control}});
END
$$;

-- Whether a step is still to do. It may be done though goose has no record of it.
CREATE OR REPLACE FUNCTION {{control}}_pending(step integer) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    finished integer := {{control}}_finished();
BEGIN
    PERFORM {{control}}_refuse('the migration was stopped on its way down; run that down again, to its end')
    FROM {{control}} WHERE undoing;
    IF finished < step - 1 THEN
        PERFORM {{control}}_refuse(format(
            'step %s is not done, though goose has it recorded; drop table {{control}}_version, and run the command again',
            finished + 1));
    END IF;
    RETURN finished < step;
END
$$;

-- Marks a step and those after it as not done, and says whether it was done.
CREATE OR REPLACE FUNCTION {{control}}_undo(undone integer) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM generate_series(undone, {{control}}_finished()) step WHERE step = ANY ('{{swaps}}')) THEN
        PERFORM {{control}}_refuse(CASE WHEN reversible THEN 'goose has no record of the swap; run up-by-one, and then down'
            ELSE 'the swap has been made, and is one way; the columns stay bigint' END) FROM {{control}};
    END IF;
    UPDATE {{control}} SET step = undone - 1 WHERE step >= undone;
    RETURN FOUND;
END
$$;
