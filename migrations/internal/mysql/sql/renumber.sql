{{/* The switch's Down. step_renumber.go gives the order of these, and says why it is safe to stop between any two. */}}

{{/* Lists the Snowflakes that the keys hold now, with their small keys if the tables are locked. */}}
{{define "collect"}}
BEGIN
    DECLARE next_key BIGINT UNSIGNED;
    DECLARE numbering {{text}} DEFAULT 'NULL';
    {{template "holder variables"}};
    DELETE FROM {{own}}snowflakes WHERE new_id IS NULL;
    {{template "each holder" "boundary IS NOT NULL"}}
        CALL {{own}}execute(CONCAT('SELECT EXISTS (SELECT 1 FROM ', quoted_table, ' WHERE ', quoted_column, ' >= ',
            this_boundary, ') INTO @snowkey_found'));
        IF @snowkey_found AND NOT @snowkey_renumber THEN
            CALL {{own}}refuse(this_table, {{literal .}});
        END IF;
        IF numbered THEN
            CALL {{own}}next_small_key(this, next_key);
            SET numbering = CONCAT(next_key, ' + (ROW_NUMBER() OVER (ORDER BY snowflake) - 1) * ', @@auto_increment_increment);
        END IF;
        CALL {{own}}execute(CONCAT('INSERT INTO {{own}}snowflakes (old_id, key_number, new_id)',
            ' SELECT snowflake, ', this_key, ', ', numbering, ' FROM (SELECT DISTINCT ', quoted_column, ' AS snowflake FROM ',
            quoted_table, ' WHERE ', quoted_column, ' >= ', this_boundary, ') AS found ON DUPLICATE KEY UPDATE old_id = old_id'));
    {{template "next holder"}};
END
{{end}}

{{/* No two things share a Snowflake by chance, so one that the expected keys lack is looked for among the others. */}}
{{define "small_key"}}
BEGIN
    DECLARE lowest, highest BIGINT UNSIGNED;
    DECLARE message VARCHAR(128);
    SELECT MIN(new_id), MAX(new_id) INTO lowest, highest FROM {{own}}snowflakes
    WHERE old_id = snowkey_id AND FIND_IN_SET(key_number, expected);
    IF lowest IS NULL THEN
        SELECT MIN(new_id), MAX(new_id) INTO lowest, highest FROM {{own}}snowflakes WHERE old_id = snowkey_id;
    END IF;
    IF lowest <> highest THEN
        SET message = CONCAT(snowkey_id, ' is a key of two tables, and a reference may mean either; give one row another key');
        {{template "refuse"}} message;
    END IF;
    RETURN COALESCE(lowest, snowkey_id);
END
{{end}}

{{/* Refuses what can be seen before any change, and then marks the step as undone in part. */}}
{{define "survey"}}
BEGIN
    DECLARE found, is_whole BIGINT;
    DECLARE object {{text}};
    {{template "holder variables"}};
    CALL {{own}}enter({{.Step}}, @@sql_mode);
    SELECT MIN(trigger_name) INTO object FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND trigger_name REGEXP '^snowkey_(assign|require)_'
        AND trigger_name NOT LIKE '%\_{{.ID}}\_%'
        AND CAST(event_object_table AS BINARY) IN (
            SELECT CAST(holder_table AS BINARY) FROM {{own}}holders WHERE own_key IS NOT NULL);
    IF object IS NOT NULL THEN
        CALL {{own}}refuse(object, 'is the trigger of a later migration; undo that one first');
    END IF;
    {{- template "expect triggers" .StandIns}}
    SELECT MIN(trigger_name) INTO object FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND event_manipulation = 'UPDATE' AND trigger_name NOT REGEXP '^{{own}}'
        AND CAST(event_object_table AS BINARY) IN (SELECT CAST(holder_table AS BINARY) FROM {{own}}holders)
        {{- with .KnownTriggers}}
        AND CAST(trigger_name AS BINARY) NOT IN ({{wrap . ", "}})
        {{- end}};
    SELECT c.renumber, c.steps_done = {{.Step}} INTO @snowkey_renumber, is_whole FROM {{own}}control AS c;
    IF object IS NOT NULL AND @snowkey_renumber THEN
        CALL {{own}}refuse(object, 'is a trigger that is new since the plan, and renumbering would fire it; drop it for down');
    END IF;
    {{- if not mariadb}}
    SELECT MIN(holder_table) INTO object FROM {{own}}holders WHERE pass = 2;
    IF object IS NOT NULL AND @@log_bin AND @@enforce_gtid_consistency = 'ON' THEN
        CALL {{own}}refuse(object, 'cannot be locked beside InnoDB under enforce_gtid_consistency; change it to InnoDB');
    END IF;
    {{- end}}
    CALL {{own}}describe_holders();

    -- Once the step is undone in part, a refusal must wait until the user's triggers are back.
    SELECT NOT g.active AND (is_whole OR @snowkey_renumber) INTO found FROM {{own}}gate AS g WHERE g.number = 0;
    IF found THEN
        CALL {{own}}collect(FALSE);
    END IF;
    IF found AND EXISTS (SELECT 1 FROM {{own}}snowflakes) THEN
        {{- if mariadb}}
        SELECT MIN(table_name) INTO object FROM information_schema.tables
        WHERE table_schema = DATABASE() AND table_type = 'SYSTEM VERSIONED' AND CAST(table_name AS BINARY) IN (
            SELECT CAST(holder_table AS BINARY) FROM {{own}}holders JOIN {{own}}snowflakes ON key_number = own_key);
        IF object IS NOT NULL THEN
            CALL {{own}}refuse(object, 'would keep its Snowflakes in its history; DROP SYSTEM VERSIONING for down');
        END IF;
        {{- end}}
        CALL {{own}}no_other_holders();
        UPDATE {{own}}gate SET active = TRUE WHERE number = 0;
    END IF;
    DELETE FROM {{own}}snowflakes WHERE new_id IS NULL;
END
{{end}}

{{define "rewrite"}}
BEGIN
    DECLARE first_holder INT;
    DECLARE lowest BIGINT UNSIGNED;
    {{template "holder variables"}};
    SELECT MIN(old_id) INTO lowest FROM {{own}}snowflakes;
    IF lowest IS NOT NULL THEN
    {{template "each holder" "pass = of_pass AND NOT is_generated"}}
        -- MariaDB opens a table that cascades to itself twice, so each is locked a second time, under an alias.
        SELECT MIN(number) INTO first_holder FROM {{own}}holders WHERE holder_table = this_table;
        CALL {{own}}execute(CONCAT('UPDATE ', quoted_table, ' AS snowkey_', first_holder, ' SET ', this_assignments,
            ' WHERE ', quoted_column, ' >= ', lowest));
    {{template "next holder"}};
    {{template "each holder" "pass = of_pass AND is_generated"}}
        CALL {{own}}execute(CONCAT('SELECT COUNT(*) INTO @snowkey_found FROM ', quoted_table, ' WHERE ', quoted_column, ' >= ',
            lowest, ' AND {{own}}small_key(', quoted_column, ', '''') <> ', quoted_column));
        IF @snowkey_found THEN
            CALL {{own}}refuse(CONCAT(this_table, '.', this_column),
                'is generated from what cannot be renumbered; make it a plain column for down');
        END IF;
    {{template "next holder"}};
    END IF;
END
{{end}}

{{/* It keeps a failure for "conclude" to report, so that the user's triggers are put back first. */}}
{{define "renumber"}}
BEGIN
    DECLARE snowkey_place, snowkey_code INT;
    {{template "holder variables"}};
    {{template "require the same connection"}};
    BEGIN
        DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
            {{template "keep the error"}};
            ROLLBACK;
        END;
        -- START TRANSACTION would unlock the tables. Without the checks, nothing cascades and a cycle has no order.
        SET SESSION autocommit = 0, foreign_key_checks = 0, @snowkey_silent = TRUE;
        CALL {{own}}collect(TRUE);
    {{template "each holder" "own_key IS NOT NULL"}}
        INSERT INTO {{.Map}} (table_name, old_id, new_id)
        SELECT this_table, old_id, new_id FROM {{own}}snowflakes WHERE key_number = this_key
        ON DUPLICATE KEY UPDATE table_name = this_table;
    {{template "next holder"}};
        CALL {{own}}rewrite(1);
        COMMIT;
        SET SESSION autocommit = 1;
        CALL {{own}}rewrite(2);
        CALL {{own}}reset_counters();
        {{- range .KeyTriggers}}
        DROP TRIGGER IF EXISTS {{.}};
        {{- end}}
    END;
    SET SESSION autocommit = 1, foreign_key_checks = 1, @snowkey_silent = NULL;
END
{{end}}

{{define "rewrite_unlocked"}}
BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
        SET @snowkey_silent = NULL;
        RESIGNAL;
    END;
    CALL {{own}}enter({{.Step}}, @@sql_mode);
    SET @snowkey_silent = TRUE;
    CALL {{own}}rewrite(3);
    SET @snowkey_silent = NULL;
END
{{end}}

{{/* The triggers that are left say whether "renumber" came to its end. */}}
{{define "conclude"}}
BEGIN
    DECLARE message VARCHAR(128) CHARACTER SET utf8mb4 DEFAULT
        LEFT(COALESCE(@snowkey_refusal, 'the connection was replaced in the middle of a step; run the command again'), 128);
    DECLARE remaining BIGINT;
    CALL {{own}}enter({{.Step}}, @@sql_mode);
    IF NOT EXISTS (SELECT 1 FROM {{.Map}}) THEN
        DROP TABLE {{.Map}};
    END IF;
    SELECT COUNT(*) INTO remaining FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND trigger_name IN ({{each "'$'" ", " .KeyTriggers}});
    IF remaining = {{len .KeyTriggers}} AND NOT EXISTS (SELECT 1 FROM {{own}}snowflakes) THEN
        CALL {{own}}finish({{.Step}}); -- nothing has changed
    END IF;
    IF remaining > 0 THEN
        {{template "refuse"}} message;
    END IF;
    UPDATE {{own}}control SET counters = '{}', renumber = FALSE WHERE id = 1;
END
{{end}}
