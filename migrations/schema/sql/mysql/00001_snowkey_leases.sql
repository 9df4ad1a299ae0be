-- snowkey's settings and lease records. This file is the same for every database and holds no node number:
-- give each database its own range afterwards, with `snowkey init --nodes A-B`.
--
-- It records itself in snowkey_migrations, so it may run twice, at once, or from any goose folder.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS snowkey_migrations (
    version BIGINT NOT NULL PRIMARY KEY
) ENGINE = InnoDB;

-- One row, once the database has a range.
CREATE TABLE IF NOT EXISTS snowkey_settings (
    id             SMALLINT     NOT NULL PRIMARY KEY CHECK (id = 1),
    layout         VARCHAR(256) NOT NULL,
    -- The first node is also that of the generator in the database.
    first_node     BIGINT       NOT NULL,
    last_node      BIGINT       NOT NULL,
    -- The layout again, as numbers for SQL.
    epoch_ms       BIGINT       NOT NULL,
    unit_ms        BIGINT       NOT NULL,
    time_shift     INT          NOT NULL,
    node_shift     INT          NOT NULL,
    sequence_shift INT          NOT NULL,
    max_sequence   BIGINT       NOT NULL,
    max_tick       BIGINT       NOT NULL,
    -- The generator in the database issues no earlier tick, since its node may have been leased before.
    min_tick       BIGINT       NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- A row for every node that has ever been in the range. Only one whose purpose is 'lease' may be leased.
CREATE TABLE IF NOT EXISTS snowkey_nodes (
    node                BIGINT       NOT NULL PRIMARY KEY,
    purpose             VARCHAR(32)  NOT NULL,
    holder              VARCHAR(200) NOT NULL DEFAULT '',
    version             BIGINT       NOT NULL DEFAULT 0,
    reserved_through_ms BIGINT       NOT NULL DEFAULT 0
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

INSERT IGNORE INTO snowkey_migrations VALUES (1);
COMMIT;

-- +goose Down
DROP PROCEDURE IF EXISTS snowkey_refuse_live_leases;
-- +goose StatementBegin
CREATE PROCEDURE snowkey_refuse_live_leases()
BEGIN
    IF EXISTS (SELECT 1 FROM snowkey_nodes WHERE holder <> '' AND reserved_through_ms >= UNIX_TIMESTAMP() * 1000) THEN
        SIGNAL SQLSTATE '45000'
            SET MESSAGE_TEXT = 'snowkey: a lease is live; stop its holder before removing the lease records';
    END IF;
END;
-- +goose StatementEnd
CALL snowkey_refuse_live_leases();
DROP PROCEDURE snowkey_refuse_live_leases;
DROP TABLE snowkey_settings, snowkey_nodes, snowkey_migrations;
