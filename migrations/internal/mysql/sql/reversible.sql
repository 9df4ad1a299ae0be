{{/* What a reversible plan adds. reversible.go says how it works. */}}

{{define "kept table"}}
CREATE TABLE IF NOT EXISTS {{own}}kept (
    name {{name}} NOT NULL PRIMARY KEY, step INT NOT NULL, fingerprint BIGINT NOT NULL, counter BIGINT UNSIGNED
) ENGINE = InnoDB
{{end}}

{{define "note_kept"}}
BEGIN
    DECLARE outline, detail, bare BIGINT;
    DECLARE next_key BIGINT UNSIGNED;
    CALL {{own}}fingerprint(wanted, outline, detail, bare);
    SELECT auto_increment INTO next_key {{template "count tables"}} = wanted;
    INSERT INTO {{own}}kept VALUES (wanted, swap_step, detail, next_key) ON DUPLICATE KEY UPDATE step = step;
    {{template "commit"}};
END
{{end}}

{{define "expect_kept"}}
BEGIN
    DECLARE outline, detail, bare BIGINT;
    CALL {{own}}fingerprint(wanted, outline, detail, bare);
    IF detail <> (SELECT fingerprint FROM {{own}}kept WHERE name = wanted) THEN
        CALL {{own}}refuse(wanted, 'has changed since its swap, and going back would lose that; undo the change, or finish');
    END IF;
END
{{end}}

{{/* It calls no other procedure, since none is left once the old storage is gone. */}}
{{define "may_go_back"}}
BEGIN
    DECLARE found BIGINT;
    IF (SELECT c.finishing FROM {{own}}control AS c) THEN
        {{template "refuse"}} 'finish has begun to drop the old storage, which is one way; up runs any step that is left';
    END IF;
    SELECT COUNT(*) INTO found {{template "count tables"}} = '{{.}}';
    IF found THEN
        SELECT COUNT(*) INTO found FROM {{.}} WHERE number > step;
    END IF;
    IF found THEN
        {{template "refuse"}} 'some tables are half altered; run up --to swap, and then down';
    END IF;
END
{{end}}

{{/* The same subquery in a SET would lock the rows that it reads. */}}
{{define "check_fit"}}
BEGIN
    CALL {{own}}execute(CONCAT('SELECT (SELECT CONVERT(CONCAT(', naming, ') USING utf8mb4) FROM ',
        {{quoted "of_table"}}, ' WHERE ', {{quoted "of_column"}}, ' < ', lowest, ' OR ', {{quoted "of_column"}}, ' > ', highest,
        ' LIMIT 1) INTO @snowkey_key'));
    IF @snowkey_key IS NOT NULL THEN
        CALL {{own}}refuse(CONCAT(of_table, '.', of_column),
            CONCAT('no longer fits in the row with ', LEFT(@snowkey_key, 44), '; mend or delete it'));
    END IF;
END
{{end}}

{{/* A table outside InnoDB is never locked, and so cannot be read while the others are. */}}
{{define "refuse misfits"}}
BEGIN
    {{- range .}}
    {{if not .InInnoDB}}IF unlocked THEN {{end -}}
    CALL {{own}}check_fit({{literal .Table}}, {{literal .Column}}, {{.Lowest}}, {{.Highest}}, {{literal .Naming}});
    {{- if not .InInnoDB}} END IF;{{end}}
    {{- end}}
END
{{end}}

{{/* Reading the gate makes "swap_back" wait for this transaction, unless it has taken its lock already. */}}
{{define "lapse"}}
BEGIN
    DECLARE ignored_row BOOL;
    {{latest}}SELECT g.active INTO ignored_row FROM {{own}}gate AS g WHERE g.number = 0 LOCK IN SHARE MODE;
    IF IS_USED_LOCK({{closingLock}}) IS NOT NULL THEN
        SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1205,
            MESSAGE_TEXT = 'snowkey: the old tables are being put back; try restarting transaction';
    END IF;
    {{latest}}INSERT INTO {{own}}lapses VALUES (CONNECTION_ID()) ON DUPLICATE KEY UPDATE writer = writer;
END
{{end}}

{{define "intact"}}
BEGIN
    CALL {{own}}enter({{.Verify}}, @@sql_mode);
    IF ({{template "count stand-ins"}}) = {{len .StandIns}} THEN
        CALL {{own}}unchanged();
    END IF;
END
{{end}}

{{define "count stand-ins"}}SELECT COUNT(*) FROM information_schema.triggers
        WHERE event_object_schema = DATABASE() AND trigger_name REGEXP '^{{own}}stand_in'
{{- end}}

{{define "count witnesses"}}SELECT COUNT(*) {{template "count tables"}} = '{{own}}swapped{{.Swap}}'{{end}}

{{/* Gives an old table its loose keys in place of its own, or the other way round, unless it has them. */}}
{{define "change_keys"}}
BEGIN
    DECLARE own_keys, loose_keys {{text}};
    SELECT GROUP_CONCAT(IF(is_loose, NULL, clause)), GROUP_CONCAT(IF(is_loose, clause, NULL)) INTO own_keys, loose_keys
    FROM (
        SELECT CONCAT('DROP FOREIGN KEY ', {{quoted "constraint_name"}}) AS clause,
            constraint_name REGEXP '^{{own}}loose|_l{{.}}$' AS is_loose
        FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND table_name = wanted
    ) AS found;
    IF loosens = (own_keys IS NOT NULL) THEN
        IF pins <> '' THEN
            CALL {{own}}execute(CONCAT('ALTER TABLE ', wanted, ' ', pins));
        END IF;
        CALL {{own}}execute(CONCAT('ALTER TABLE ', wanted, ' ',
            CONCAT_WS(', ', own_keys, loose_keys, NULLIF(additions, ''), 'ALGORITHM = INPLACE, LOCK = NONE')));
    END IF;
END
{{end}}

{{/* Children go first, as in drop_keys. */}}
{{define "set_old_keys"}}
BEGIN
    {{template "restore checks"}};
    SET SESSION foreign_key_checks = 0;
    {{- if .PointingOutside}}{{range $s := .ChildrenFirst}}{{with .OldKeys}}
    CALL {{own}}change_keys('{{$s.Shadow}}', loosens, {{literal .Pins}}, IF(loosens,
        {{literal (join .Loose ", ")}},
        {{literal (join .Own ", ")}}));
    {{- end}}{{end}}{{end}}
    SET SESSION foreign_key_checks = 1;
END
{{end}}

{{define "keep"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    CALL {{own}}enter({{.Validate}}, @@sql_mode);
    IF ({{template "count witnesses" .}}) = 0 THEN
        {{template "refuse"}} 'down was interrupted; finish it first';
    END IF;
    {{template "retry"}}
        CALL {{own}}set_old_keys(TRUE);
    {{template "until done"}};
    CALL {{own}}finish({{.Validate}});
END
{{end}}

{{/* Makes the old tables equal to the new. The lapse of writer 0 stands for all that it has taken on, should it be killed. */}}
{{define "catch_up"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE differences BIGINT DEFAULT 0;
    DECLARE EXIT HANDLER FOR 1264{{if mariadb}}, 167{{end}} BEGIN -- a value has come since the search, so search again
        ROLLBACK;
        SET SESSION foreign_key_checks = 1;
        INSERT INTO {{own}}lapses VALUES (0) ON DUPLICATE KEY UPDATE writer = 0;
    END;
    {{template "retry"}}
        START TRANSACTION;
        DELETE FROM {{own}}lapses;
        IF ROW_COUNT() > 0 THEN
            INSERT INTO {{own}}lapses VALUES (0);
        END IF;
        COMMIT;
    {{template "until done"}};
    CALL {{own}}walk_tables(1, {{len .Shadows}}, 'repair', differences);
    IF differences > 0 OR EXISTS (SELECT 1 FROM {{own}}lapses WHERE writer = 0) THEN
        INSERT INTO {{own}}lapses VALUES (0) ON DUPLICATE KEY UPDATE writer = 0;
        CALL {{own}}settle(1, {{len .Shadows}});
        CALL {{own}}outwait_snapshots({{.Swap}});
        DELETE FROM {{own}}lapses WHERE writer = 0;
    END IF;
END
{{end}}

{{/* Swaps back, unless the old tables have missed a write. While it has its lock they can miss none: see "lapse". */}}
{{define "try_swap_back"}}
BEGIN
    {{template "table variables"}};
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
        DO RELEASE_LOCK({{closingLock}});
        RESIGNAL;
    END;
    CALL {{own}}unchanged();
    {{template "each table"}}
        CALL {{own}}perform(this, 'find truncation');
        IF @snowkey_found THEN
            INSERT INTO {{own}}lapses VALUES (0) ON DUPLICATE KEY UPDATE writer = 0;
        END IF;
    {{template "next table"}};
    CALL {{own}}set_old_keys(FALSE);
    {{- range .Shadows}}{{if .CounterLimit}}
    CALL {{own}}carry_counter({{literal .Name}}, '{{.Shadow}}', {{.CounterLimit}});
    {{- end}}{{end}}
    DO GET_LOCK({{closingLock}}, 0);
    UPDATE {{own}}gate SET active = active WHERE number = 0;
    IF NOT EXISTS (SELECT 1 FROM {{own}}lapses) THEN
        RENAME TABLE
            {{- template "exchanges" .}}
            {{own}}gate TO {{own}}open_gate, {{own}}swapped{{.Swap}} TO {{own}}gate;
    END IF;
    DO RELEASE_LOCK({{closingLock}});
END
{{end}}

{{define "swap_back"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE attempts INT DEFAULT 0;
    CALL {{own}}enter({{.Swap}}, @@sql_mode);
    WHILE ({{template "count witnesses" .}}) DO
        {{template "retry"}}
            CALL {{own}}set_old_keys(TRUE);
        {{template "until done"}};
        CALL {{own}}unchanged();
        CALL {{own}}refuse_misfits{{.Swap}}(TRUE);
        SET attempts = attempts + 1;
        IF attempts > 10 THEN
            {{template "refuse"}} 'values that do not fit the old tables keep coming and going; stop what writes them';
        END IF;
        CALL {{own}}catch_up();
        {{template "retry"}}
            CALL {{own}}try_swap_back();
        {{template "until done"}};
    END WHILE;
    DELETE FROM {{own}}kept WHERE step = {{.Swap}};
    UPDATE {{own}}control SET steps_done = {{.Swap}} - 1, object = '', waiting_for = '' WHERE id = 1;
END
{{end}}

{{/* A counter that has passed the narrow column's limit goes back to where it stood, or to above the highest row. */}}
{{define "lower_counter"}}
BEGIN
    DECLARE next_key BIGINT UNSIGNED;
    SELECT auto_increment INTO next_key {{template "count tables"}} = wanted;
    IF next_key > highest THEN
        SELECT IF(counter > highest, 1, counter) INTO next_key FROM {{own}}kept WHERE name = wanted;
        CALL {{own}}execute(CONCAT('ALTER TABLE ', {{quoted "wanted"}}, ' AUTO_INCREMENT = ', next_key));
    END IF;
END
{{end}}

{{/* Refuses what a narrowing ALTER would lose. After an interruption some tables are narrow already. */}}
{{define "may narrow"}}
BEGIN
    IF NOT resumed THEN
        CALL {{own}}{{.AsPlanned}}(FALSE);
        {{- range .Tables}}
        CALL {{own}}expect_kept({{literal .}});
        {{- end}}
    END IF;
    CALL {{own}}refuse_misfits{{.Step}}(unlocked);
END
{{end}}

{{define "begin_narrowing"}}
BEGIN
    DECLARE resumed BIGINT;
    CALL {{own}}enter({{.Step}}, @@sql_mode);
    SELECT COUNT(*) INTO resumed {{template "count tables"}} = '{{.Marker}}';
    IF resumed THEN
        SELECT COUNT(*) INTO resumed FROM {{.Marker}};
    END IF;
    SET @snowkey_to_alter = EXISTS (SELECT 1 FROM {{own}}kept WHERE step = {{.Step}}), @snowkey_refusal = NULL;
    IF @snowkey_to_alter AND NOT resumed THEN -- an earlier attempt has altered nothing, so a refusal leaves the step done
        CALL {{own}}finish({{.Step}});
    END IF;
    IF @snowkey_to_alter THEN
        CALL {{own}}may_narrow(resumed, TRUE);
    END IF;
    CALL {{own}}step_back({{.Step}});
    CREATE TABLE IF NOT EXISTS {{.Marker}} (number INT NOT NULL PRIMARY KEY) ENGINE = InnoDB;
END
{{end}}

{{define "end_narrowing"}}
BEGIN
    {{template "require the same connection"}};
    IF @snowkey_refusal IS NOT NULL THEN -- a row came after the first look, and nothing has been altered
        CALL {{own}}finish({{.Step}});
        DROP TABLE {{.Marker}};
        {{template "refuse"}} @snowkey_refusal;
    END IF;
    DELETE FROM {{own}}kept WHERE step = {{.Step}};
    DROP TABLE {{.Marker}};
END
{{end}}

{{define "begin_finish"}}
BEGIN
    CALL {{own}}enter({{.}}, @@sql_mode);
    UPDATE {{own}}control SET finishing = TRUE WHERE id = 1;
END
{{end}}
