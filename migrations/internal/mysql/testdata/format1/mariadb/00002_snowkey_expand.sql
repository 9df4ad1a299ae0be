-- snowkey format 1 engine mariadb migration 4a3560cc step 2 of 7 expand
--
-- Create an empty shadow of each table, with BIGINT keys.
-- Locks: the parents of the tables for an instant.

-- +goose NO TRANSACTION
-- +goose Up
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Take the runner's lock, and refuse to run out of turn.
CALL snowkey_4a3560cc_enter(2, @@sql_mode);

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_expand;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_4a3560cc_expand() SQL SECURITY INVOKER
step: BEGIN
    DECLARE since DATETIME(6);
    DECLARE found, outline, detail BIGINT;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
        ROLLBACK;
        SET SESSION foreign_key_checks = 1;
        RESIGNAL;
    END;
    CALL snowkey_4a3560cc_enter(2, @@sql_mode);
    SELECT c.steps_done >= 2 INTO found FROM snowkey_4a3560cc_control AS c;
    IF found THEN
        LEAVE step;
    END IF;
    SELECT COUNT(*) INTO found FROM information_schema.triggers
    WHERE trigger_schema = DATABASE() AND trigger_name REGEXP '^snowkey_4a3560cc_';
    IF found THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT = 'down was interrupted; finish it first';
    END IF;
    CALL snowkey_4a3560cc_as_planned();

    -- Nothing writes to the shadows yet, so each attempt starts afresh.
    SET since = NOW(6);
    retry: LOOP BEGIN
        DECLARE EXIT HANDLER FOR 1205, 1213 CALL snowkey_4a3560cc_back_off(since);
        SET SESSION foreign_key_checks = 0;
        DROP TABLE IF EXISTS snowkey_4a3560cc_new1_notes,
            snowkey_4a3560cc_gate,
            snowkey_4a3560cc_open_gate,
            snowkey_4a3560cc_progress;
        CREATE TABLE snowkey_4a3560cc_progress (
            number      INT    NOT NULL PRIMARY KEY,
            fingerprint BIGINT NOT NULL,
            copied      BOOL   NOT NULL DEFAULT FALSE,
            key1        BLOB
        ) ENGINE = InnoDB;
        -- Row 0 is active once the shadows are complete. Each other row says whether a stand-in for one of the
        -- user's triggers fires. The swap exchanges this table for the next, in which they all do.
        CREATE TABLE snowkey_4a3560cc_gate (number INT NOT NULL PRIMARY KEY, active BOOL NOT NULL, handover_at DATETIME)
            ENGINE = InnoDB;
        CREATE TABLE snowkey_4a3560cc_open_gate LIKE snowkey_4a3560cc_gate;
        INSERT INTO snowkey_4a3560cc_gate (number, active) VALUES (0, FALSE);
        INSERT INTO snowkey_4a3560cc_open_gate (number, active) SELECT g.number, TRUE FROM snowkey_4a3560cc_gate AS g;

        CALL snowkey_4a3560cc_fingerprint('notes', outline, detail);
        INSERT INTO snowkey_4a3560cc_progress (number, fingerprint) VALUES (1, detail);
        CREATE TABLE snowkey_4a3560cc_new1_notes LIKE `notes`;
        ALTER TABLE snowkey_4a3560cc_new1_notes
            MODIFY `id` BIGINT NOT NULL AUTO_INCREMENT;

        -- For now the shadows get only the foreign keys that repeat cascades.
        SET SESSION foreign_key_checks = 1;
        LEAVE retry;
    END; END LOOP;
    CALL snowkey_4a3560cc_finish(2);
END;
-- +goose StatementEnd

CALL snowkey_4a3560cc_expand();

-- +goose Down
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Take the runner's lock, and refuse to run out of turn.
CALL snowkey_4a3560cc_enter(2, @@sql_mode);

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_undo;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_4a3560cc_undo() SQL SECURITY INVOKER
BEGIN
    DECLARE since DATETIME(6);
    DECLARE found BIGINT;
    CALL snowkey_4a3560cc_enter(2, @@sql_mode);
    UPDATE snowkey_4a3560cc_control SET steps_done = 2 - 1, object = '', rows_done = 0, rows_total = 0 WHERE id = 1;
    SET since = NOW(6);
    retry: LOOP BEGIN
        DECLARE EXIT HANDLER FOR 1205, 1213 CALL snowkey_4a3560cc_back_off(since);
        -- From here the shadows fall behind, and must not make the application's writes fail.
        SELECT COUNT(*) INTO found FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'snowkey_4a3560cc_gate';
        IF found THEN
            UPDATE snowkey_4a3560cc_gate SET active = FALSE WHERE number = 0;
        END IF;
        CALL snowkey_4a3560cc_drop_keys('snowkey_4a3560cc_new1_notes');
        DROP TRIGGER IF EXISTS snowkey_4a3560cc_insert1;
        DROP TRIGGER IF EXISTS snowkey_4a3560cc_update1;
        DROP TRIGGER IF EXISTS snowkey_4a3560cc_delete1;
        DROP TABLE IF EXISTS snowkey_4a3560cc_new1_notes,
            snowkey_4a3560cc_gate,
            snowkey_4a3560cc_open_gate,
            snowkey_4a3560cc_progress;
        LEAVE retry;
    END; END LOOP;
END;
-- +goose StatementEnd

CALL snowkey_4a3560cc_undo();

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
