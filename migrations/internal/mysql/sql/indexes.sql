{{/*
A replica would repeat an index's build as one statement, and fall behind by all of its length. A cluster may stop
for as long. So by default the indexes are left out only where nothing can be seen to follow this server.
*/}}
{{define "may_index_late"}}
BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION SET late = FALSE;
    SELECT COALESCE(c.late_indexes, IF(c.heartbeat IS NOT NULL, FALSE, NULL)) INTO late FROM snowkey_ID_control AS c;
    IF late IS NULL THEN
        -- This fails without PROCESS, where the next query would merely see nobody.
        SELECT COUNT(*) INTO late FROM information_schema.innodb_metrics WHERE name = '';
        SELECT COUNT(*) = 0 INTO late FROM information_schema.processlist AS p
        WHERE p.command LIKE 'Binlog Dump%' OR p.user = 'system user';
    END IF;
END
{{end}}

{{define "build_indexes"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE found BIGINT;
    DECLARE EXIT HANDLER FOR 1799 {{template "refuse"}}
        'too much was written while an index was built; raise innodb_online_alter_log_max_size, and run up again';
    CALL snowkey_ID_enter({{.Copy}}, @@sql_mode);
    {{- range .Shadows}}{{if .Late.First}}
    {{template "retry"}}
        SELECT COUNT(*) INTO found FROM information_schema.statistics
        WHERE table_schema = DATABASE() AND table_name = '{{.Shadow}}' AND index_name = {{literal .Late.First}};
        IF NOT found THEN
            UPDATE snowkey_ID_control SET object = {{literal .Name}}, waiting_for = 'its indexes to be built'
            WHERE id = 1;
            ALTER TABLE {{.Shadow}}
                {{join .Late.Adds ",\n                "}},
                ALGORITHM = INPLACE, LOCK = NONE;
        END IF;
    {{template "until done"}};
    {{- end}}{{end}}
    UPDATE snowkey_ID_control SET waiting_for = '' WHERE id = 1;
END
{{end}}
