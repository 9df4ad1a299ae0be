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

-- A server with the binary log on refuses a function that declares MODIFIES SQL DATA; this one leaves no row.
-- LAST_INSERT_ID() holds the value drawn, and the server restores the caller's when the function returns.
-- +goose StatementBegin
CREATE FUNCTION IF NOT EXISTS snowkey_next_id() RETURNS BIGINT
NOT DETERMINISTIC READS SQL DATA SQL SECURITY DEFINER
BEGIN
    DECLARE EXIT HANDLER FOR NOT FOUND
        SIGNAL SQLSTATE '55000'
            SET MESSAGE_TEXT = 'snowkey: this database has no node range; run snowkey init --nodes A-B';

    IF @@insert_id <> 0 THEN
        SIGNAL SQLSTATE '55000'
            SET MESSAGE_TEXT = 'snowkey: insert_id would take the place of the counter; set it to 0';
    END IF;

    -- Reading the settings would be a fifth of an insert's cost, so a session keeps them for a tenth of a second.
    -- An earlier range's node is safe to use meanwhile: it is never leased, and the counter is the same.
    -- The reads lock so that they see the current range, and do not start the caller's snapshot early.
    IF NOT (@snowkey_read_for <=> CONCAT(SYSDATE(1), DATABASE())) THEN
        IF @@binlog_format = 'STATEMENT' AND @@log_bin AND @@sql_log_bin THEN
            SIGNAL SQLSTATE '55000'
                SET MESSAGE_TEXT = 'snowkey: a replica would make other IDs; set binlog_format to ROW or MIXED';
        END IF;
        SELECT CONCAT(SYSDATE(1), DATABASE()), max_sequence + 1, time_shift, sequence_shift, first_node << node_shift,
               epoch_ms, unit_ms, min_tick, max_tick
        INTO @snowkey_read_for, @snowkey_stride, @snowkey_tick_shift, @snowkey_low_shift, @snowkey_node_bits,
             @snowkey_epoch_ms, @snowkey_unit_ms, @snowkey_min_tick, @snowkey_max_tick
        FROM snowkey_settings LIMIT 1 LOCK IN SHARE MODE;
    END IF;

    INSERT INTO snowkey_counter VALUES (NULL, CONNECTION_ID());
    DELETE FROM snowkey_counter WHERE ticket = LAST_INSERT_ID() AND session = CONNECTION_ID();

    IF LAST_INSERT_ID() DIV @snowkey_stride
        < GREATEST(FLOOR((@@timestamp * 1000 - @snowkey_epoch_ms) / @snowkey_unit_ms), @snowkey_min_tick) THEN
        BEGIN
            DECLARE target BIGINT;
            -- A session can set its own variables and timestamp, so neither may take the counter into the future.
            -- The sequence keeps its low bits from tick to tick, so that id % n is spread at low rates.
            SELECT GREATEST(CAST(FLOOR((IF(NOW(6) > SYSDATE(6), UNIX_TIMESTAMP(SYSDATE(6)), @@timestamp) * 1000
                                        - epoch_ms) / unit_ms) AS SIGNED), min_tick, 1) * (max_sequence + 1)
                   + ((LAST_INSERT_ID() - 1) & (max_sequence >> 4)) - 1,
                   first_node << node_shift
            INTO target, @snowkey_node_bits FROM snowkey_settings LIMIT 1 LOCK IN SHARE MODE;
            INSERT INTO snowkey_counter VALUES (target, CONNECTION_ID()), (NULL, CONNECTION_ID());
            DELETE FROM snowkey_counter WHERE ticket = target AND session = CONNECTION_ID();
            DELETE FROM snowkey_counter WHERE ticket = LAST_INSERT_ID() AND session = CONNECTION_ID();
        END;
    END IF;

    IF LAST_INSERT_ID() DIV @snowkey_stride > @snowkey_max_tick THEN
        SIGNAL SQLSTATE '22003' SET MESSAGE_TEXT = 'snowkey: the layout has run out of time bits';
    ELSEIF (LAST_INSERT_ID() + 1) % @snowkey_stride = 0 THEN
        -- Whoever draws a tick's last value waits for the tick to end, so that the counter does not outrun the
        -- clock. The wait is bounded, since the clock may have stepped back.
        DO SLEEP(GREATEST(0, LEAST(@snowkey_unit_ms + 100,
            @snowkey_epoch_ms + (LAST_INSERT_ID() + 1) DIV @snowkey_stride * @snowkey_unit_ms
            - UNIX_TIMESTAMP(SYSDATE(6)) * 1000)) / 1000);
    END IF;
    RETURN (LAST_INSERT_ID() DIV @snowkey_stride) << @snowkey_tick_shift | @snowkey_node_bits
        | (LAST_INSERT_ID() % @snowkey_stride) << @snowkey_low_shift;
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
