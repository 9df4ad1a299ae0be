-- snowkey's settings and lease records. This file is the same for every database and holds no node number:
-- give each database its own range afterwards, with `snowkey init --nodes A-B`.
--
-- It records itself in snowkey_migrations, so it may run twice, at once, or from any goose folder.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS snowkey_migrations (
    version INTEGER PRIMARY KEY
);

-- One row, once the database has a range. The columns after last_node are the layout again, as numbers for SQL.
CREATE TABLE IF NOT EXISTS snowkey_settings (
    id             INTEGER PRIMARY KEY CHECK (id = 1),
    layout         TEXT    NOT NULL,
    first_node     INTEGER NOT NULL,
    last_node      INTEGER NOT NULL,
    epoch_ms       INTEGER NOT NULL,
    unit_ms        INTEGER NOT NULL,
    time_shift     INTEGER NOT NULL,
    node_shift     INTEGER NOT NULL,
    sequence_shift INTEGER NOT NULL,
    max_sequence   INTEGER NOT NULL,
    max_tick       INTEGER NOT NULL,
    min_tick       INTEGER NOT NULL
);

-- A row for every node that has ever been in the range. Only one whose purpose is 'lease' may be leased.
CREATE TABLE IF NOT EXISTS snowkey_nodes (
    node                INTEGER PRIMARY KEY,
    purpose             TEXT    NOT NULL,
    holder              TEXT    NOT NULL DEFAULT '',
    version             INTEGER NOT NULL DEFAULT 0,
    reserved_through_ms INTEGER NOT NULL DEFAULT 0
);

INSERT OR IGNORE INTO snowkey_migrations VALUES (1);

-- +goose Down
CREATE TEMPORARY TABLE IF NOT EXISTS snowkey_live (
    node INTEGER CONSTRAINT [snowkey: a lease is live, so stop its holder before removing the lease records] CHECK (0)
);
INSERT INTO snowkey_live
SELECT node FROM snowkey_nodes WHERE holder <> '' AND reserved_through_ms >= strftime('%s', 'now') * 1000;
DROP TABLE snowkey_live;
DROP TABLE snowkey_settings;
DROP TABLE snowkey_nodes;
DROP TABLE snowkey_migrations;
