-- snowkey format 1 engine mysql migration 798ed032 step 5 of 7 swap
--
-- Exchange all the tables for their shadows in one RENAME.
-- Locks: all the tables for an instant, after a wait of up to the lock timeout for each.

-- +goose NO TRANSACTION
-- +goose Up
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Take the runner's lock, and refuse to run out of turn.
CALL snowkey_798ed032_enter(5, @@sql_mode);

-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_carry_counter(original VARCHAR(64) CHARACTER SET utf8mb3, shadow VARCHAR(64) CHARACTER SET utf8mb3) SQL SECURITY INVOKER
BEGIN
    DECLARE wanted, has BIGINT UNSIGNED;
    -- The copy sets a counter by the highest row, which is too low if the highest rows were deleted.
    SELECT auto_increment INTO wanted FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = original;
    SELECT auto_increment INTO has FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = shadow;
    IF has < wanted THEN
        CALL snowkey_798ed032_execute(CONCAT('ALTER TABLE ', shadow, ' AUTO_INCREMENT = ', wanted));
    END IF;
END;
-- +goose StatementEnd

-- It verifies again, unless this session has just done so.
DROP PROCEDURE IF EXISTS snowkey_798ed032_swap;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_swap() SQL SECURITY INVOKER
BEGIN
    DECLARE since DATETIME(6);
    DECLARE swapped BIGINT;
    CALL snowkey_798ed032_enter(5, @@sql_mode);
    -- An earlier attempt may have lost its connection, so ask the server: only the RENAME makes this table.
    SELECT COUNT(*) INTO swapped FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'snowkey_798ed032_swapped5';
    IF NOT swapped THEN
        IF (@snowkey_verified_at > NOW() - INTERVAL 1 MINUTE) IS NOT TRUE THEN
            CALL snowkey_798ed032_verify();
        END IF;
        SET @snowkey_verified_at = NULL;
        SET since = NOW(6);
    retry: LOOP BEGIN
        DECLARE EXIT HANDLER FOR 1205, 1213 CALL snowkey_798ed032_back_off(since);
        CALL snowkey_798ed032_unchanged();
        CALL snowkey_798ed032_carry_counter('notes', 'snowkey_798ed032_new1_notes');
        RENAME TABLE
            `notes` TO snowkey_798ed032_old1_notes, snowkey_798ed032_new1_notes TO `notes`,
            snowkey_798ed032_gate TO snowkey_798ed032_swapped5, snowkey_798ed032_open_gate TO snowkey_798ed032_gate;
            LEAVE retry;
    END; END LOOP;
    END IF;
    -- The old rows would stop the application from deleting their parents in tables that were not copied.
    SET since = NOW(6);
    retry: LOOP BEGIN
        DECLARE EXIT HANDLER FOR 1205, 1213 CALL snowkey_798ed032_back_off(since);
        LEAVE retry;
    END; END LOOP;
    CALL snowkey_798ed032_finish(5);
END;
-- +goose StatementEnd

CALL snowkey_798ed032_swap();

-- +goose Down
SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT = 'the swap has been made, and is one way; up runs any step that is left';
