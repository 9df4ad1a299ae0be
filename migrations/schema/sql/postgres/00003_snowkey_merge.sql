-- The map that `snowkey merge` leaves behind, and the records that let it resume. All stay empty in a database
-- that is never merged into.
--
-- This file records itself in snowkey.migrations, so it may run twice, at once, or from any goose folder.

-- +goose Up
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

-- +goose StatementBegin
DO $file$
BEGIN
    PERFORM pg_advisory_xact_lock(1936617335, 1);
    -- A database made from a schema-only dump has the tables, and not this row.
    INSERT INTO snowkey.migrations VALUES (3) ON CONFLICT DO NOTHING;
    IF EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'snowkey' AND tablename = 'id_map') THEN
        RETURN;
    END IF;

    CREATE TABLE snowkey.id_map (
        source     integer          NOT NULL, -- position among the --from flags, from 1
        table_name text COLLATE "C" NOT NULL, -- with its schema, unless that is public
        old_id     bigint           NOT NULL,
        new_id     bigint           NOT NULL,
        PRIMARY KEY (table_name, source, old_id),
        UNIQUE (table_name, new_id)
    );

    -- One row, once a merge has begun.
    CREATE TABLE snowkey.merge_state (
        id          smallint PRIMARY KEY CHECK (id = 1),
        format      integer  NOT NULL, -- of these records, and of the rules that make new IDs
        plan_digest text     NOT NULL,
        began_ms    bigint   NOT NULL, -- a row's time after this is in the future
        last_id     bigint   NOT NULL, -- no new ID is higher
        finished    boolean  NOT NULL
    );

    CREATE TABLE snowkey.merge_sources (
        source integer PRIMARY KEY,
        node   bigint  NOT NULL,
        digest text    NOT NULL -- of its row counts and its part of the map
    );

    -- Each count is committed together with the rows that it counts.
    CREATE TABLE snowkey.merge_steps (
        table_name text COLLATE "C" NOT NULL,
        source     integer          NOT NULL,
        kind       text             NOT NULL, -- 'rows' or 'map'
        rows_done  bigint           NOT NULL,
        PRIMARY KEY (table_name, source, kind)
    );

    -- What a merge has set aside. Running each restore_sql, in order, puts everything back.
    CREATE TABLE snowkey.merge_journal (
        step        integer PRIMARY KEY,
        kind        text    NOT NULL,
        name        text    NOT NULL,
        suspend_sql text    NOT NULL,
        session_sql text    NOT NULL, -- the settings that restore_sql needs
        restore_sql text    NOT NULL
    );
END
$file$;
-- +goose StatementEnd

-- +goose Down
-- +goose StatementBegin
DO $file$
BEGIN
    IF EXISTS (SELECT FROM snowkey.id_map) OR EXISTS (SELECT FROM snowkey.merge_journal) THEN
        RAISE 'snowkey: the map or the journal of a merge would be lost; empty them first if that is intended';
    END IF;
    DROP TABLE snowkey.id_map, snowkey.merge_state, snowkey.merge_sources, snowkey.merge_steps, snowkey.merge_journal;
    DELETE FROM snowkey.migrations WHERE version = 3;
END
$file$;
-- +goose StatementEnd
