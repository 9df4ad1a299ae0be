-- snowkey format 1 engine mysql migration 798ed032 step 3 of 7 copy
--
-- Mirror writes to each shadow with triggers, and copy its rows, parents first.
-- Locks: each table for an instant, after a wait of up to the lock timeout; the rows of one batch at a time.

-- +goose NO TRANSACTION
-- +goose Up
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Take the runner's lock, and refuse to run out of turn.
CALL snowkey_798ed032_enter(3, @@sql_mode);

-- Rests between batches, and sizes the next.
-- +goose StatementBegin
CREATE PROCEDURE IF NOT EXISTS snowkey_798ed032_pace(began DATETIME(6), INOUT size BIGINT) SQL SECURITY INVOKER
BEGIN
    DECLARE took_us BIGINT DEFAULT GREATEST(TIMESTAMPDIFF(MICROSECOND, began, NOW(6)), 1);
    DECLARE target_ms, rest_us BIGINT;
    REPEAT
        SELECT c.batch_ms,
            IF(c.held_until > NOW(6), 100000, took_us + c.pause_ms * 1000 - TIMESTAMPDIFF(MICROSECOND, began, NOW(6)))
        INTO target_ms, rest_us FROM snowkey_798ed032_control AS c;
        -- A result ends the CALL if its client is gone.
        SELECT SLEEP(LEAST(GREATEST(rest_us, 0), 100000) / 1000000) AS paused;
    UNTIL rest_us <= 0 END REPEAT;
    -- Below 50 rows the time is mostly the commit's, and a smaller batch would be no quicker.
    SET size = LEAST(GREATEST(size * target_ms * 1000 DIV took_us, 50), size * 2, 200000);
END;
-- +goose StatementEnd

DROP PROCEDURE IF EXISTS snowkey_798ed032_begin_measure;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_begin_measure() SQL SECURITY INVOKER
UPDATE snowkey_798ed032_control SET rows_total = (
    SELECT COALESCE(SUM(table_rows), 0) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name
        IN ('notes')
) WHERE id = 1;
-- +goose StatementEnd

CALL snowkey_798ed032_begin_measure();

-- Drops a trigger that was created under the wrong settings, and stops.
DROP PROCEDURE IF EXISTS snowkey_798ed032_confirm;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_confirm(wanted VARCHAR(64) CHARACTER SET utf8mb3, settings TEXT) SQL SECURITY INVOKER
BEGIN
    DECLARE found BIGINT;
    SELECT COUNT(*) INTO found FROM information_schema.triggers
    WHERE trigger_schema = DATABASE() AND trigger_name = wanted
        AND CAST(CONCAT(sql_mode, ' ', collation_connection) AS BINARY) = CAST(settings AS BINARY);
    IF NOT found THEN
        CASE CAST(wanted AS BINARY)
            WHEN 'snowkey_798ed032_delete1' THEN DROP TRIGGER IF EXISTS `snowkey_798ed032_delete1`;
            WHEN 'snowkey_798ed032_update1' THEN DROP TRIGGER IF EXISTS `snowkey_798ed032_update1`;
            WHEN 'snowkey_798ed032_insert1' THEN DROP TRIGGER IF EXISTS `snowkey_798ed032_insert1`;
        END CASE;
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45003,
            MESSAGE_TEXT = 'the connection was replaced in the middle of a step; run the command again';
    END IF;
END;
-- +goose StatementEnd

SET @snowkey_differences = 0;

-- Copies, repairs or compares notes, in batches.
DROP PROCEDURE IF EXISTS snowkey_798ed032_walk1;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_walk1(task VARCHAR(10) CHARACTER SET ascii, INOUT differences BIGINT) SQL SECURITY INVOKER
walk: BEGIN
    DECLARE from1, to1, last1 bigint;
    DECLARE opening BOOL DEFAULT TRUE; -- the batch includes the key that it starts from
    DECLARE size BIGINT DEFAULT 500;
    DECLARE skip, found BIGINT;
    DECLARE began, since DATETIME(6);
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    DECLARE EXIT HANDLER FOR 1452 BEGIN
        ROLLBACK;
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
            'notes has rows whose parent is missing; mend or delete them, and run up again';
    END;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
        ROLLBACK;
        SET SESSION foreign_key_checks = 1;
        RESIGNAL;
    END;

    IF task <> 'prove' THEN
        CALL snowkey_798ed032_enter(3, @@sql_mode);
        SELECT p.copied INTO found FROM snowkey_798ed032_progress AS p WHERE p.number = 1;
        IF task = 'copy' AND found THEN
            LEAVE walk;
        END IF;
    END IF;
    SELECT e.`id` INTO from1 FROM (
        (SELECT o.`id` FROM `notes` AS o FORCE INDEX (`PRIMARY`) ORDER BY o.`id` LIMIT 1) UNION ALL
        (SELECT n.`id` FROM snowkey_798ed032_new1_notes AS n FORCE INDEX (`PRIMARY`) ORDER BY n.`id` LIMIT 1)
    ) AS e ORDER BY e.`id` LIMIT 1;
    SELECT e.`id` INTO last1 FROM (
        (SELECT o.`id` FROM `notes` AS o FORCE INDEX (`PRIMARY`) ORDER BY o.`id` DESC LIMIT 1) UNION ALL
        (SELECT n.`id` FROM snowkey_798ed032_new1_notes AS n FORCE INDEX (`PRIMARY`) ORDER BY n.`id` DESC LIMIT 1)
    ) AS e ORDER BY e.`id` DESC LIMIT 1;
    IF task = 'copy' THEN
        SELECT p.key1, FALSE INTO from1, opening
        FROM snowkey_798ed032_progress AS p WHERE p.number = 1 AND p.key1 IS NOT NULL;
    END IF;
    -- Without the checks, a row can be written before its parent, and rewritten without a cascade.
    SET SESSION foreign_key_checks = task <> 'repair';

    batches: WHILE from1 IS NOT NULL AND last1 IS NOT NULL DO
        SET began = NOW(6), since = COALESCE(since, began), skip = size - 1 + opening;
        BEGIN
            DECLARE EXIT HANDLER FOR 1205, 1213, 3572 BEGIN
                IF task = 'prove' THEN
                    RESIGNAL;
                END IF;
                SET size = GREATEST(size DIV 2, 1);
                CALL snowkey_798ed032_back_off(IF(size < 16, since, NOW(6)));
            END;
            IF task <> 'prove' THEN
                START TRANSACTION;
            END IF;
            SET to1 = last1;
            IF task = 'copy' AND size >= 16 THEN
                -- A batch that waited for a row while it held others would deadlock with the application.
                SELECT o.`id` INTO to1 FROM `notes` AS o FORCE INDEX (`PRIMARY`)
                WHERE (o.`id` > from1 OR o.`id` = from1 AND opening) AND o.`id` <= last1
                ORDER BY o.`id` LIMIT skip, 1 FOR SHARE NOWAIT;
            ELSE
                SELECT o.`id` INTO to1 FROM `notes` AS o FORCE INDEX (`PRIMARY`)
                WHERE (o.`id` > from1 OR o.`id` = from1 AND opening) AND o.`id` <= last1
                ORDER BY o.`id` LIMIT skip, 1;
            END IF;

            IF task <> 'copy' THEN
                -- One statement sees one moment, at which both tables have each transaction or neither has.
                SELECT COUNT(*) - 2 * COUNT(n.`id`) + (
                    SELECT COUNT(*) FROM snowkey_798ed032_new1_notes AS n FORCE INDEX (`PRIMARY`) WHERE (n.`id` > from1 OR n.`id` = from1 AND opening) AND n.`id` <= to1
                ) INTO found
                FROM `notes` AS o FORCE INDEX (`PRIMARY`) LEFT JOIN snowkey_798ed032_new1_notes AS n FORCE INDEX (`PRIMARY`)
                    ON n.`id` = o.`id`
                WHERE (o.`id` > from1 OR o.`id` = from1 AND opening) AND o.`id` <= to1;
                SET differences = differences + found;
            END IF;
            IF task = 'verify' THEN
                IF found > 0 THEN
                    SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT =
                        'notes differs from its shadow; find out why, CALL snowkey_798ed032_repair(), and run up again';
                END IF;
            END IF;
            IF task = 'repair' AND found > 0 THEN
                SELECT COUNT(*) INTO skip FROM `notes` AS o FORCE INDEX (`PRIMARY`)
                WHERE (o.`id` > from1 OR o.`id` = from1 AND opening) AND o.`id` <= to1 LOCK IN SHARE MODE;
                DELETE n FROM snowkey_798ed032_new1_notes AS n FORCE INDEX (`PRIMARY`) LEFT JOIN `notes` AS o FORCE INDEX (`PRIMARY`)
                    ON n.`id` = o.`id`
                WHERE (n.`id` > from1 OR n.`id` = from1 AND opening) AND n.`id` <= to1 AND o.`id` IS NULL;
            END IF;
            IF task = 'copy' OR task = 'repair' AND found > 0 THEN
                INSERT INTO snowkey_798ed032_new1_notes (`id`)
                SELECT o.`id` FROM `notes` AS o FORCE INDEX (`PRIMARY`)
                WHERE (o.`id` > from1 OR o.`id` = from1 AND opening) AND o.`id` <= to1 LOCK IN SHARE MODE
                ON DUPLICATE KEY UPDATE snowkey_798ed032_new1_notes.`id` = snowkey_798ed032_new1_notes.`id`;
            END IF;
            IF task = 'copy' THEN
                UPDATE snowkey_798ed032_progress AS p
                SET p.key1 = to1 WHERE p.number = 1;
            END IF;

            SET found = to1 = last1;
            IF task = 'prove' THEN
                SET size = 20000;
                SELECT 0 AS paused;
            ELSE
                UPDATE snowkey_798ed032_control AS c
                SET c.object = 'notes', c.rows_done = c.rows_done + size * (task <> 'repair' AND NOT found),
                    c.waiting_for = ''
                WHERE c.id = 1;
                COMMIT;
                CALL snowkey_798ed032_pace(began, size);
                IF task = 'repair' THEN
                    SET size = LEAST(size, 2000); -- comparing is far quicker than rewriting
                END IF;
            END IF;
            IF found THEN
                LEAVE batches;
            END IF;
            SET from1 = to1, opening = FALSE, since = NULL;
        END;
    END WHILE;

    SET SESSION foreign_key_checks = 1;
    IF task = 'copy' THEN
        UPDATE snowkey_798ed032_progress AS p SET p.copied = TRUE WHERE p.number = 1;
    END IF;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `snowkey_798ed032_delete1` AFTER DELETE ON `notes` FOR EACH ROW
BEGIN
    DECLARE complete BOOL;
    -- Until the shadows are complete, a write that conflicts with them is left to the copy or its repair.
    DECLARE EXIT HANDLER FOR 1062, 1451, 1452, 1761, 1762, 3008 BEGIN
        SELECT g.active INTO complete FROM snowkey_798ed032_gate AS g WHERE g.number = 0 LOCK IN SHARE MODE;
        IF complete THEN
            RESIGNAL;
        END IF;
    END;
    DECLARE EXIT HANDLER FOR 1412 SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1205,
        MESSAGE_TEXT = 'snowkey: this transaction is older than the migration; try restarting transaction';
    -- Bring the row over if it is not there yet: a search in vain would lock the gap into which the copy writes.
    BEGIN
        DECLARE EXIT HANDLER FOR 1062, 1264, 1452, 3819 BEGIN END;
        INSERT INTO snowkey_798ed032_new1_notes (`id`)
        VALUES (OLD.`id`);
    END;
    DELETE FROM snowkey_798ed032_new1_notes WHERE snowkey_798ed032_new1_notes.`id` = OLD.`id`;
END;
-- +goose StatementEnd

CALL snowkey_798ed032_confirm('snowkey_798ed032_delete1', 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION utf8mb4_general_ci');

-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `snowkey_798ed032_update1` AFTER UPDATE ON `notes` FOR EACH ROW
mirror: BEGIN
    DECLARE complete BOOL;
    -- Until the shadows are complete, a write that conflicts with them is left to the copy or its repair.
    DECLARE EXIT HANDLER FOR 1062, 1451, 1452, 1761, 1762, 3008 BEGIN
        SELECT g.active INTO complete FROM snowkey_798ed032_gate AS g WHERE g.number = 0 LOCK IN SHARE MODE;
        IF complete THEN
            RESIGNAL;
        END IF;
    END;
    DECLARE EXIT HANDLER FOR 1412 SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1205,
        MESSAGE_TEXT = 'snowkey: this transaction is older than the migration; try restarting transaction';
    -- Bring the row over if it is not there yet: a search in vain would lock the gap into which the copy writes.
    BEGIN
        DECLARE EXIT HANDLER FOR 1062, 1264, 1452, 3819 BEGIN END;
        INSERT INTO snowkey_798ed032_new1_notes (`id`)
        VALUES (OLD.`id`);
    END;
    UPDATE snowkey_798ed032_new1_notes AS n SET n.`id` = NEW.`id`
    WHERE n.`id` = OLD.`id`;
    IF ROW_COUNT() = 0 AND NOT (NEW.`id` = OLD.`id`) THEN
        INSERT INTO snowkey_798ed032_new1_notes (`id`)
        VALUES (NEW.`id`);
    END IF;
END;
-- +goose StatementEnd

CALL snowkey_798ed032_confirm('snowkey_798ed032_update1', 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION utf8mb4_general_ci');

-- +goose StatementBegin
CREATE TRIGGER IF NOT EXISTS `snowkey_798ed032_insert1` AFTER INSERT ON `notes` FOR EACH ROW
BEGIN
    DECLARE complete BOOL;
    -- Until the shadows are complete, a write that conflicts with them is left to the copy or its repair.
    DECLARE EXIT HANDLER FOR 1062, 1451, 1452, 1761, 1762, 3008 BEGIN
        SELECT g.active INTO complete FROM snowkey_798ed032_gate AS g WHERE g.number = 0 LOCK IN SHARE MODE;
        IF complete THEN
            RESIGNAL;
        END IF;
    END;
    DECLARE EXIT HANDLER FOR 1412 SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1205,
        MESSAGE_TEXT = 'snowkey: this transaction is older than the migration; try restarting transaction';
    INSERT INTO snowkey_798ed032_new1_notes (`id`)
    VALUES (NEW.`id`);
END;
-- +goose StatementEnd

CALL snowkey_798ed032_confirm('snowkey_798ed032_insert1', 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION utf8mb4_general_ci');

CALL snowkey_798ed032_walk1('copy', @snowkey_differences);

-- Not called here. It rewrites every row that differs, should verify find one.
DROP PROCEDURE IF EXISTS snowkey_798ed032_repair;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_repair() SQL SECURITY INVOKER
BEGIN
    DECLARE differences BIGINT DEFAULT 0;
    CALL snowkey_798ed032_walk1('repair', differences);
    SELECT differences;
END;
-- +goose StatementEnd

-- Give the shadows their exact foreign keys, and statistics.
DROP PROCEDURE IF EXISTS snowkey_798ed032_seal;

-- +goose StatementBegin
CREATE PROCEDURE snowkey_798ed032_seal() SQL SECURITY INVOKER
BEGIN
    DECLARE since DATETIME(6);
    DECLARE found BIGINT;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
        ROLLBACK;
        SET SESSION foreign_key_checks = 1;
        RESIGNAL;
    END;
    CALL snowkey_798ed032_enter(3, @@sql_mode);
    SET since = NOW(6);
    retry: LOOP BEGIN
        DECLARE EXIT HANDLER FOR 1205, 1213 CALL snowkey_798ed032_back_off(since);
        UPDATE snowkey_798ed032_gate SET active = TRUE WHERE number = 0;
        SET SESSION foreign_key_checks = 0; -- verify looks for orphans, with no lock
        SET SESSION foreign_key_checks = 1;
        ANALYZE TABLE snowkey_798ed032_new1_notes;
        LEAVE retry;
    END; END LOOP;
END;
-- +goose StatementEnd

CALL snowkey_798ed032_seal();

CALL snowkey_798ed032_finish(3);

-- +goose Down
SET NAMES utf8mb4, collation_connection = 'utf8mb4_general_ci', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION';

-- Take the runner's lock, and refuse to run out of turn.
CALL snowkey_798ed032_enter(3, @@sql_mode);

-- The shadows stay current until expand is undone.
UPDATE snowkey_798ed032_control SET steps_done = 2 WHERE id = 1;
