{{/* A table's two hashes, given an expression for its name. They hold nothing that differs between shards. */}}
{{define "fingerprint columns" -}}
BIT_XOR(CAST(CONV(LEFT(SHA2(part.outline, 256), 15), 16, 10) AS UNSIGNED) * (part.outline <> '')),
        BIT_XOR(CAST(CONV(LEFT(SHA2(part.detail, 256), 15), 16, 10) AS UNSIGNED))
{{- end}}
{{define "fingerprint source" -}}
FROM (
        SELECT CAST(CONCAT('column ', column_name) AS BINARY) AS outline,
            CONCAT_WS('|', CAST(column_name AS BINARY), ordinal_position, column_type, is_nullable, column_default,
                collation_name, extra, generation_expression, column_comment) AS detail
        FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = {{.}}
        UNION ALL
        SELECT '', CONCAT_WS('|', CAST(index_name AS BINARY), seq_in_index, column_name, non_unique, sub_part,
            collation, index_type, index_comment, {{if mariadb}}ignored{{else}}is_visible, expression{{end}})
        FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = {{.}}
        UNION ALL
        SELECT CAST(CONCAT('key ', constraint_name, ordinal_position) AS BINARY),
            CONCAT_WS('|', CAST(constraint_name AS BINARY), ordinal_position, column_name, referenced_table_name,
                referenced_column_name)
        FROM information_schema.key_column_usage
        WHERE table_schema = DATABASE() AND table_name = {{.}} AND referenced_table_name IS NOT NULL
        UNION ALL
        SELECT '', CONCAT_WS('|', CAST(constraint_name AS BINARY), delete_rule, update_rule)
        FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND table_name = {{.}}
        UNION ALL
        {{- if mariadb}}
        SELECT '', CONCAT_WS('|', CAST(constraint_name AS BINARY), check_clause)
        FROM information_schema.check_constraints WHERE constraint_schema = DATABASE() AND table_name = {{.}}
        {{- else}}
        SELECT '', CONCAT_WS('|', CAST(constraint_name AS BINARY), check_clause, enforced)
        FROM information_schema.table_constraints
        JOIN information_schema.check_constraints USING (constraint_schema, constraint_name)
        WHERE table_schema = DATABASE() AND table_name = {{.}} AND constraint_type = 'CHECK'
        {{- end}}
        UNION ALL
        SELECT CAST(CONCAT('trigger ', trigger_name) AS BINARY),
            CONCAT_WS('|', CAST(trigger_name AS BINARY), action_timing, event_manipulation, definer, sql_mode,
                collation_connection, action_statement,
                ROW_NUMBER() OVER (PARTITION BY action_timing, event_manipulation ORDER BY action_order))
        FROM information_schema.triggers
        WHERE event_object_schema = DATABASE() AND event_object_table = {{.}}
            AND trigger_name NOT REGEXP '^snowkey_[0-9a-f]{8}_'
        UNION ALL
        SELECT '', CONCAT_WS('|', CAST(engine AS BINARY), table_type, table_collation, create_options, table_comment)
        FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = {{.}}
    ) AS part
{{- end}}

{{define "fingerprint query"}}SELECT {{template "fingerprint columns"}} {{template "fingerprint source" .}}{{end}}

{{define "fingerprint"}}
BEGIN
    -- The third is the detail without the triggers.
    SELECT {{template "fingerprint columns"}},
        BIT_XOR(CAST(CONV(LEFT(SHA2(part.detail, 256), 15), 16, 10) AS UNSIGNED) * (LEFT(part.outline, 8) <> 'trigger '))
    INTO outline_hash, detail_hash, bare_hash
    {{template "fingerprint source" "wanted"}};
END
{{end}}

{{define "expect_table"}}
BEGIN
    DECLARE outline, detail, bare BIGINT;
    CALL {{own}}fingerprint(wanted, outline, detail, bare);
    IF planned NOT IN (outline, detail) THEN
        CALL {{own}}refuse(wanted, 'has changed since the plan was made; undo the change, or run down and plan again');
    END IF;
END
{{end}}

{{/* Refuses if the tables are not the planned ones, or if any but .Children point at .Parents or .ParentColumns. */}}
{{define "as planned"}}
BEGIN
    DECLARE strangers BIGINT;
    IF before_swap THEN
    {{- range .Tables}}
        CALL {{own}}expect_table({{literal .Name}}, {{.Hash}});
    {{- end}}
    END IF;
    {{- if or .Parents .ParentColumns}}
    SELECT COUNT(*) INTO strangers FROM information_schema.key_column_usage
    WHERE referenced_table_schema = DATABASE() AND (
        {{- with .Parents}}referenced_table_name IN ({{wrap . ", "}}){{end}}
        {{- if and .Parents .ParentColumns}} OR {{end}}
        {{- with .ParentColumns}}(referenced_table_name, referenced_column_name) IN ({{wrap . ", "}}){{end}})
        AND NOT (table_schema = DATABASE() AND table_name IN ({{wrap .Children ", "}}));
    IF strangers > 0 THEN
        {{template "refuse"}}
            'a foreign key that the plan does not know points at its tables; drop it, or run down and plan again';
    END IF;
    {{- end}}
END
{{end}}

{{define "check"}}
BEGIN
    DECLARE found BIGINT;
    CALL {{own}}enter(1, @@sql_mode);
    SELECT COUNT(*) INTO found {{template "count tables"}} REGEXP '^snowkey_[0-9a-f]{8}_progress$'
        AND table_name <> '{{own}}progress';
    IF found > 0 THEN
        {{template "refuse"}}
            'another migration is half run in this database; finish it with up, or undo it with down';
    END IF;
    IF @@log_bin AND 'STATEMENT' IN (@@global.binlog_format, @@session.binlog_format) THEN
        {{template "refuse"}} 'binlog_format is STATEMENT; set it to ROW';
    END IF;
    {{- if .NeedsInnoDBCascades}}
    IF /*!90600 TRUE OR */ FALSE THEN
        {{template "refuse"}} 'these files were planned on a MySQL before 9.6, and this one cascades otherwise; plan again';
    END IF;
    {{- end}}
    CALL {{own}}as_planned(TRUE);
    {{- range .Counts}}
    SELECT {{.}} INTO found;
    IF found > {{$.MaxRows}} THEN
        {{template "refuse"}}
            'the plan locks the tables, which are too large for that here; plan again with --strategy online';
    END IF;
    {{- end}}
    {{- if .Switches}}
    CALL {{own}}ready_to_switch();
    {{- end}}
END
{{end}}

{{define "refuse mixed engines"}}{{if and .MixesEngines (not mariadb)}}
    IF @@log_bin AND @@enforce_gtid_consistency = 'ON' THEN
        {{template "refuse"}}
            'enforce_gtid_consistency would fail inserts into the tables that are not InnoDB; change those, and plan again';
    END IF;
{{- end}}{{end}}

{{define "ready_to_switch"}}
BEGIN
    DECLARE found BIGINT;
    {{- if and .NeedsGenerator (not mariadb)}}
    IF @@innodb_autoinc_lock_mode = 0 THEN
        {{template "refuse"}} 'IDs would repeat under innodb_autoinc_lock_mode 0; set it to 2, and restart the server';
    END IF;
    {{- end}}
    {{- template "refuse mixed engines" .}}
    SELECT COUNT(*) INTO found {{template "count tables"}} = 'snowkey_settings';
    IF found THEN
        SELECT COUNT(*) INTO found FROM snowkey_settings;
    END IF;
    {{- if .NeedsGenerator}}
    IF found THEN
        SELECT COUNT(*) INTO found FROM information_schema.routines
        WHERE routine_schema = DATABASE() AND routine_name = 'snowkey_next_id';
    END IF;
    {{- end}}
    IF NOT found THEN
        {{template "refuse"}}
            'this database has no {{if .NeedsGenerator}}generator or no {{end}}node range; run snowkey init --nodes A-B';
    END IF;
    {{- range .Keys}}
    CALL {{own}}check_key({{literal .Table}}, {{literal .Column}});
    {{- end}}
END
{{end}}

{{define "check_key"}}
BEGIN
    CALL {{own}}execute(CONCAT('SELECT GREATEST(COALESCE(MAX(', {{quoted "key_column"}}, '), 0), 0) INTO @snowkey_found',
        ' FROM ', {{quoted "key_table"}}));
    IF (
        SELECT @snowkey_found >> s.time_shift > (FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000) - s.epoch_ms) DIV s.unit_ms
        FROM snowkey_settings AS s
    ) THEN
        CALL {{own}}refuse(CONCAT(key_table, '.', key_column),
            'holds a key above today''s Snowflakes; give those rows smaller keys first');
    END IF;
END
{{end}}

{{define "retreat"}}
BEGIN
    DECLARE found BIGINT;
    {{template "restore checks"}};
    CALL {{own}}lock();
    SELECT COUNT(*) INTO found {{template "count tables"}} = '{{own}}control';
    IF found THEN
        SELECT COUNT(*) INTO found FROM {{own}}control AS c WHERE c.steps_done > {{.MaxDone}};
    END IF;
    IF found THEN
        {{template "refuse"}}
            'later steps have run than goose knows of; run up to record them';
    END IF;
    {{- if .Blocking}}
    SELECT COUNT(*) INTO found {{template "count tables"}} = '{{own}}progress';
    IF found THEN
        SELECT COUNT(*) INTO found FROM {{own}}progress;
    END IF;
    IF found THEN
        {{template "refuse"}}
            'the tables are half altered, and that is one way; run up to finish';
    END IF;
    {{- end}}
    {{- if .Keys}}
    SELECT COUNT(*) INTO found FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND trigger_name IN ({{each "'$'" ", " .Keys}});
    IF found THEN
        {{template "refuse"}} 'the switch is half run; run up, and then down';
    END IF;
    {{- end}}
    SET SESSION foreign_key_checks = 0, lock_wait_timeout = 1, group_concat_max_len = 1048576;
    {{template "drop tables" "(?!control$|version$)"}};
    SET SESSION foreign_key_checks = 1;
END
{{end}}

{{define "no_new_references"}}
BEGIN
    DECLARE message VARCHAR(128) CHARACTER SET utf8mb4;
    SELECT CONCAT(LEFT(MIN(full_name), 54), ' is new, and may hold keys; make it BIGINT, or list it in the switch file')
    INTO message
    FROM (
        SELECT CONVERT(CONCAT(table_name, '.', column_name) USING utf8mb4) AS full_name,
               CONVERT(table_name USING utf8mb4) AS owner, CONVERT(LOWER(column_name) USING utf8mb4) AS name
        FROM information_schema.columns
        WHERE table_schema = DATABASE() AND data_type IN ('tinyint', 'smallint', 'mediumint', 'int')
          AND extra NOT LIKE '%auto_increment%' AND LEFT(table_name, 8) <> 'snowkey_'
    ) AS narrow
    WHERE name REGEXP {{literal .Suspect}}
      AND name NOT REGEXP {{literal .Except}}
      AND full_name NOT IN (''{{range .Known}},
          {{literal (print .Table.Table "." .Column)}}{{end}})
      AND owner NOT IN (
          SELECT CONVERT(table_name USING utf8mb4) FROM information_schema.views WHERE table_schema = DATABASE())
      AND full_name NOT IN (
          SELECT CONVERT(CONCAT(table_name, '.', column_name) USING utf8mb4) FROM information_schema.key_column_usage
          WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL);
    IF message IS NOT NULL THEN
        {{template "refuse"}} message;
    END IF;
END
{{end}}
