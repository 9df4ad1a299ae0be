{{/* The columns that renumbering rewrites. See holders.go. */}}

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
