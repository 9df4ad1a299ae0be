-- snowkey format 1 engine mariadb migration 4a3560cc step 4 of 7 verify
--
-- Compare every row with its copy in both directions, and look for orphans.
-- Locks: none.

-- +goose NO TRANSACTION
-- +goose Up
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Take the runner's lock, and refuse to run out of turn.
CALL snowkey_4a3560cc_enter(4, @@sql_mode);

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_unchanged;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_4a3560cc_unchanged() SQL SECURITY INVOKER
BEGIN
    DECLARE found, outline, detail BIGINT;
    CALL snowkey_4a3560cc_as_planned();
    CALL snowkey_4a3560cc_fingerprint('notes', outline, detail);
    SELECT p.fingerprint = detail INTO found FROM snowkey_4a3560cc_progress AS p WHERE p.number = 1;
    IF NOT found THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'notes has changed since its shadow was made; undo the change, or run down';
    END IF;
    SELECT COUNT(*) INTO found FROM information_schema.triggers
    WHERE trigger_schema = DATABASE() AND trigger_name REGEXP '^snowkey_4a3560cc_';
    IF found <> 3 THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT = 'one of the triggers named snowkey_4a3560cc_* has been dropped; run down';
    END IF;
END;
-- +goose StatementEnd

DROP PROCEDURE IF EXISTS snowkey_4a3560cc_verify;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_4a3560cc_verify() SQL SECURITY INVOKER
BEGIN
    DECLARE differences BIGINT DEFAULT 0;
    CALL snowkey_4a3560cc_enter(4, @@sql_mode);
    SET @snowkey_verified_at = NULL;
    CALL snowkey_4a3560cc_unchanged();
    UPDATE snowkey_4a3560cc_control SET rows_done = 0 WHERE id = 1;
    CALL snowkey_4a3560cc_begin_measure();
    CALL snowkey_4a3560cc_walk1('verify', differences);
    CALL snowkey_4a3560cc_finish(4);
    SET @snowkey_verified_at = NOW();
END;
-- +goose StatementEnd

CALL snowkey_4a3560cc_verify();

-- +goose Down
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Take the runner's lock, and refuse to run out of turn.
CALL snowkey_4a3560cc_enter(4, @@sql_mode);

-- The shadows stay current until expand is undone.
UPDATE snowkey_4a3560cc_control SET steps_done = 3 WHERE id = 1;
