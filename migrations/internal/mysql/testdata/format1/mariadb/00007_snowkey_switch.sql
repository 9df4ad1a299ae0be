-- snowkey format 1 engine mariadb migration 4a3560cc step 7 of 7 switch
--
-- Give a Snowflake to each new row that comes without a key.
-- Locks: each table for an instant, after a wait of up to the lock timeout.

-- +goose NO TRANSACTION
-- +goose Up
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Takes the runner's lock, which lasts as long as the connection.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_4a3560cc_lock() SQL SECURITY INVOKER
BEGIN
    IF NOT IS_USED_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40))) <=> CONNECTION_ID() THEN
        IF NOT GET_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40)), 5) <=> 1 THEN
            SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45002,
                MESSAGE_TEXT = 'another migration is running in this database; wait for it, or stop it';
        END IF;
    END IF;
    IF IS_FREE_LOCK(CONCAT('snowkey_4a3560cc_', LEFT(SHA2(DATABASE(), 256), 40))) THEN
        DO GET_LOCK(CONCAT('snowkey_4a3560cc_', LEFT(SHA2(DATABASE(), 256), 40)), 0);
    END IF;
END;
-- +goose StatementEnd

-- Sets the session up for a step, and refuses one that is out of turn.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_4a3560cc_enter(step INT, creation_mode TEXT) SQL SECURITY INVOKER
BEGIN
    DECLARE done, witnesses, timeout_s BIGINT;
    IF creation_mode <> 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION' THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45003,
            MESSAGE_TEXT = 'the connection was replaced in the middle of a step; run the command again';
    END IF;
    CALL snowkey_4a3560cc_lock();
    SET SESSION autocommit = 1, time_zone = '+00:00', foreign_key_checks = 1, unique_checks = 1,
        sql_safe_updates = 0, innodb_lock_wait_timeout = 1, group_concat_max_len = 1048576,
        max_statement_time = 0;
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT c.steps_done, c.lock_timeout_s INTO done, timeout_s FROM snowkey_4a3560cc_control AS c;
    SET SESSION lock_wait_timeout = timeout_s;
    SELECT COUNT(*) INTO witnesses FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'snowkey_4a3560cc_swapped5';
    IF step < 5 AND (done >= 5 OR witnesses > 0) OR step = 5 AND done > step THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'the swap has been made, and is one way; up runs any step that is left';
    END IF;
    IF done < step - 1 OR done > step AND step > 4 THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'goose and snowkey_4a3560cc_control disagree on which steps are done; if down was interrupted, finish it';
    END IF;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_4a3560cc_finish(step INT) SQL SECURITY INVOKER
UPDATE snowkey_4a3560cc_control
SET steps_done = GREATEST(steps_done, step), object = '', rows_done = 0, rows_total = 0, waiting_for = ''
WHERE id = 1;
-- +goose StatementEnd

-- Rests after a lock timeout, or gives up.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_4a3560cc_back_off(since DATETIME(6)) SQL SECURITY INVOKER
BEGIN
    DECLARE waited_ms, limit_ms BIGINT;
    ROLLBACK;
    SET waited_ms = TIMESTAMPDIFF(MICROSECOND, since, NOW(6)) DIV 1000;
    SELECT c.lock_wait_ms INTO limit_ms FROM snowkey_4a3560cc_control AS c;
    IF waited_ms >= limit_ms THEN
        SET SESSION foreign_key_checks = 1;
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45004,
            MESSAGE_TEXT = 'gave up waiting for a lock; end the long transaction that holds it, and run the command again';
    END IF;
    IF waited_ms > 500 THEN
        UPDATE snowkey_4a3560cc_control SET waiting_for = 'a lock that another transaction holds' WHERE id = 1;
    END IF;
    -- The pause lets whoever queued behind the attempt catch up. A result ends the CALL if its client is gone.
    SELECT SLEEP(LEAST(waited_ms + 2, 3000) / 1000) AS paused;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_4a3560cc_execute(statement_text TEXT CHARACTER SET utf8mb4) SQL SECURITY INVOKER
BEGIN
    SET @snowkey_sql = statement_text;
    PREPARE snowkey_statement FROM @snowkey_sql;
    EXECUTE snowkey_statement;
    DEALLOCATE PREPARE snowkey_statement;
END;
-- +goose StatementEnd

-- Drops the foreign keys of a shadow or an old table.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_4a3560cc_drop_keys(wanted VARCHAR(64) CHARACTER SET utf8mb3) SQL SECURITY INVOKER
BEGIN
    DECLARE clauses TEXT CHARACTER SET utf8mb4;
    SELECT GROUP_CONCAT('DROP FOREIGN KEY `', REPLACE(constraint_name, '`', '``'), '`' SEPARATOR ', ') INTO clauses
    FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND table_name = wanted;
    IF clauses IS NOT NULL THEN
        CALL snowkey_4a3560cc_execute(CONCAT('ALTER TABLE ', wanted, ' ', clauses, ', ALGORITHM = INPLACE'));
    END IF;
END;
-- +goose StatementEnd

CALL snowkey_4a3560cc_enter(7, @@sql_mode);

-- Refuses unless every new ID will be above every old one.
DROP PROCEDURE IF EXISTS snowkey_4a3560cc_ready_to_switch;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_4a3560cc_ready_to_switch() SQL SECURITY INVOKER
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

CALL snowkey_4a3560cc_ready_to_switch();

-- Drops a trigger that was created under the wrong settings, and stops.
DROP PROCEDURE IF EXISTS snowkey_4a3560cc_confirm;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_4a3560cc_confirm(wanted VARCHAR(64) CHARACTER SET utf8mb3, settings TEXT) SQL SECURITY INVOKER
BEGIN
    DECLARE found BIGINT;
    SELECT COUNT(*) INTO found FROM information_schema.triggers
    WHERE trigger_schema = DATABASE() AND trigger_name = wanted
        AND CAST(CONCAT(sql_mode, ' ', collation_connection) AS BINARY) = CAST(settings AS BINARY);
    IF NOT found THEN
        CASE CAST(wanted AS BINARY)
            WHEN 'snowkey_assign_4a3560cc_1_notes' THEN DROP TRIGGER IF EXISTS `snowkey_assign_4a3560cc_1_notes`;
        END CASE;
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45003,
            MESSAGE_TEXT = 'the connection was replaced in the middle of a step; run the command again';
    END IF;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `snowkey_assign_4a3560cc_1_notes` BEFORE INSERT ON `notes` FOR EACH ROW
IF NEW.`id` IS NULL OR NEW.`id` = 0 THEN
    SET NEW.`id` = snowkey_next_id();
END IF;
-- +goose StatementEnd

CALL snowkey_4a3560cc_confirm('snowkey_assign_4a3560cc_1_notes', 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION utf8mb4_general_ci');

CALL snowkey_4a3560cc_finish(7);

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_lock;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_enter;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_finish;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_back_off;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_execute;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_drop_keys;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_fingerprint;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_as_planned;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_ready_to_switch;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_check;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_expand;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_pace;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_begin_measure;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_confirm;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_walk1;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_repair;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_seal;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_unchanged;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_verify;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_carry_counter;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_swap;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_undo;

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_release;

-- +goose StatementBegin
DO RELEASE_LOCK(CONCAT('snowkey_4a3560cc_', LEFT(SHA2(DATABASE(), 256), 40))),
    RELEASE_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40)));
-- +goose StatementEnd

-- +goose Down
SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT = 'the switch is one way: the counters now follow the Snowflakes, and would repeat them';
