{{define "control table"}}
CREATE TABLE IF NOT EXISTS {{own}}control (
    id             TINYINT      NOT NULL PRIMARY KEY,
    format         INT          NOT NULL DEFAULT {{format}},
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
    -- Whether plain indexes are built after the rows are copied. NULL means if no replica is seen. Expand reads it.
    late_indexes   BOOL,
    -- Whether undoing the switch may give small keys to the rows that got Snowflakes, and which columns outside the plan
    -- may be left holding those, as 'table.column,table.column'.
    renumber       BOOL         NOT NULL DEFAULT FALSE,
    spared_columns VARCHAR(4000) NOT NULL DEFAULT '',
    -- Whether the old storage of a reversible plan has begun to go.
    finishing      BOOL         NOT NULL DEFAULT FALSE,
    -- Where each key's counter stood at the switch, and above what its values count as Snowflakes.
    counters       MEDIUMTEXT,
    -- Batches wait until held_until. snowkey migrate up sets it while a replica's heartbeat is old. Times are UTC.
    heartbeat      DATETIME(6),
    held_until     DATETIME(6),
    held_for       VARCHAR(200) NOT NULL DEFAULT ''
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin
{{end}}

{{define "refuse"}}SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45001, MESSAGE_TEXT ={{end}}

{{define "count tables"}}FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name{{end}}

{{/* The stock goose command reconnects silently, and a new connection has neither the runner's lock nor the tables'. */}}
{{define "require the same connection" -}}
IF NOT (IS_USED_LOCK({{databaseLock}}) <=> CONNECTION_ID()) THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45003,
            MESSAGE_TEXT = 'the connection was replaced in the middle of a step; run the command again';
    END IF
{{- end}}

{{/* The parentheses are for a connection that has HIGH_NOT_PRECEDENCE when this is created. */}}
{{define "lock"}}
BEGIN
    IF NOT (IS_USED_LOCK({{databaseLock}}) <=> CONNECTION_ID()) THEN
        IF NOT (GET_LOCK({{databaseLock}}, 5) <=> 1) THEN
            SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45002,
                MESSAGE_TEXT = 'another migration is running in this database; wait for it, or stop it';
        END IF;
    END IF;
    IF IS_FREE_LOCK({{migrationLock}}) THEN
        DO GET_LOCK({{migrationLock}}, 0);
    END IF;
END
{{end}}

{{/*
A procedure that holds a user's text passes @@sql_mode, which is the one that it was created under. A shared one passes
the right mode whatever its own, since no later attempt would create it again.
*/}}
{{define "enter"}}
BEGIN
    DECLARE done, witnesses, timeout_s BIGINT;
    IF creation_mode <> {{mode}} THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45003,
            MESSAGE_TEXT = 'the connection was replaced in the middle of a step; run the command again';
    END IF;
    CALL {{own}}lock();
    {{template "set up the session"}};
    IF step = 1 THEN
        INSERT INTO {{own}}control (id, counters) VALUES (1, '{}') ON DUPLICATE KEY UPDATE id = id;
    END IF;
    SELECT c.steps_done, c.lock_timeout_s INTO done, timeout_s FROM {{own}}control AS c;
    SET SESSION lock_wait_timeout = timeout_s;
    {{- range .Swaps}}
    SELECT COUNT(*) INTO witnesses {{template "count tables"}} = '{{own}}swapped{{.}}';
    IF step < {{.}} AND (done >= {{.}} OR witnesses > 0) OR step = {{.}} AND done > step THEN
        {{template "refuse"}}
            'the swap has been made, and is one way; up runs any step that is left';
    END IF;
    {{- end}}
    IF done < step - 1 OR done > step AND step > {{.Repeatable}} THEN
        {{template "refuse"}}
            'goose and {{own}}control disagree on which steps are done; if down was interrupted, finish it';
    END IF;
END
{{end}}

{{define "set up the session" -}}
SET SESSION {{range $i, $s := settings}}{{if $i}},
        {{end}}{{.Name}} = {{.Value}}{{end}};
    {{- range optionalSettings}}
    CALL {{own}}try_setting({{literal (print .Name " = " .Value)}});
    {{- end}}
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED
{{- end}}

{{define "try_setting"}}
BEGIN
    DECLARE EXIT HANDLER FOR 1193 BEGIN END;
    SET @snowkey_sql = CONCAT('SET SESSION ', assignment);
    {{template "run text"}};
END
{{end}}

{{define "require_locks"}}
BEGIN
    {{template "require the same connection"}};
END
{{end}}

{{define "renew"}}
BEGIN
    {{template "renewal" "wanted"}}
END
{{end}}

{{/* Gives a table its own comment again, given an expression for its name. */}}
{{define "renewal" -}}
DECLARE command TEXT CHARACTER SET utf8mb4;
    SELECT CONCAT('SET STATEMENT system_versioning_alter_history = KEEP FOR ALTER TABLE `',
        REPLACE(table_name, '`', '``'), '` COMMENT = ', QUOTE(table_comment), ', ALGORITHM = INSTANT')
    INTO command {{template "count tables"}} = {{.}};
    EXECUTE IMMEDIATE command;
{{- end}}

{{/* A connection that goose has silently replaced may have autocommit off, and may be replaced again. */}}
{{define "commit"}}COMMIT AND NO CHAIN NO RELEASE{{end}}

{{define "finish"}}
BEGIN
    UPDATE {{own}}control
    SET steps_done = GREATEST(steps_done, step), object = '', rows_done = 0, rows_total = 0, waiting_for = ''
    WHERE id = 1;
    {{template "commit"}};
END
{{end}}

{{define "step_back"}}
BEGIN
    CALL {{own}}enter(step, {{mode}});
    UPDATE {{own}}control SET steps_done = step - 1 WHERE id = 1;
END
{{end}}

{{define "back_off"}}
BEGIN
    DECLARE waited_ms, limit_ms BIGINT;
    ROLLBACK;
    SET waited_ms = TIMESTAMPDIFF(MICROSECOND, snowkey_since, NOW(6)) DIV 1000;
    SELECT c.lock_wait_ms INTO limit_ms FROM {{own}}control AS c;
    IF waited_ms >= limit_ms THEN
        SET SESSION foreign_key_checks = 1;
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45004,
            MESSAGE_TEXT = 'gave up waiting for a lock; end the long transaction that holds it, and run the command again';
    END IF;
    IF waited_ms > 500 THEN
        UPDATE {{own}}control SET waiting_for = 'a lock that another transaction holds' WHERE id = 1;
    END IF;
    -- The pause lets whoever queued behind the attempt catch up. A result ends the CALL if its client is gone.
    SELECT SLEEP(LEAST(waited_ms + 2, 3000) / 1000) AS paused;
END
{{end}}

{{/* What stands between "retry" and "until done" runs again after a lock timeout or a deadlock. */}}
{{define "retry"}}SET snowkey_since = NOW(6);
    retry: LOOP BEGIN
        DECLARE EXIT HANDLER FOR 1205, 1213 CALL {{own}}back_off(snowkey_since);
{{- end}}
{{define "until done"}}    LEAVE retry;
    END; END LOOP
{{- end}}

{{define "restore checks"}}DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
        ROLLBACK;
        SET SESSION foreign_key_checks = 1;
        RESIGNAL;
    END
{{- end}}

{{/* A shared procedure may have been created under any settings. The server puts these back when it returns. */}}
{{define "run text"}}SET SESSION character_set_client = utf8mb4, collation_connection = {{collation}},
        sql_mode = {{mode}};
    PREPARE snowkey_statement FROM @snowkey_sql;
    EXECUTE snowkey_statement;
    DEALLOCATE PREPARE snowkey_statement
{{- end}}

{{define "execute"}}
BEGIN
    SET @snowkey_sql = statement_text;
    {{template "run text"}};
END
{{end}}

{{/* The server limits a message to 128 characters. */}}
{{define "refuse_object"}}
BEGIN
    DECLARE message VARCHAR(128) CHARACTER SET utf8mb4 DEFAULT
        LEFT(CONCAT(IF(CHAR_LENGTH(object) > 32, CONCAT(LEFT(object, 29), '...'), object), ' ', reason), 128);
    {{template "refuse"}} message;
END
{{end}}

{{/* What stands between "each table" and "next table" runs for each table that has a shadow, parents first. */}}
{{define "table variables"}}DECLARE this INT;
    DECLARE this_name, this_shadow {{name}}
{{- end}}
{{define "each table"}}SET this = 0;
    WHILE this < (SELECT MAX(p.number) FROM {{own}}progress AS p) DO
        SELECT p.number, p.name, p.shadow INTO this, this_name, this_shadow
        FROM {{own}}progress AS p WHERE p.number = this + 1;
{{- end}}
{{define "next table"}}END WHILE{{end}}

{{/* Drops the migration's tables whose names go on as the pattern says. It calls no procedure, since none may be left. */}}
{{define "drop tables" -}}
SELECT COALESCE(CONCAT('DROP TABLE ', GROUP_CONCAT(table_name ORDER BY table_name LIKE '%progress')), 'DO 0')
    INTO @snowkey_sql {{template "count tables"}} REGEXP '^{{own}}({{.}})';
    {{template "run text"}}
{{- end}}

{{/* In a handler, keeps the error's text. Warnings come before it, and MariaDB's notes on where it arose come after. */}}
{{define "keep the error"}}GET DIAGNOSTICS snowkey_place = NUMBER;
            GET DIAGNOSTICS CONDITION snowkey_place @snowkey_refusal = MESSAGE_TEXT, snowkey_code = MYSQL_ERRNO
            {{- if mariadb}};
            WHILE snowkey_code = 4094 AND snowkey_place > 1 DO
                SET snowkey_place = snowkey_place - 1;
                GET DIAGNOSTICS CONDITION snowkey_place @snowkey_refusal = MESSAGE_TEXT, snowkey_code = MYSQL_ERRNO;
            END WHILE
            {{- end}}
{{- end}}
