-- snowkey format 1 engine mysql migration 798ed032 step 1 of 7 check
--
-- Check that the schema is the planned one, and that this account may change it.
-- Locks: none.

-- +goose NO TRANSACTION
-- +goose Up
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Takes the runner's lock, which lasts as long as the connection.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_lock() SQL SECURITY INVOKER
BEGIN
    IF NOT IS_USED_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40))) <=> CONNECTION_ID() THEN
        IF NOT GET_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40)), 5) <=> 1 THEN
            SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45002,
                MESSAGE_TEXT = 'another migration is running in this database; wait for it, or stop it';
        END IF;
    END IF;
    IF IS_FREE_LOCK(CONCAT('snowkey_798ed032_', LEFT(SHA2(DATABASE(), 256), 40))) THEN
        DO GET_LOCK(CONCAT('snowkey_798ed032_', LEFT(SHA2(DATABASE(), 256), 40)), 0);
    END IF;
END;
-- +goose StatementEnd

CALL snowkey_798ed032_lock();

-- Where the migration stands, and how hard it may press. It stays as a record.
-- +goose StatementBegin
CREATE TABLE IF NOT EXISTS snowkey_798ed032_control (
    id             TINYINT      NOT NULL PRIMARY KEY,
    format         INT          NOT NULL DEFAULT 1,
    steps_done     INT          NOT NULL DEFAULT 0,
    -- What the next step is doing.
    object         VARCHAR(64)  NOT NULL DEFAULT '',
    rows_done      BIGINT       NOT NULL DEFAULT 0,
    rows_total     BIGINT       NOT NULL DEFAULT 0,
    waiting_for    VARCHAR(200) NOT NULL DEFAULT '',
    -- Settings, which may be changed while the migration runs.
    batch_ms       BIGINT       NOT NULL DEFAULT 100,
    pause_ms       BIGINT       NOT NULL DEFAULT 0,
    max_lag_ms     BIGINT       NOT NULL DEFAULT 10000,
    lock_timeout_s BIGINT       NOT NULL DEFAULT 1,
    lock_wait_ms   BIGINT       NOT NULL DEFAULT 300000,
    -- Batches wait until held_until. snowkey migrate up sets it while a replica's heartbeat is old. Times are UTC.
    heartbeat      DATETIME(6),
    held_until     DATETIME(6),
    held_for       VARCHAR(200) NOT NULL DEFAULT ''
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
-- +goose StatementEnd

INSERT INTO snowkey_798ed032_control (id) VALUES (1) ON DUPLICATE KEY UPDATE id = id;

-- Takes the runner's lock, which lasts as long as the connection.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_lock() SQL SECURITY INVOKER
BEGIN
    IF NOT IS_USED_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40))) <=> CONNECTION_ID() THEN
        IF NOT GET_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40)), 5) <=> 1 THEN
            SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45002,
                MESSAGE_TEXT = 'another migration is running in this database; wait for it, or stop it';
        END IF;
    END IF;
    IF IS_FREE_LOCK(CONCAT('snowkey_798ed032_', LEFT(SHA2(DATABASE(), 256), 40))) THEN
        DO GET_LOCK(CONCAT('snowkey_798ed032_', LEFT(SHA2(DATABASE(), 256), 40)), 0);
    END IF;
END;
-- +goose StatementEnd

-- Sets the session up for a step, and refuses one that is out of turn.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_enter(step INT, creation_mode TEXT) SQL SECURITY INVOKER
BEGIN
    DECLARE done, witnesses, timeout_s BIGINT;
    IF creation_mode <> 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION' THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45003,
            MESSAGE_TEXT = 'the connection was replaced in the middle of a step; run the command again';
    END IF;
    CALL snowkey_798ed032_lock();
    SET SESSION autocommit = 1, time_zone = '+00:00', foreign_key_checks = 1, unique_checks = 1,
        sql_safe_updates = 0, innodb_lock_wait_timeout = 1, group_concat_max_len = 1048576,
        information_schema_stats_expiry = 0;
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT c.steps_done, c.lock_timeout_s INTO done, timeout_s FROM snowkey_798ed032_control AS c;
    SET SESSION lock_wait_timeout = timeout_s;
    SELECT COUNT(*) INTO witnesses FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'snowkey_798ed032_swapped5';
    IF step < 5 AND (done >= 5 OR witnesses > 0) OR step = 5 AND done > step THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'the swap has been made, and is one way; up runs any step that is left';
    END IF;
    IF done < step - 1 OR done > step AND step > 4 THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'goose and snowkey_798ed032_control disagree on which steps are done; if down was interrupted, finish it';
    END IF;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_finish(step INT) SQL SECURITY INVOKER
UPDATE snowkey_798ed032_control
SET steps_done = GREATEST(steps_done, step), object = '', rows_done = 0, rows_total = 0, waiting_for = ''
WHERE id = 1;
-- +goose StatementEnd

-- Rests after a lock timeout, or gives up.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_back_off(since DATETIME(6)) SQL SECURITY INVOKER
BEGIN
    DECLARE waited_ms, limit_ms BIGINT;
    ROLLBACK;
    SET waited_ms = TIMESTAMPDIFF(MICROSECOND, since, NOW(6)) DIV 1000;
    SELECT c.lock_wait_ms INTO limit_ms FROM snowkey_798ed032_control AS c;
    IF waited_ms >= limit_ms THEN
        SET SESSION foreign_key_checks = 1;
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45004,
            MESSAGE_TEXT = 'gave up waiting for a lock; end the long transaction that holds it, and run the command again';
    END IF;
    IF waited_ms > 500 THEN
        UPDATE snowkey_798ed032_control SET waiting_for = 'a lock that another transaction holds' WHERE id = 1;
    END IF;
    -- The pause lets whoever queued behind the attempt catch up. A result ends the CALL if its client is gone.
    SELECT SLEEP(LEAST(waited_ms + 2, 3000) / 1000) AS paused;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_execute(statement_text TEXT CHARACTER SET utf8mb4) SQL SECURITY INVOKER
BEGIN
    SET @snowkey_sql = statement_text;
    PREPARE snowkey_statement FROM @snowkey_sql;
    EXECUTE snowkey_statement;
    DEALLOCATE PREPARE snowkey_statement;
END;
-- +goose StatementEnd

-- Drops the foreign keys of a shadow or an old table.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_drop_keys(wanted VARCHAR(64) CHARACTER SET utf8mb3) SQL SECURITY INVOKER
BEGIN
    DECLARE clauses TEXT CHARACTER SET utf8mb4;
    SELECT GROUP_CONCAT('DROP FOREIGN KEY `', REPLACE(constraint_name, '`', '``'), '`' SEPARATOR ', ') INTO clauses
    FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND table_name = wanted;
    IF clauses IS NOT NULL THEN
        CALL snowkey_798ed032_execute(CONCAT('ALTER TABLE ', wanted, ' ', clauses, ', ALGORITHM = INPLACE'));
    END IF;
END;
-- +goose StatementEnd

-- Hashes a table's definition.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_fingerprint(wanted VARCHAR(64) CHARACTER SET utf8mb3, OUT outline_hash BIGINT, OUT detail_hash BIGINT) SQL SECURITY INVOKER
BEGIN
    SELECT BIT_XOR(CAST(CONV(LEFT(SHA2(part.outline, 256), 15), 16, 10) AS UNSIGNED) * (part.outline <> '')),
        BIT_XOR(CAST(CONV(LEFT(SHA2(part.detail, 256), 15), 16, 10) AS UNSIGNED))
    INTO outline_hash, detail_hash
    FROM (
        SELECT CAST(CONCAT('column ', column_name) AS BINARY) AS outline,
            CONCAT_WS('|', CAST(column_name AS BINARY), ordinal_position, column_type, is_nullable, column_default,
                collation_name, extra, generation_expression, column_comment) AS detail
        FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = wanted
        UNION ALL
        SELECT '', CONCAT_WS('|', CAST(index_name AS BINARY), seq_in_index, column_name, non_unique, sub_part,
            collation, index_type, index_comment, is_visible, expression)
        FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = wanted
        UNION ALL
        SELECT CAST(CONCAT('key ', constraint_name, ordinal_position) AS BINARY),
            CONCAT_WS('|', CAST(constraint_name AS BINARY), ordinal_position, column_name, referenced_table_name,
                referenced_column_name)
        FROM information_schema.key_column_usage
        WHERE table_schema = DATABASE() AND table_name = wanted AND referenced_table_name IS NOT NULL
        UNION ALL
        SELECT '', CONCAT_WS('|', CAST(constraint_name AS BINARY), delete_rule, update_rule)
        FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND table_name = wanted
        UNION ALL
        SELECT '', CONCAT_WS('|', CAST(constraint_name AS BINARY), check_clause, enforced)
        FROM information_schema.table_constraints
        JOIN information_schema.check_constraints USING (constraint_schema, constraint_name)
        WHERE table_schema = DATABASE() AND table_name = wanted AND constraint_type = 'CHECK'
        UNION ALL
        SELECT CAST(CONCAT('trigger ', trigger_name) AS BINARY),
            CONCAT_WS('|', CAST(trigger_name AS BINARY), action_timing, event_manipulation, definer, sql_mode,
                collation_connection, action_statement,
                ROW_NUMBER() OVER (PARTITION BY action_timing, event_manipulation ORDER BY action_order))
        FROM information_schema.triggers
        WHERE event_object_schema = DATABASE() AND event_object_table = wanted
            AND trigger_name NOT REGEXP '^snowkey_[0-9a-f]{8}_'
        UNION ALL
        SELECT '', CONCAT_WS('|', CAST(engine AS BINARY), table_type, table_collation, create_options, table_comment)
        FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = wanted
    ) AS part;
END;
-- +goose StatementEnd

-- Refuses a schema that has changed.
DROP PROCEDURE IF EXISTS snowkey_798ed032_as_planned;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_as_planned() SQL SECURITY INVOKER
BEGIN
    DECLARE outline, detail, strangers BIGINT;
    CALL snowkey_798ed032_fingerprint('notes', outline, detail);
    IF detail <> 103846882256993862 THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'notes has changed since the plan was made; undo the change, or run down and plan again';
    END IF;
    SELECT COUNT(*) INTO strangers FROM information_schema.key_column_usage
    WHERE referenced_table_schema = DATABASE() AND (referenced_table_name = 'notes')
        AND NOT (table_schema = DATABASE() AND table_name IN ('notes'));
    IF strangers > 0 THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'a foreign key that the plan does not know points at its tables; drop it, or run down and plan again';
    END IF;
END;
-- +goose StatementEnd

-- Refuses unless every new ID will be above every old one.
DROP PROCEDURE IF EXISTS snowkey_798ed032_ready_to_switch;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_ready_to_switch() SQL SECURITY INVOKER
BEGIN
    DECLARE found, highest BIGINT;
    SELECT COUNT(*) INTO found FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'snowkey_settings';
    IF found THEN
        SELECT COUNT(*) INTO found FROM snowkey_settings;
    END IF;
    IF found THEN
        SELECT COUNT(*) INTO found FROM information_schema.routines
        WHERE routine_schema = DATABASE() AND routine_name = 'snowkey_next_id';
    END IF;
    IF NOT found THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'this database has no generator or no node range; run snowkey init --nodes A-B';
    END IF;
    SELECT GREATEST(COALESCE(MAX(t.`id`), 0), 0) INTO highest FROM `notes` AS t;
    SELECT highest >> s.time_shift > (FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000) - s.epoch_ms) DIV s.unit_ms
    INTO found FROM snowkey_settings AS s;
    IF found THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'notes.id holds a key above today''s Snowflakes; give those rows smaller keys first';
    END IF;
END;
-- +goose StatementEnd

DROP PROCEDURE IF EXISTS snowkey_798ed032_check;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_check() SQL SECURITY INVOKER
BEGIN
    DECLARE found BIGINT;
    CALL snowkey_798ed032_enter(1, @@sql_mode);
    SELECT COUNT(*) INTO found FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name REGEXP '^snowkey_[0-9a-f]{8}_progress$'
        AND table_name <> 'snowkey_798ed032_progress';
    IF found > 0 THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'another migration is half run in this database; finish it with up, or undo it with down';
    END IF;
    IF @@log_bin AND 'STATEMENT' IN (@@global.binlog_format, @@session.binlog_format) THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT = 'binlog_format is STATEMENT; set it to ROW';
    END IF;
    CALL snowkey_798ed032_as_planned();
    CALL snowkey_798ed032_ready_to_switch();
END;
-- +goose StatementEnd

CALL snowkey_798ed032_check();

-- Try the privileges on an empty table. The definer of a trigger needs SELECT, UPDATE and TRIGGER on the
-- whole database.
DROP TABLE IF EXISTS snowkey_798ed032_probe;

CREATE TABLE snowkey_798ed032_probe (id TINYINT PRIMARY KEY) ENGINE = InnoDB;

-- +goose StatementBegin
CREATE DEFINER = CURRENT_USER TRIGGER snowkey_798ed032_probe1 BEFORE INSERT ON snowkey_798ed032_probe FOR EACH ROW
SET NEW.id = (SELECT id FROM snowkey_798ed032_control WHERE id = NEW.id);
-- +goose StatementEnd

INSERT INTO snowkey_798ed032_probe VALUES (1);

DELETE FROM snowkey_798ed032_probe WHERE id = 1;

ALTER TABLE snowkey_798ed032_probe ADD FOREIGN KEY (id) REFERENCES snowkey_798ed032_control (id);

LOCK TABLES snowkey_798ed032_probe WRITE;

UNLOCK TABLES;

DROP TABLE snowkey_798ed032_probe;

CALL snowkey_798ed032_finish(1);

-- +goose Down
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Takes the runner's lock, which lasts as long as the connection.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_lock() SQL SECURITY INVOKER
BEGIN
    IF NOT IS_USED_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40))) <=> CONNECTION_ID() THEN
        IF NOT GET_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40)), 5) <=> 1 THEN
            SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45002,
                MESSAGE_TEXT = 'another migration is running in this database; wait for it, or stop it';
        END IF;
    END IF;
    IF IS_FREE_LOCK(CONCAT('snowkey_798ed032_', LEFT(SHA2(DATABASE(), 256), 40))) THEN
        DO GET_LOCK(CONCAT('snowkey_798ed032_', LEFT(SHA2(DATABASE(), 256), 40)), 0);
    END IF;
END;
-- +goose StatementEnd

DROP PROCEDURE IF EXISTS snowkey_798ed032_retreat;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_retreat() SQL SECURITY INVOKER
BEGIN
    DECLARE found BIGINT;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
        ROLLBACK;
        SET SESSION foreign_key_checks = 1;
        RESIGNAL;
    END;
    CALL snowkey_798ed032_lock();
    SELECT COUNT(*) INTO found FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'snowkey_798ed032_control';
    IF found THEN
        SELECT COUNT(*) INTO found FROM snowkey_798ed032_control AS c WHERE c.steps_done > 2;
    END IF;
    IF found THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'later steps have run than goose knows of; run up to record them';
    END IF;
    SET SESSION foreign_key_checks = 0, lock_wait_timeout = 1;
    DROP TABLE IF EXISTS snowkey_798ed032_new1_notes,
        snowkey_798ed032_gate,
        snowkey_798ed032_open_gate,
        snowkey_798ed032_progress,
        snowkey_798ed032_probe;
    SET SESSION foreign_key_checks = 1;
END;
-- +goose StatementEnd

CALL snowkey_798ed032_retreat();

DROP PROCEDURE IF EXISTS snowkey_798ed032_lock;

DROP PROCEDURE IF EXISTS snowkey_798ed032_enter;

DROP PROCEDURE IF EXISTS snowkey_798ed032_finish;

DROP PROCEDURE IF EXISTS snowkey_798ed032_back_off;

DROP PROCEDURE IF EXISTS snowkey_798ed032_execute;

DROP PROCEDURE IF EXISTS snowkey_798ed032_drop_keys;

DROP PROCEDURE IF EXISTS snowkey_798ed032_fingerprint;

DROP PROCEDURE IF EXISTS snowkey_798ed032_as_planned;

DROP PROCEDURE IF EXISTS snowkey_798ed032_ready_to_switch;

DROP PROCEDURE IF EXISTS snowkey_798ed032_check;

DROP PROCEDURE IF EXISTS snowkey_798ed032_expand;

DROP PROCEDURE IF EXISTS snowkey_798ed032_pace;

DROP PROCEDURE IF EXISTS snowkey_798ed032_begin_measure;

DROP PROCEDURE IF EXISTS snowkey_798ed032_confirm;

DROP PROCEDURE IF EXISTS snowkey_798ed032_walk1;

DROP PROCEDURE IF EXISTS snowkey_798ed032_repair;

DROP PROCEDURE IF EXISTS snowkey_798ed032_seal;

DROP PROCEDURE IF EXISTS snowkey_798ed032_unchanged;

DROP PROCEDURE IF EXISTS snowkey_798ed032_verify;

DROP PROCEDURE IF EXISTS snowkey_798ed032_carry_counter;

DROP PROCEDURE IF EXISTS snowkey_798ed032_swap;

DROP PROCEDURE IF EXISTS snowkey_798ed032_undo;

DROP PROCEDURE IF EXISTS snowkey_798ed032_release;

DROP PROCEDURE IF EXISTS snowkey_798ed032_retreat;

DROP TABLE IF EXISTS snowkey_798ed032_control;

-- +goose StatementBegin
DO RELEASE_LOCK(CONCAT('snowkey_798ed032_', LEFT(SHA2(DATABASE(), 256), 40))),
    RELEASE_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40)));
-- +goose StatementEnd
