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

-- The generator's only state: tick * 2^20 + sequence. It only moves forward, and no rollback touches it.
-- A cache would let a session hold values from before a jump.
CREATE SEQUENCE snowkey.counter AS bigint MINVALUE 0 CACHE 1;

CREATE FUNCTION snowkey.require_settings() RETURNS snowkey.settings
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s snowkey.settings;
BEGIN
    SELECT * INTO s FROM snowkey.settings WHERE id = 1;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state
            USING MESSAGE = 'snowkey: this database has no node range; run snowkey init --nodes A-B';
    END IF;
    RETURN s;
END
$$;

-- Whether a value from the counter may become an ID: its sequence fits, and its tick is not behind the clock.
CREATE FUNCTION snowkey.is_usable(drawn bigint, s snowkey.settings) RETURNS boolean VOLATILE
RETURN (drawn & 1048575) <= least(s.max_sequence, 524287)
   AND (drawn >> 20) BETWEEN s.min_tick AND s.max_tick
   AND s.epoch_ms + ((drawn >> 20) + 1) * s.unit_ms > date_part('epoch', clock_timestamp()) * 1000;

CREATE FUNCTION snowkey.to_id(drawn bigint, s snowkey.settings) RETURNS bigint IMMUTABLE
RETURN ((drawn >> 20) << s.time_shift) | (s.first_node << s.node_shift) | ((drawn & 1048575) << s.sequence_shift);

-- Returns a value in place of one that was not usable, moving the counter to a later tick if nobody else has.
--
-- setval would move the counter back if others had drawn past its target since the nextval before it. They
-- cannot have. Jumps take turns under the lock, and drawing alone does not reach the next tick: over half a
-- million unusable values follow each tick's last, and whoever draws one comes here and queues.
CREATE FUNCTION snowkey.advance(unusable bigint, s snowkey.settings) RETURNS bigint
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    capacity bigint := least(s.max_sequence, 524287);
    tick     bigint;
    drawn    bigint;
BEGIN
    BEGIN
        PERFORM pg_advisory_xact_lock(1936617335, 2);
        tick := greatest(floor((date_part('epoch', clock_timestamp()) * 1000 - s.epoch_ms) / s.unit_ms)::bigint,
                         s.min_tick);
        LOOP
            drawn := nextval('snowkey.counter');
            IF greatest(drawn >> 20, tick) > s.max_tick THEN
                RAISE sequence_generator_limit_exceeded USING MESSAGE = 'snowkey: the layout has run out of time bits';
            END IF;
            IF drawn >> 20 < tick THEN
                -- The sequence keeps its low bits from tick to tick, so that id % n is spread at low rates.
                drawn := setval('snowkey.counter', tick * 1048576 + (unusable & (capacity >> 4)));
            END IF;
            EXIT WHEN drawn & 1048575 <= capacity;
            -- The tick is used up. Wait for the next or, if the clock has stepped back, for the length of one.
            tick := (drawn >> 20) + 1;
            PERFORM pg_sleep(least(s.unit_ms / 1000.0,
                                   (s.epoch_ms + tick * s.unit_ms) / 1000.0 - date_part('epoch', clock_timestamp())));
        END LOOP;
        -- Rolling this block back frees the lock now, and not when the caller's transaction ends.
        RAISE SQLSTATE 'SK000';
    EXCEPTION WHEN SQLSTATE 'SK000' THEN
    END;
    RETURN drawn;
END
$$;

-- Setting search_path here would add a tenth to the cost of an insert. So that no caller's path can matter, every
-- name in this body has its schema, and the arithmetic is in two functions that were parsed when they were created.
CREATE FUNCTION snowkey.next_id() RETURNS bigint
LANGUAGE plpgsql VOLATILE SECURITY DEFINER AS $$
DECLARE
    s     snowkey.settings;
    drawn bigint;
BEGIN
    SELECT * INTO s FROM snowkey.settings WHERE id OPERATOR(pg_catalog.=) 1;
    drawn := pg_catalog.nextval('snowkey.counter');
    IF snowkey.is_usable(drawn, s) IS NOT TRUE THEN
        IF NOT FOUND THEN
            s := snowkey.require_settings();
        END IF;
        drawn := snowkey.advance(drawn, s);
    END IF;
    RETURN snowkey.to_id(drawn, s);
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

REVOKE EXECUTE ON FUNCTION snowkey.is_usable, snowkey.to_id, snowkey.advance FROM PUBLIC;
-- Stated, since default privileges may have been narrowed.
GRANT EXECUTE ON FUNCTION
    snowkey.require_settings, snowkey.next_id, snowkey.id_time, snowkey.min_id, snowkey.max_id TO PUBLIC;
END
$file$;
-- +goose StatementEnd

-- +goose Down
DROP FUNCTION snowkey.max_id, snowkey.min_id, snowkey.id_time, snowkey.next_id, snowkey.advance, snowkey.to_id,
    snowkey.is_usable, snowkey.require_settings;
DROP SEQUENCE snowkey.counter;
DELETE FROM snowkey.migrations WHERE version = 2;
