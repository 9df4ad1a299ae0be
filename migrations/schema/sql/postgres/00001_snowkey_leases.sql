-- snowkey's settings and lease records. This file is the same for every database and holds no node number:
-- give each database its own range afterwards, with `snowkey init --nodes A-B`.
--
-- It records itself in snowkey.migrations, so it may run twice, at once, or from any goose folder.

-- +goose Up
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

-- +goose StatementBegin
DO $file$
BEGIN
    PERFORM pg_advisory_xact_lock(1936617335, 1);
    -- A query, since to_regclass may answer from a cache that was filled before the wait for the lock.
    IF EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'snowkey' AND tablename = 'migrations') THEN
        -- A dump of the schema alone brings the tables without this row.
        INSERT INTO snowkey.migrations VALUES (1) ON CONFLICT DO NOTHING;
        RETURN;
    END IF;
    -- IF NOT EXISTS would need the right to create schemas even where an administrator has made this one.
    IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'snowkey') THEN
        CREATE SCHEMA snowkey;
    END IF;

    CREATE TABLE snowkey.migrations (
        version bigint PRIMARY KEY
    );

    -- One row, once the database has a range.
    CREATE TABLE snowkey.settings (
        id             smallint PRIMARY KEY CHECK (id = 1),
        layout         text     NOT NULL,
        first_node     bigint   NOT NULL, -- also the node of the generator in the database
        last_node      bigint   NOT NULL,
        -- The layout again, as numbers for SQL.
        epoch_ms       bigint   NOT NULL,
        unit_ms        bigint   NOT NULL,
        time_shift     integer  NOT NULL,
        node_shift     integer  NOT NULL,
        sequence_shift integer  NOT NULL,
        max_sequence   bigint   NOT NULL,
        max_tick       bigint   NOT NULL,
        -- The generator in the database issues no earlier tick, since its node may have been leased before.
        min_tick       bigint   NOT NULL
    );

    -- A row for every node that has ever been in the range. Rows are never deleted.
    CREATE TABLE snowkey.nodes (
        node                bigint PRIMARY KEY,
        purpose             text   NOT NULL, -- only a node whose purpose is 'lease' may be leased
        holder              text   NOT NULL DEFAULT '',
        version             bigint NOT NULL DEFAULT 0,
        reserved_through_ms bigint NOT NULL DEFAULT 0
    );

    GRANT USAGE ON SCHEMA snowkey TO PUBLIC;
    GRANT SELECT ON snowkey.migrations, snowkey.settings TO PUBLIC;
    INSERT INTO snowkey.migrations VALUES (1);
END
$file$;
-- +goose StatementEnd

-- +goose Down
-- +goose StatementBegin
DO $file$
BEGIN
    LOCK TABLE snowkey.nodes;
    IF EXISTS (SELECT FROM snowkey.nodes
               WHERE holder <> '' AND reserved_through_ms >= extract(epoch FROM clock_timestamp()) * 1000) THEN
        RAISE 'snowkey: a lease is live; stop its holder before removing the lease records';
    END IF;
    DROP TABLE snowkey.nodes, snowkey.settings, snowkey.migrations;
END
$file$;
-- +goose StatementEnd
