-- snowkey's generator inside the database, and the functions that turn IDs into times and back. They raise
-- an error until `snowkey init --nodes A-B` has given the database a range.
--
-- This file records itself in snowkey_migrations, so it may run twice, at once, or from any goose folder.

-- +goose NO TRANSACTION
-- +goose Up
-- The generator's only state is this table's AUTO_INCREMENT counter, which holds tick * stride + sequence. It
-- only moves forward, no rollback touches it, and InnoDB logs it. A draw inserts a row and deletes it; a jump does
-- the same with a stated value, which is never used as an ID. The session is in the key so that two jumps to one
-- value do not wait for each other. A SEQUENCE would be faster, but SETVAL takes only literals.
CREATE TABLE IF NOT EXISTS snowkey_counter (
    ticket  BIGINT          NOT NULL AUTO_INCREMENT,
    session BIGINT UNSIGNED NOT NULL,
    PRIMARY KEY (ticket, session)
) ENGINE = InnoDB;

-- One row stays, since with unique_checks and foreign_key_checks off an insert into an empty table locks all of it.
INSERT IGNORE INTO snowkey_counter VALUES (-1, 0);

-- A server with the binary log on refuses a function that declares MODIFIES SQL DATA; this one adds no row.
-- LAST_INSERT_ID() holds the value drawn, and the server restores the caller's when the function returns.
-- +goose StatementBegin
CREATE FUNCTION IF NOT EXISTS snowkey_next_id() RETURNS BIGINT
NOT DETERMINISTIC READS SQL DATA SQL SECURITY DEFINER
BEGIN
    DECLARE stride, tick_shift, low_shift, node_bits, last_tick, tick BIGINT;
    DECLARE EXIT HANDLER FOR NOT FOUND
        SIGNAL SQLSTATE '55000'
            SET MESSAGE_TEXT = 'snowkey: this database has no node range; run snowkey init --nodes A-B';

    IF @@insert_id <> 0 THEN
        SIGNAL SQLSTATE '55000'
            SET MESSAGE_TEXT = 'snowkey: insert_id would take the place of the counter; set it to 0';
    END IF;

    -- A locking read sees the current range, and does not start the caller's snapshot early.
    SELECT s.max_sequence + 1, s.time_shift, s.sequence_shift, s.first_node << s.node_shift, s.max_tick,
           GREATEST(FLOOR((@@timestamp * 1000 - s.epoch_ms) / s.unit_ms), s.min_tick)
    INTO stride, tick_shift, low_shift, node_bits, last_tick, tick
    FROM snowkey_settings AS s LIMIT 1 LOCK IN SHARE MODE;

    -- Each DELETE names one whole key. Any wider condition, even an IN list, takes gap locks and can deadlock.
    INSERT INTO snowkey_counter VALUES (NULL, CONNECTION_ID());
    DELETE FROM snowkey_counter WHERE ticket = LAST_INSERT_ID() AND session = CONNECTION_ID();

    IF LAST_INSERT_ID() DIV stride < tick THEN
        -- A session can set its own timestamp, and must not take the counter into the future with it.
        IF NOW(6) > SYSDATE(6) THEN
            SELECT GREATEST((UNIX_TIMESTAMP(SYSDATE(3)) * 1000 - epoch_ms) DIV unit_ms, min_tick)
            INTO tick FROM snowkey_settings WHERE id = 1 LOCK IN SHARE MODE;
        END IF;
        -- The sequence keeps its low bits from tick to tick, so that id % n is spread at low rates.
        SET tick = tick * stride + (LAST_INSERT_ID() & ((stride - 1) >> 4)) - 1;
        INSERT INTO snowkey_counter VALUES (tick, CONNECTION_ID());
        DELETE FROM snowkey_counter WHERE ticket = tick AND session = CONNECTION_ID();
        INSERT INTO snowkey_counter VALUES (NULL, CONNECTION_ID());
        DELETE FROM snowkey_counter WHERE ticket = LAST_INSERT_ID() AND session = CONNECTION_ID();
    END IF;

    IF LAST_INSERT_ID() % stride = stride - 1 OR LAST_INSERT_ID() DIV stride > last_tick
        OR @@binlog_format = 'STATEMENT' THEN
        IF @@binlog_format = 'STATEMENT' AND @@log_bin AND @@sql_log_bin THEN
            SIGNAL SQLSTATE '55000'
                SET MESSAGE_TEXT = 'snowkey: a replica would make other IDs; set binlog_format to ROW or MIXED';
        ELSEIF LAST_INSERT_ID() DIV stride > last_tick THEN
            SIGNAL SQLSTATE '22003' SET MESSAGE_TEXT = 'snowkey: the layout has run out of time bits';
        ELSEIF LAST_INSERT_ID() % stride = stride - 1 THEN
            -- Whoever draws a tick's last value waits for the tick to end, so that the counter does not outrun the
            -- clock. The wait is bounded, since the clock may have stepped back.
            BEGIN
                DECLARE wait_ms DOUBLE;
                SELECT LEAST(epoch_ms + (LAST_INSERT_ID() DIV stride + 1) * unit_ms - UNIX_TIMESTAMP(SYSDATE(6)) * 1000,
                             unit_ms + 100)
                INTO wait_ms FROM snowkey_settings WHERE id = 1 LOCK IN SHARE MODE;
                DO SLEEP(GREATEST(wait_ms, 0) / 1000);
            END;
        END IF;
    END IF;
    RETURN (LAST_INSERT_ID() DIV stride) << tick_shift | node_bits | (LAST_INSERT_ID() % stride) << low_shift;
END;
-- +goose StatementEnd

-- The functions below take and give times in UTC, whatever the session's time zone.

-- +goose StatementBegin
CREATE FUNCTION IF NOT EXISTS snowkey_id_time(snowflake BIGINT) RETURNS DATETIME(3)
DETERMINISTIC READS SQL DATA SQL SECURITY DEFINER
BEGIN
    DECLARE ms, fits BIGINT;
    DECLARE EXIT HANDLER FOR NOT FOUND
        SIGNAL SQLSTATE '55000'
            SET MESSAGE_TEXT = 'snowkey: this database has no node range; run snowkey init --nodes A-B';
    IF snowflake IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT snowflake >= 0 AND snowflake >> time_shift <= max_tick,
           epoch_ms + LEAST(snowflake >> time_shift, max_tick) * unit_ms
    INTO fits, ms FROM snowkey_settings WHERE id = 1;
    IF NOT fits THEN
        SIGNAL SQLSTATE '22003' SET MESSAGE_TEXT = 'snowkey: the number is not an ID of the layout of this database';
    END IF;
    RETURN TIMESTAMP '1970-01-01 00:00:00' + INTERVAL ms * 1000 MICROSECOND;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION IF NOT EXISTS snowkey_min_id(moment DATETIME(6)) RETURNS BIGINT
DETERMINISTIC READS SQL DATA SQL SECURITY DEFINER
BEGIN
    DECLARE us BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', moment);
    DECLARE tick, last_tick, shift, early BIGINT;
    DECLARE EXIT HANDLER FOR NOT FOUND
        SIGNAL SQLSTATE '55000'
            SET MESSAGE_TEXT = 'snowkey: this database has no node range; run snowkey init --nodes A-B';
    IF moment IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT us < epoch_ms * 1000, (us DIV 1000 - epoch_ms) DIV unit_ms, max_tick, time_shift
    INTO early, tick, last_tick, shift FROM snowkey_settings WHERE id = 1;
    IF us IS NULL OR early OR tick > last_tick THEN
        SIGNAL SQLSTATE '22008' SET MESSAGE_TEXT = 'snowkey: the time is outside the years of the layout';
    END IF;
    RETURN tick << shift;
END;
-- +goose StatementEnd

CREATE FUNCTION IF NOT EXISTS snowkey_max_id(moment DATETIME(6)) RETURNS BIGINT
DETERMINISTIC READS SQL DATA SQL SECURITY DEFINER
RETURN snowkey_min_id(moment) | (SELECT (1 << time_shift) - 1 FROM snowkey_settings WHERE id = 1);

INSERT IGNORE INTO snowkey_migrations VALUES (2);
COMMIT;

-- +goose Down
DROP FUNCTION IF EXISTS snowkey_max_id;
DROP FUNCTION IF EXISTS snowkey_min_id;
DROP FUNCTION IF EXISTS snowkey_id_time;
DROP FUNCTION IF EXISTS snowkey_next_id;
DROP TABLE IF EXISTS snowkey_counter;
DELETE FROM snowkey_migrations WHERE version = 2;
