-- snowkey's generator inside the database, and the functions that turn IDs into times and back. They raise
-- an error until `snowkey init --nodes A-B` has given the database a range.
--
-- This file records itself in snowkey.migrations, so it may run twice, at once, or from any goose folder.

-- +goose Up
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

-- +goose StatementBegin
DO $file$
BEGIN
PERFORM pg_advisory_xact_lock(1936617335, 1);
INSERT INTO snowkey.migrations VALUES (2) ON CONFLICT DO NOTHING;
IF EXISTS (SELECT FROM pg_catalog.pg_class WHERE relnamespace = 'snowkey'::regnamespace AND relname = 'counter') THEN
    RETURN;
END IF;

-- The generator's only state: tick * stride + sequence. It only moves forward, and no rollback touches it.
-- A cache would let a session hold values from before a jump.
CREATE SEQUENCE snowkey.counter AS bigint MINVALUE 0 CACHE 1;

CREATE FUNCTION snowkey.require_settings() RETURNS snowkey.settings
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    s snowkey.settings;
BEGIN
    SELECT * INTO s FROM snowkey.settings;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state
            USING MESSAGE = 'snowkey: this database has no node range; run snowkey init --nodes A-B';
    END IF;
    RETURN s;
END
$$;

-- Most calls take no lock: they draw from the counter, and use the value if its tick is not behind the clock.
-- Otherwise the counter must jump, and setval would move it back if others had drawn past the target meanwhile.
-- They cannot. Jumps take turns under a lock, and drawing does not reach the next tick: the stride leaves over
-- half a million unusable values after each tick's last, and a caller that draws one queues for the lock.
CREATE FUNCTION snowkey.next_id() RETURNS bigint
LANGUAGE plpgsql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s      snowkey.settings;
    stride bigint;
    tick   bigint;
    drawn  bigint;
    carry  bigint;
BEGIN
    SELECT * INTO s FROM snowkey.settings;
    IF NOT FOUND THEN
        s := snowkey.require_settings();
    END IF;
    stride := greatest(2 * (s.max_sequence + 1), 1048576);
    tick := greatest((floor(date_part('epoch', clock_timestamp()) * 1000)::bigint - s.epoch_ms) / s.unit_ms,
                     s.min_tick);
    drawn := nextval('snowkey.counter');

    WHILE drawn / stride < tick OR drawn % stride > s.max_sequence LOOP
        -- A tick's sequence starts where the last one's low bits ended, so that id % n is spread at low rates.
        carry := drawn & (s.max_sequence >> 4);
        BEGIN
            PERFORM pg_advisory_xact_lock(1936617335, 2);
            drawn := nextval('snowkey.counter');
            IF drawn / stride >= tick AND drawn % stride > s.max_sequence THEN
                -- The tick is used up. Wait for the next or, if the clock has stepped back, for one tick's length.
                tick := drawn / stride + 1;
                PERFORM pg_sleep(least(
                    s.unit_ms / 1000.0,
                    (s.epoch_ms + tick * s.unit_ms) / 1000.0 - date_part('epoch', clock_timestamp())));
                drawn := nextval('snowkey.counter');
            END IF;
            IF drawn / stride < tick THEN
                drawn := setval('snowkey.counter', tick * stride + carry);
            END IF;
            -- Rolling this block back frees the lock now, and not when the caller's transaction ends.
            RAISE SQLSTATE 'SK000';
        EXCEPTION WHEN SQLSTATE 'SK000' THEN
        END;
    END LOOP;

    IF drawn / stride > s.max_tick THEN
        RAISE sequence_generator_limit_exceeded USING MESSAGE = 'snowkey: the layout has run out of time bits';
    END IF;
    RETURN ((drawn / stride) << s.time_shift) | (s.first_node << s.node_shift) | ((drawn % stride) << s.sequence_shift);
END
$$;

CREATE FUNCTION snowkey.id_time(id bigint) RETURNS timestamptz
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    s  snowkey.settings := snowkey.require_settings();
    ms bigint := s.epoch_ms + (id >> s.time_shift) * s.unit_ms;
BEGIN
    IF id < 0 OR id >> s.time_shift > s.max_tick THEN
        RAISE numeric_value_out_of_range USING MESSAGE = format('snowkey: %s is not an ID of layout %s', id, s.layout);
    END IF;
    -- Whole seconds are exact as a double; a fraction beside them might not be.
    RETURN to_timestamp(ms / 1000) + (ms % 1000) * interval '1 millisecond';
END
$$;

CREATE FUNCTION snowkey.min_id(moment timestamptz) RETURNS bigint
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    s       snowkey.settings := snowkey.require_settings();
    elapsed numeric := extract(epoch FROM moment) * 1000 - s.epoch_ms;
BEGIN
    IF elapsed < 0 OR elapsed >= (s.max_tick + 1.0) * s.unit_ms THEN
        RAISE datetime_field_overflow
            USING MESSAGE = format('snowkey: %s is outside the years of layout %s', moment, s.layout);
    END IF;
    RETURN div(elapsed, s.unit_ms)::bigint << s.time_shift;
END
$$;

CREATE FUNCTION snowkey.max_id(moment timestamptz) RETURNS bigint
LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT snowkey.min_id(moment) | ((1::bigint << (snowkey.require_settings()).time_shift) - 1)
$$;

-- Stated, since default privileges may have been narrowed.
GRANT EXECUTE ON FUNCTION
    snowkey.require_settings, snowkey.next_id, snowkey.id_time, snowkey.min_id, snowkey.max_id TO PUBLIC;
END
$file$;
-- +goose StatementEnd

-- +goose Down
DROP FUNCTION snowkey.max_id, snowkey.min_id, snowkey.id_time, snowkey.next_id, snowkey.require_settings;
DROP SEQUENCE snowkey.counter;
DELETE FROM snowkey.migrations WHERE version = 2;
