-- snowkey's generator inside the database, and the functions that turn IDs into times and back. They raise
-- an error until `snowkey init --nodes A-B` has given the database a range.
--
-- This file records itself in snowkey_migrations, so it may run twice, at once, or from any goose folder.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS snowkey_counter (
    ticket  BIGINT          NOT NULL AUTO_INCREMENT,
    session BIGINT UNSIGNED NOT NULL,
    PRIMARY KEY (ticket, session)
) ENGINE = InnoDB;

-- +goose StatementBegin
CREATE FUNCTION IF NOT EXISTS snowkey_next_id() RETURNS BIGINT
NOT DETERMINISTIC READS SQL DATA SQL SECURITY DEFINER
BEGIN
    DECLARE tick, stride, tick_shift, low_shift, node_bits BIGINT;
    DECLARE EXIT HANDLER FOR NOT FOUND
        SIGNAL SQLSTATE '55000'
            SET MESSAGE_TEXT = 'snowkey: this database has no node range; run snowkey init --nodes A-B';

    SELECT s.max_sequence + 1, s.time_shift, s.sequence_shift, s.first_node << s.node_shift,
           LEAST(GREATEST((FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000) - s.epoch_ms) DIV s.unit_ms, s.min_tick), s.max_tick)
    INTO stride, tick_shift, low_shift, node_bits, tick
    FROM snowkey_settings AS s WHERE s.id = 1 LOCK IN SHARE MODE;

    INSERT INTO snowkey_counter VALUES (NULL, CONNECTION_ID());
    DELETE FROM snowkey_counter WHERE ticket = LAST_INSERT_ID() AND session = CONNECTION_ID();
    IF LAST_INSERT_ID() DIV stride < tick THEN
        SET tick = tick * stride + (LAST_INSERT_ID() & (stride - 1) >> 4) - 1;
        INSERT INTO snowkey_counter VALUES (tick, CONNECTION_ID());
        DELETE FROM snowkey_counter WHERE ticket = tick AND session = CONNECTION_ID();
        INSERT INTO snowkey_counter VALUES (NULL, CONNECTION_ID());
        DELETE FROM snowkey_counter WHERE ticket = LAST_INSERT_ID() AND session = CONNECTION_ID();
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
