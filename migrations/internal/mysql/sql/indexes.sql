{{/*
A replica would repeat an index's build as one statement, and fall behind by all of its length. A cluster may stop
for as long, and no pause can slow it. So by default the indexes are left out only where nothing can be seen to follow
this server, and no pause was asked for.
*/}}
{{define "may_index_late"}}
BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION SET late = FALSE;
    SELECT COALESCE(c.late_indexes, IF(c.heartbeat IS NULL AND c.pause_ms = 0, NULL, FALSE)) INTO late
    FROM {{own}}control AS c;
    IF late IS NULL THEN
        -- This fails without PROCESS, where the next query would merely see nobody.
        SELECT COUNT(*) INTO late FROM information_schema.innodb_metrics WHERE name = '';
        SELECT COUNT(*) = 0 INTO late FROM information_schema.processlist AS p
        WHERE p.command LIKE 'Binlog Dump%' OR p.user = 'system user';
    END IF;
END
{{end}}

{{/* A build needs its table to itself for an instant at each end. If it cannot have that at the last, it is lost. */}}
{{define "build_index"}}
BEGIN
    DECLARE snowkey_since, began DATETIME(6) DEFAULT NOW(6);
    DECLARE found, lost BIGINT DEFAULT 0;
    DECLARE original, shadow {{name}};
    DECLARE EXIT HANDLER FOR 1799 {{template "refuse"}}
        'too much was written while an index was built; raise innodb_online_alter_log_max_size, and run up again';
    SELECT p.name, p.shadow INTO original, shadow FROM {{own}}progress AS p WHERE p.number = of_table;
    retry: LOOP BEGIN
        DECLARE EXIT HANDLER FOR 1205, 1213 CALL {{own}}build_failed(began, snowkey_since, lost);
        SELECT COUNT(*), NOW(6) INTO found, began FROM information_schema.statistics
        WHERE table_schema = DATABASE() AND table_name = shadow AND CAST(index_name AS BINARY) = CAST(wanted AS BINARY);
        IF NOT found THEN
            UPDATE {{own}}control SET object = original, waiting_for = 'an index to be built' WHERE id = 1;
            CALL {{own}}execute(CONCAT('ALTER TABLE ', shadow, ' ADD ', clause, ', ALGORITHM = INPLACE, LOCK = NONE'));
        END IF;
    {{template "until done"}};
END
{{end}}

{{define "build_indexes"}}
BEGIN
    CALL {{own}}enter({{.Copy}}, @@sql_mode);
    {{- range $shadow := .Shadows}}{{range .Late}}
    CALL {{own}}build_index({{$shadow.Number}}, {{literal .Name}}, {{literal .Clause}});
    {{- end}}{{end}}
    UPDATE {{own}}control SET waiting_for = '' WHERE id = 1;
END
{{end}}

{{define "build_failed"}}
BEGIN
    -- Time that went into building was no wait for a lock.
    IF began < NOW(6) - INTERVAL @@lock_wait_timeout + 2 SECOND THEN
        SET since = NOW(6), lost = lost + 1;
    END IF;
    IF lost = 3 THEN
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45004, MESSAGE_TEXT =
            'gave up waiting for a lock at the end of 3 index builds; run up at a quieter time, or down and up --pause 1ms';
    END IF;
    CALL {{own}}back_off(since);
END
{{end}}
