-- The map that `snowkey merge` leaves behind, and the records that let it resume. All stay empty in a database
-- that is never merged into.
--
-- This file records itself in snowkey_migrations, so it may run twice, at once, or from any goose folder.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS snowkey_id_map (
    -- The position among the --from flags, from 1.
    source     INT          NOT NULL,
    table_name VARCHAR(130) NOT NULL,
    old_id     BIGINT       NOT NULL,
    new_id     BIGINT       NOT NULL,
    PRIMARY KEY (table_name, source, old_id),
    UNIQUE KEY by_new_id (table_name, new_id)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- One row, once a merge has begun.
CREATE TABLE IF NOT EXISTS snowkey_merge_state (
    id          SMALLINT    NOT NULL PRIMARY KEY CHECK (id = 1),
    -- The version of these records, and of the rules that make new IDs.
    format      INT         NOT NULL,
    plan_digest VARCHAR(64) NOT NULL,
    -- A row's time after this is in the future.
    began_ms    BIGINT      NOT NULL,
    -- No new ID is higher.
    last_id     BIGINT      NOT NULL,
    finished    BOOLEAN     NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS snowkey_merge_sources (
    source INT         NOT NULL PRIMARY KEY,
    node   BIGINT      NOT NULL,
    -- Covers the source's row counts and its part of the map.
    digest VARCHAR(64) NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Each count is committed together with the rows that it counts. The kind is 'rows' or 'map'.
CREATE TABLE IF NOT EXISTS snowkey_merge_steps (
    table_name VARCHAR(130) NOT NULL,
    source     INT          NOT NULL,
    kind       VARCHAR(16)  NOT NULL,
    rows_done  BIGINT       NOT NULL,
    PRIMARY KEY (table_name, source, kind)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- What a merge has set aside. Running each session_sql and restore_sql, in order, puts everything back.
CREATE TABLE IF NOT EXISTS snowkey_merge_journal (
    step        INT         NOT NULL PRIMARY KEY,
    kind        VARCHAR(32) NOT NULL,
    name        TEXT        NOT NULL,
    suspend_sql TEXT        NOT NULL,
    session_sql TEXT        NOT NULL,
    -- In the character set that session_sql names.
    restore_sql LONGBLOB    NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

INSERT IGNORE INTO snowkey_migrations VALUES (3);
COMMIT;

-- +goose Down
DROP PROCEDURE IF EXISTS snowkey_refuse_lost_map;
-- +goose StatementBegin
CREATE PROCEDURE snowkey_refuse_lost_map()
BEGIN
    IF EXISTS (SELECT 1 FROM snowkey_id_map) OR EXISTS (SELECT 1 FROM snowkey_merge_journal) THEN
        SIGNAL SQLSTATE '45000'
            SET MESSAGE_TEXT = 'snowkey: the map or the journal of a merge would be lost; empty them first if that is intended';
    END IF;
END;
-- +goose StatementEnd
CALL snowkey_refuse_lost_map();
DROP PROCEDURE snowkey_refuse_lost_map;
DROP TABLE snowkey_id_map, snowkey_merge_state, snowkey_merge_sources, snowkey_merge_steps, snowkey_merge_journal;
DELETE FROM snowkey_migrations WHERE version = 3;
COMMIT;
