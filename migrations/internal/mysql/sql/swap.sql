{{/*
The server refreshes innodb_trx only when nobody has read it for 0.1 s, hence the uneven rests. It has the times in the
system's zone, so they are compared only with each other.
*/}}
{{define "outwait_snapshots"}}
step: BEGIN
    DECLARE began DATETIME(6);
    DECLARE newest DATETIME;
    DECLARE holder, overdue BIGINT;
    DECLARE message VARCHAR(128);
    DECLARE EXIT HANDLER FOR 1227 BEGIN END; -- the account lacks PROCESS
    {{- if not mariadb}}
    -- Some session's statement has a character that the views cannot show, so look again.
    DECLARE CONTINUE HANDLER FOR 3854 SET holder = 0;
    {{- end}}
    CALL {{own}}enter(of_step, {{mode}});
    SET began = NOW(6);
    LOOP
        SELECT COALESCE(newest, MAX(t.trx_started)), MIN(p.id) INTO newest, holder
        FROM information_schema.innodb_trx AS t JOIN information_schema.processlist AS p ON p.id = t.trx_mysql_thread_id
        WHERE CAST(COALESCE(p.db, DATABASE()) AS BINARY) = CAST(DATABASE() AS BINARY) AND p.id <> CONNECTION_ID()
            AND t.trx_isolation_level = 'REPEATABLE READ' AND t.trx_started <= COALESCE(newest, t.trx_started);
        UPDATE {{own}}control SET waiting_for = COALESCE(CONCAT('the old snapshot of connection ', holder), '')
        WHERE id = 1;
        IF holder IS NULL THEN
            LEAVE step;
        END IF;
        SELECT TIMESTAMPDIFF(MICROSECOND, began, NOW(6)) DIV 1000 >= c.lock_wait_ms INTO overdue
        FROM {{own}}control AS c;
        IF overdue THEN
            SET message = CONCAT('gave up waiting for connection ', holder,
                ', whose snapshot is older than the copy; run up again once that has ended');
            SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45004, MESSAGE_TEXT = message;
        END IF;
        SELECT SLEEP(0.2 + RAND() / 2) AS paused;
    END LOOP;
END
{{end}}

{{define "verify"}}
BEGIN
    DECLARE differences BIGINT DEFAULT 0;
    CALL {{own}}enter({{.Verify}}, @@sql_mode);
    SET @snowkey_verified_at = NULL;
    CALL {{own}}unchanged();
    UPDATE {{own}}control SET rows_done = 0 WHERE id = 1;
    CALL {{own}}begin_measure();
    CALL {{own}}walk_tables(1, {{len .Shadows}}, 'verify', differences);
    CALL {{own}}finish({{.Verify}});
    SET @snowkey_verified_at = NOW();
END
{{end}}

{{define "unchanged"}}
BEGIN
    DECLARE found, outline, detail, bare BIGINT;
    DECLARE retired, swapped BOOL DEFAULT FALSE;
    {{template "table variables"}};
    {{- if .Reversible}}
    SET retired = ({{template "count stand-ins"}}) > {{len .StandIns}};
    SET swapped = ({{template "count witnesses" .}});
    {{- end}}
    CALL {{own}}as_planned(NOT retired AND NOT swapped);
    {{template "each table"}}
        {{- if .Reversible}}
        IF swapped THEN
            CALL {{own}}expect_kept(this_name);
        END IF;
        {{- end}}
        IF NOT swapped THEN
            CALL {{own}}fingerprint(this_name, outline, detail, bare);
            IF detail <> (SELECT IF(retired, p.bare_hash, p.fingerprint) FROM {{own}}progress AS p WHERE p.number = this) THEN
                CALL {{own}}refuse(this_name, 'has changed since its shadow was made; undo the change, or run down');
            END IF;
        END IF;
    {{template "next table"}};
    SELECT COUNT(*) INTO found FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND trigger_name REGEXP '^{{own}}';
    IF found <> {{.TriggerCount}} + retired * {{len .StandIns}} THEN
        {{- if .Reversible}}
        IF swapped THEN
            {{template "refuse"}} 'one of the triggers named {{own}}* has been dropped; make it again, or finish';
        END IF;
        {{- end}}
        {{template "refuse"}} 'one of the triggers named {{own}}* has been dropped; run down';
    END IF;
END
{{end}}

{{define "carry_counter"}}
BEGIN
    DECLARE wanted, has BIGINT UNSIGNED;
    -- The copy sets a counter by the highest row, which is too low if the highest rows were deleted.
    SELECT auto_increment INTO wanted {{template "count tables"}} = original;
    SELECT auto_increment INTO has {{template "count tables"}} = shadow;
    IF has < wanted AND wanted <= highest THEN
        CALL {{own}}execute(CONCAT('ALTER TABLE ', shadow, ' AUTO_INCREMENT = ', wanted));
    END IF;
END
{{end}}

{{define "exchanges"}}{{range .Shadows}}
            {{.Original}} TO {{.Old}}, {{.Shadow}} TO {{.Original}},{{if $.Reversible}} {{.Old}} TO {{.Shadow}},{{end}}
{{- end}}{{end}}

{{define "swap"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE swapped BIGINT;
    {{template "table variables"}};
    CALL {{own}}enter({{.Swap}}, @@sql_mode);
    -- An earlier attempt may have lost its connection, so ask the server: only the RENAME makes this table.
    SELECT COUNT(*) INTO swapped {{template "count tables"}} = '{{own}}swapped{{.Swap}}';
    IF NOT swapped THEN
        IF (@snowkey_verified_at > NOW() - INTERVAL 1 MINUTE) IS NOT TRUE THEN
            CALL {{own}}verify();
        END IF;
        SET @snowkey_verified_at = NULL;
        {{template "retry"}}
        CALL {{own}}unchanged();
        -- TRUNCATE fires no trigger, and may have run since the comparison. It would leave the first row behind.
    {{template "each table"}}
        CALL {{own}}perform(this, 'find truncation');
        IF @snowkey_found THEN
            CALL {{own}}refuse(this_name, 'has lost rows that its shadow has; CALL {{own}}repair(), and run up again');
        END IF;
    {{template "next table"}};
    {{template "each table"}}
        CALL {{own}}carry_counter(this_name, this_shadow, ~0);
    {{template "next table"}};
        RENAME TABLE
            {{- template "exchanges" .}}
            {{own}}gate TO {{own}}swapped{{.Swap}}, {{own}}open_gate TO {{own}}gate;
        {{template "until done"}};
    END IF;
    {{- if .Reversible}}
    {{template "each table"}}
        CALL {{own}}note_kept(this_name, {{.Swap}});
    {{template "next table"}};
    {{template "retry"}}
        CALL {{own}}set_old_keys(TRUE);
    {{template "until done"}};
    {{- else if .PointingOutside}}
    -- The old rows would stop the application from deleting their parents in tables that were not copied.
    {{template "retry"}}
        CALL {{own}}drop_keys('old({{join .PointingOutside "|"}})_');
    {{template "until done"}};
    {{- end}}
    CALL {{own}}finish({{.Swap}});
END
{{end}}

{{define "release"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE found BIGINT;
    {{template "restore checks"}};
    CALL {{own}}enter({{.Release}}, @@sql_mode);
    {{template "retry"}}
        -- The checks stay on, so that a foreign key which this account cannot see stops the DROP.
        CALL {{own}}drop_keys('(old|alt)');
        {{- if .Reversible}}{{range .Shadows}}
        DROP TRIGGER IF EXISTS {{own}}back_insert{{.Number}};
        DROP TRIGGER IF EXISTS {{own}}back_update{{.Number}};
        DROP TRIGGER IF EXISTS {{own}}back_delete{{.Number}};
        {{- end}}{{end}}
        {{template "drop tables" "(old|alt)[0-9]"}};
        SET SESSION foreign_key_checks = 0; -- each key takes over from one that differs only in name
        {{- range .Shadows}}{{template "rekey" .Restore}}{{end}}
        SET SESSION foreign_key_checks = 1;
    {{template "until done"}};
    {{template "gate table" "gate"}}; -- if repeated
END
{{end}}

{{define "hand_over"}}
BEGIN
    UPDATE {{own}}gate SET handover_at = UTC_TIMESTAMP() WHERE number = stand_in;
    {{template "commit"}};
END
{{end}}

{{define "leave unless to alter" -}}
IF @@sql_mode <> {{mode}} OR @snowkey_to_alter IS NULL THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45003,
            MESSAGE_TEXT = 'the connection was replaced in the middle of a step; run the command again';
    END IF;
    IF NOT @snowkey_to_alter THEN
        LEAVE step;
    END IF
{{- end}}

{{define "alter_unlocked"}}
step: BEGIN
    {{template "leave unless to alter"}};
    {{- range .Unlocked}}
    {{.}};
    {{- end}}
END
{{end}}

{{define "alter"}}
step: BEGIN
    DECLARE snowkey_resumed, snowkey_found{{if .Narrows}}, snowkey_place, snowkey_code{{end}} BIGINT;
    {{template "restore checks"}};
    {{template "leave unless to alter"}};
    SELECT COUNT(*) INTO snowkey_resumed FROM {{.Marker}};
    {{- if .Narrows}}
    BEGIN
        DECLARE EXIT HANDLER FOR 45001 BEGIN
            {{template "keep the error"}};
            IF snowkey_resumed THEN
                RESIGNAL;
            END IF;
            SET @snowkey_to_alter = FALSE;
        END;
        CALL {{own}}may_narrow(snowkey_resumed, FALSE);
    END;
    IF NOT @snowkey_to_alter THEN
        LEAVE step;
    END IF;
    {{- end}}
    IF NOT snowkey_resumed THEN
        {{- if not .Narrows}}
        CALL {{own}}{{.AsPlanned}}(TRUE);
        {{- end}}
        INSERT INTO {{.Marker}} VALUES ({{.Step}});
    END IF;
    {{- range .Keys}}
    CALL {{own}}has_key({{literal .Table}}, {{literal .Added}}, snowkey_found);
    IF snowkey_found THEN
        ALTER TABLE {{.Quoted}} {{join .Drops ", "}};
    END IF;
    {{- end}}
    {{- range .Statements}}
    {{.}};
    {{- end}}
    -- After an interruption the application has written without the foreign keys, so they check every row.
    SET SESSION foreign_key_checks = snowkey_resumed;
    BEGIN
        DECLARE found BIGINT;
        {{- range .Keys}}{{template "rekey" .}}{{end}}
    END;
    SET SESSION foreign_key_checks = 1;
END
{{end}}
