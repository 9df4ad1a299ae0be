{{/* The switch's Down. The files run these in order, and step_renumber.go says why it is safe to stop between any two. */}}

{{/*
A key counts as a Snowflake if it is far above where its counter stood at the switch. So a small key that the application
supplies stays, and a Snowflake from a slow clock does not.
*/}}
{{define "note_counter"}}
BEGIN
    DECLARE path VARCHAR(20) CHARACTER SET utf8mb4 DEFAULT CONCAT('$.key', key_number);
    DECLARE counter, boundary, today DECIMAL(21);
    CALL {{own}}execute(CONCAT('SELECT GREATEST(COALESCE(MAX(', {{quoted "key_column"}}, '), 0), 0) INTO @snowkey_found',
        ' FROM ', {{quoted "key_table"}}));
    SELECT GREATEST(COALESCE(auto_increment, 0), @snowkey_found + 1) INTO counter {{template "count tables"}} = key_table;
    SELECT (FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000) - s.epoch_ms) DIV s.unit_ms << s.time_shift INTO today
    FROM snowkey_settings AS s;
    SELECT COALESCE(JSON_UNQUOTE(JSON_EXTRACT(c.counters, CONCAT(path, '[1]'))),
        counter + LEAST(GREATEST(today - counter, 0) DIV 2, 1 << 40)) INTO boundary FROM {{own}}control AS c;
    IF counter <= boundary THEN -- or this is a second attempt, and the first has switched the key
        UPDATE {{own}}control SET counters = JSON_SET(counters, path, JSON_ARRAY(CONCAT(counter), CONCAT(boundary)))
        WHERE id = 1;
        {{template "commit"}};
    END IF;
END
{{end}}

{{define "list_holders"}}
BEGIN
    CALL {{own}}enter({{.Step}}, @@sql_mode);
    CREATE TABLE IF NOT EXISTS {{.Map}} (
        table_name {{name}} NOT NULL, old_id BIGINT UNSIGNED NOT NULL, new_id BIGINT UNSIGNED NOT NULL,
        PRIMARY KEY (table_name, old_id, new_id)
    ) ENGINE = InnoDB;
    CREATE TABLE IF NOT EXISTS {{own}}snowflakes (
        old_id BIGINT UNSIGNED NOT NULL, key_number INT NOT NULL, new_id BIGINT UNSIGNED,
        PRIMARY KEY (old_id, key_number), KEY (key_number, new_id)
    ) ENGINE = InnoDB;
    -- Row 0 is active once no other column has been found to hold the Snowflakes.
    {{template "gate table" "gate"}};
    INSERT IGNORE INTO {{own}}gate (number, active) VALUES (0, FALSE){{range .StandIns}}, ({{.Number}}, FALSE){{end}};
    -- Each column of the families: the number of the key that it is, and of those that it holds. '' is any.
    -- Pass 1 is the transaction. Tables outside InnoDB follow it: in pass 2 under the lock, or in pass 3 after it.
    DROP TABLE IF EXISTS {{own}}holders;
    CREATE TABLE {{own}}holders (
        number INT NOT NULL PRIMARY KEY, holder_table {{name}} NOT NULL, holder_column {{name}} NOT NULL,
        own_key INT, held_keys TEXT CHARACTER SET ascii NOT NULL, pass INT NOT NULL,
        counter BIGINT UNSIGNED, boundary BIGINT UNSIGNED, counts BOOL, is_generated BOOL,
        assignments {{text}}
    ) ENGINE = InnoDB;
    INSERT INTO {{own}}holders (number, holder_table, holder_column, own_key, held_keys, pass) VALUES
        {{- range $i, $h := .Holders}}{{if $i}},{{end}}
        ({{.Number}}, {{literal .Table}}, {{literal .Column}}, {{or .OwnKey "NULL"}}, '{{join .Keys ","}}', {{.Pass}})
        {{- end}};
END
{{end}}

{{/* Under LOCK TABLES a table goes by the name or alias that it was locked under, and only once in a statement. */}}
{{define "holder variables"}}DECLARE this, this_key INT;
    DECLARE this_table, this_column {{name}};
    DECLARE quoted_table, quoted_column, this_assignments {{text}};
    DECLARE this_counter, this_boundary BIGINT UNSIGNED
{{- end}}
{{define "each holder"}}SET this = 0;
    holders: LOOP
        SELECT MIN(number) INTO this FROM {{own}}holders WHERE number > this AND {{.}};
        IF this IS NULL THEN
            LEAVE holders;
        END IF;
        SELECT holder_table, holder_column, own_key, counter, boundary, assignments
        INTO this_table, this_column, this_key, this_counter, this_boundary, this_assignments
        FROM {{own}}holders WHERE number = this;
        SET quoted_table = {{quoted "this_table"}};
        SET quoted_column = {{quoted "this_column"}};
{{- end}}
{{define "next holder"}}END LOOP{{end}}

{{define "describe_holders"}}
BEGIN
    DECLARE column_counts, column_generated, found BIGINT;
    DECLARE renumbering, keeping {{text}};
    {{template "holder variables"}};
    {{template "each holder" "TRUE"}}
        SELECT COUNT(*), MAX(extra LIKE '%auto_increment%'), MAX(COALESCE(generation_expression, '') <> '')
        INTO found, column_counts, column_generated FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = this_table AND column_name = this_column;
        IF NOT found THEN
            CALL {{own}}refuse(CONCAT(this_table, '.', this_column), 'is gone since the plan was made; put it back for down');
        END IF;
        SELECT JSON_UNQUOTE(JSON_EXTRACT(c.counters, CONCAT('$.key', this_key, '[0]'))),
            JSON_UNQUOTE(JSON_EXTRACT(c.counters, CONCAT('$.key', this_key, '[1]')))
        INTO this_counter, this_boundary FROM {{own}}control AS c;
        UPDATE {{own}}holders SET counts = column_counts, is_generated = column_generated,
            counter = this_counter, boundary = this_boundary WHERE number = this;
    {{template "next holder"}};
    -- A row's columns change together, since a check may compare them. A timestamp that is assigned stays as it is.
    {{template "each holder" "NOT is_generated"}}
        SELECT GROUP_CONCAT(c, ' = {{own}}small_key(', c, ', ', QUOTE(held_keys), ')' SEPARATOR ', ') INTO renumbering
        FROM (SELECT {{quoted "holder_column"}} AS c, held_keys FROM {{own}}holders
            WHERE holder_table = this_table AND NOT is_generated) AS found;
        SELECT GROUP_CONCAT(c, ' = ', c SEPARATOR ', ') INTO keeping
        FROM (SELECT {{quoted "column_name"}} AS c FROM information_schema.columns
            WHERE table_schema = DATABASE() AND table_name = this_table AND extra LIKE '%on update%') AS found;
        UPDATE {{own}}holders SET assignments = CONCAT_WS(', ', renumbering, keeping) WHERE number = this;
    {{template "next holder"}};
END
{{end}}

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

{{/* What the counter would give next if there had been no Snowflakes. Shards' offsets keep their keys apart. */}}
{{define "next_small_key"}}
BEGIN
    DECLARE key_table, key_column {{name}};
    DECLARE this_key INT;
    DECLARE lowest, this_boundary, first_key, stride DECIMAL(21);
    SELECT holder_table, holder_column, own_key, counter, boundary INTO key_table, key_column, this_key, lowest, this_boundary
    FROM {{own}}holders WHERE number = holder;
    CALL {{own}}execute(CONCAT('SELECT COALESCE(MAX(', {{quoted "key_column"}}, '), 0) INTO @snowkey_found',
        ' FROM ', {{quoted "key_table"}}, ' WHERE ', {{quoted "key_column"}}, ' < ', this_boundary));
    SELECT GREATEST(lowest, @snowkey_found + 1, COALESCE(MAX(new_id), 0) + 1) INTO lowest
    FROM {{own}}snowflakes WHERE key_number = this_key;
    SET stride = @@auto_increment_increment, first_key = @@auto_increment_offset;
    SET next_key = first_key + (GREATEST(lowest - first_key, 0) + stride - 1) DIV stride * stride;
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

{{/* It reads every table that has a BIGINT outside the families, and locks none. */}}
{{define "no_other_holders"}}
BEGIN
    DECLARE other_table, other_column, label, spared {{text}};
    DECLARE lowest BIGINT UNSIGNED;
    DECLARE is_bound BOOL;
    DECLARE others CURSOR FOR
        SELECT CONCAT(IF(k.table_schema = DATABASE(), '', CONCAT(CONVERT(k.table_schema USING utf8mb4), '.')),
            CONVERT(k.table_name USING utf8mb4)), CONVERT(k.column_name USING utf8mb4), TRUE
        FROM information_schema.key_column_usage AS k JOIN {{own}}holders AS h
            ON CAST(h.holder_table AS BINARY) = CAST(k.referenced_table_name AS BINARY)
            AND CAST(LOWER(h.holder_column) AS BINARY) = CAST(LOWER(k.referenced_column_name) AS BINARY)
        WHERE k.referenced_table_schema = DATABASE()
        UNION ALL
        SELECT CONVERT(table_name USING utf8mb4), CONVERT(column_name USING utf8mb4), FALSE FROM information_schema.columns
        WHERE table_schema = DATABASE() AND data_type = 'bigint' AND LEFT(table_name, 8) <> 'snowkey_'
            AND CAST(table_name AS BINARY) IN (SELECT CAST(table_name AS BINARY) FROM information_schema.tables
                WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED'));
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
    SELECT c.spared_columns INTO spared FROM {{own}}control AS c;
    SELECT MIN(old_id) INTO lowest FROM {{own}}snowflakes;
    OPEN others;
    LOOP
        FETCH others INTO other_table, other_column, is_bound;
        SET label = CONCAT(other_table, '.', other_column);
        IF NOT FIND_IN_SET(label, spared) AND NOT EXISTS (SELECT 1 FROM {{own}}holders
            WHERE CONVERT(CONCAT(holder_table, '.', holder_column) USING utf8mb4) COLLATE utf8mb4_bin = label)
        THEN
            SET @snowkey_found = is_bound;
            IF NOT is_bound THEN
                CALL {{own}}execute(CONCAT('SELECT EXISTS (SELECT 1 FROM ', {{quoted "other_table"}}, ' AS t',
                    ' JOIN {{own}}snowflakes AS s ON s.old_id = t.', {{quoted "other_column"}},
                    ' WHERE t.', {{quoted "other_column"}}, ' >= ', lowest, ') INTO @snowkey_found'));
            END IF;
            IF @snowkey_found THEN
                CALL {{own}}refuse(label,
                    'holds these keys outside the plan; list it in {{own}}control.spared_columns to mend later');
            END IF;
        END IF;
    END LOOP;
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
    WHERE trigger_schema = DATABASE() AND trigger_name REGEXP '^snowkey_(assign|require)_'
        AND trigger_name NOT LIKE '%\_{{.ID}}\_%'
        AND CAST(event_object_table AS BINARY) IN (
            SELECT CAST(holder_table AS BINARY) FROM {{own}}holders WHERE own_key IS NOT NULL);
    IF object IS NOT NULL THEN
        CALL {{own}}refuse(object, 'is the trigger of a later migration; undo that one first');
    END IF;
    {{- template "expect triggers" .StandIns}}
    SELECT MIN(trigger_name) INTO object FROM information_schema.triggers
    WHERE trigger_schema = DATABASE() AND event_manipulation = 'UPDATE' AND trigger_name NOT REGEXP '^{{own}}'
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

{{/* With an index on each column, the lock lasts for the renumbered rows alone. A table that can get none is scanned. */}}
{{define "index_holders"}}
BEGIN
    DECLARE led, made BIGINT;
    {{template "holder variables"}};
    DECLARE CONTINUE HANDLER FOR 1069, 1845, 1846 BEGIN END;
    CALL {{own}}enter({{.Step}}, {{mode}});
    SET wanted = wanted AND (SELECT c.renumber FROM {{own}}control AS c);
    {{template "each holder" "pass = 1"}}
        SELECT COUNT(*), COUNT(IF(index_name = CONCAT('{{own}}holder', this), 1, NULL)) INTO led, made
        FROM information_schema.statistics
        WHERE table_schema = DATABASE() AND table_name = this_table AND column_name = this_column AND seq_in_index = 1
            AND index_type = 'BTREE' AND {{if mariadb}}ignored = 'NO'{{else}}is_visible = 'YES'{{end}};
        IF wanted AND NOT led OR made AND NOT wanted THEN
            CALL {{own}}execute(CONCAT(
                '{{if mariadb}}SET STATEMENT system_versioning_alter_history = KEEP FOR {{end}}ALTER TABLE ', quoted_table,
                IF(wanted, ' ADD', ' DROP'), ' INDEX {{own}}holder', this, IF(wanted, CONCAT(' (', quoted_column, ')'), ''),
                ', ALGORITHM = INPLACE, LOCK = NONE'));
        END IF;
    {{template "next holder"}};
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

{{/* A counter that is no key's, on a column that holds one, follows the highest row that is left. */}}
{{define "reset_counters"}}
BEGIN
    DECLARE next_key, counter_now BIGINT UNSIGNED;
    {{template "holder variables"}};
    {{template "each holder" "counts"}}
        SET next_key = 1;
        IF this_key IS NULL THEN
            SELECT MIN(boundary) INTO this_boundary FROM {{own}}holders;
        ELSEIF this_boundary IS NOT NULL THEN
            CALL {{own}}next_small_key(this, next_key);
        END IF;
        SELECT auto_increment INTO counter_now {{template "count tables"}} = this_table;
        IF counter_now > this_boundary THEN
            CALL {{own}}execute(CONCAT('ALTER TABLE ', quoted_table, ' AUTO_INCREMENT = ', next_key));
            SELECT auto_increment INTO counter_now {{template "count tables"}} = this_table;
            IF this_key IS NOT NULL AND counter_now > GREATEST(this_boundary, next_key) THEN
                CALL {{own}}refuse(this_table, 'has a counter that the server will not lower yet; run down again');
            END IF;
        END IF;
    {{template "next holder"}};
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
    WHERE trigger_schema = DATABASE() AND trigger_name IN ({{each "'$'" ", " .KeyTriggers}});
    IF remaining = {{len .KeyTriggers}} AND NOT EXISTS (SELECT 1 FROM {{own}}snowflakes) THEN
        CALL {{own}}finish({{.Step}}); -- nothing has changed
    END IF;
    IF remaining > 0 THEN
        {{template "refuse"}} message;
    END IF;
    UPDATE {{own}}control SET counters = '{}', renumber = FALSE WHERE id = 1;
END
{{end}}
