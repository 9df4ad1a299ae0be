-- Makes the generator in the database quicker. Reading the settings was most of an ID's cost, so a trigger now keeps a
-- copy of them in a function, which the planner folds into constants. The table is read once for each tick.
--
-- This file records itself in snowkey.migrations, so it may run twice, at once, or from any goose folder.

-- +goose Up
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

-- +goose StatementBegin
DO $file$
DECLARE
    added regprocedure;
BEGIN
PERFORM pg_advisory_xact_lock(1936617335, 1);
INSERT INTO snowkey.migrations VALUES (7) ON CONFLICT DO NOTHING;
IF EXISTS (SELECT FROM pg_catalog.pg_proc WHERE pronamespace = 'snowkey'::regnamespace AND proname = 'constants') THEN
    RETURN;
END IF;

CREATE FUNCTION snowkey.constants_body() RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT %L::snowkey.settings', (SELECT s FROM snowkey.settings AS s WHERE id = 1))
$$;

-- A session may miss a new definition until its transaction ends. So this first locks the counter, which waits for the
-- transactions that have drawn an ID. Whoever draws next takes a lock too, and with it learns of the change.
CREATE FUNCTION snowkey.write_constants() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
BEGIN
    ALTER SEQUENCE snowkey.counter OWNED BY NONE;
    EXECUTE format('CREATE OR REPLACE FUNCTION snowkey.constants() RETURNS snowkey.settings LANGUAGE sql IMMUTABLE AS %L',
                   snowkey.constants_body());
    RETURN NULL;
END
$$;

CREATE TRIGGER write_constants AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON snowkey.settings
FOR EACH STATEMENT EXECUTE FUNCTION snowkey.write_constants();
ALTER TABLE snowkey.settings ENABLE ALWAYS TRIGGER write_constants;
EXECUTE format('CREATE FUNCTION snowkey.constants() RETURNS snowkey.settings LANGUAGE sql IMMUTABLE AS %L',
               snowkey.constants_body());

-- A dump of the schema alone has the constants without the row, and a restore may have gone round the trigger. An old
-- snapshot sees a difference too, but then it also sees the old definition, and the constants are right.
CREATE FUNCTION snowkey.check_constants() RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM snowkey.require_settings();
    IF (SELECT prosrc FROM pg_proc WHERE oid = 'snowkey.constants()'::regprocedure) <> snowkey.constants_body() THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'snowkey: the settings were written with their trigger '
            'off; enable it, and run UPDATE snowkey.settings SET id = 1';
    END IF;
END
$$;

-- Only advance moves the counter to a later tick, so no tick begins before the constants have been checked.
-- Every name has its schema, so that no caller's search path can matter.
CREATE OR REPLACE FUNCTION snowkey.next_id() RETURNS bigint
LANGUAGE plpgsql VOLATILE SECURITY DEFINER AS $$
DECLARE
    drawn bigint := pg_catalog.nextval('snowkey.counter');
BEGIN
    IF snowkey.is_usable(drawn, snowkey.constants()) THEN
        RETURN snowkey.to_id(drawn, snowkey.constants());
    END IF;
    PERFORM FROM snowkey.settings AS s WHERE s OPERATOR(pg_catalog.=) snowkey.constants();
    IF NOT FOUND THEN
        PERFORM snowkey.check_constants();
    END IF;
    drawn := snowkey.advance(drawn, snowkey.constants());
    RETURN snowkey.to_id(drawn, snowkey.constants());
END
$$;

-- An administrator may be running this for the generator's owner.
FOREACH added IN ARRAY '{snowkey.constants(), snowkey.constants_body(), snowkey.write_constants(),
                         snowkey.check_constants()}'::regprocedure[] LOOP
    EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', added);
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', added,
                   (SELECT proowner::regrole FROM pg_catalog.pg_proc WHERE oid = 'snowkey.next_id()'::regprocedure));
END LOOP;
END
$file$;
-- +goose StatementEnd

-- +goose Down
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION snowkey.next_id() RETURNS bigint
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
-- +goose StatementEnd
DROP TRIGGER write_constants ON snowkey.settings;
DROP FUNCTION snowkey.check_constants, snowkey.write_constants, snowkey.constants, snowkey.constants_body;
DELETE FROM snowkey.migrations WHERE version = 7;
