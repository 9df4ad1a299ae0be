-- snowkey format 1 engine mysql migration 798ed032 step 6 of 7 validate
--
-- Drop the old tables, and give foreign keys and triggers their own names again.
-- Locks: each table for an instant, after a wait of up to the lock timeout.

-- +goose NO TRANSACTION
-- +goose Up
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Take the runner's lock, and refuse to run out of turn.
CALL snowkey_798ed032_enter(6, @@sql_mode);

DROP PROCEDURE IF EXISTS snowkey_798ed032_release;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_release() SQL SECURITY INVOKER
BEGIN
    DECLARE since DATETIME(6);
    DECLARE found BIGINT;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
        ROLLBACK;
        SET SESSION foreign_key_checks = 1;
        RESIGNAL;
    END;
    CALL snowkey_798ed032_enter(6, @@sql_mode);
    SET since = NOW(6);
    retry: LOOP BEGIN
        DECLARE EXIT HANDLER FOR 1205, 1213 CALL snowkey_798ed032_back_off(since);
        -- The checks stay on, so that a foreign key which this account cannot see stops the DROP.
        CALL snowkey_798ed032_drop_keys('snowkey_798ed032_old1_notes');
        DROP TABLE IF EXISTS snowkey_798ed032_old1_notes;
        SET SESSION foreign_key_checks = 0; -- each key takes over from one that differs only in name
        SET SESSION foreign_key_checks = 1;
        LEAVE retry;
    END; END LOOP;
    CREATE TABLE IF NOT EXISTS snowkey_798ed032_gate (number INT NOT NULL PRIMARY KEY, handover_at DATETIME); -- if repeated
END;
-- +goose StatementEnd

CALL snowkey_798ed032_release();

CALL snowkey_798ed032_finish(6);

DROP TABLE IF EXISTS snowkey_798ed032_gate;

DROP TABLE IF EXISTS snowkey_798ed032_swapped5;

DROP TABLE IF EXISTS snowkey_798ed032_progress;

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

-- +goose Down
SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT = 'the swap has been made, and is one way; up runs any step that is left';
