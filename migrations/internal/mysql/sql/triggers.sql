{{/*
The bodies of the three mirror triggers. A trigger can run no dynamic SQL, so these are most of what each table adds to
the files. They have no comments of their own: mirrorsComment explains them once.
*/}}
{{define "mirror handlers" -}}
{{if .Reversible}}DECLARE swapped BOOL;
    {{end}}
    {{- if .Back -}}
    DECLARE EXIT HANDLER FOR 1062, 1264, 1451, 1452, 1690, 1761, 1762, {{if mariadb}}167{{else}}3008{{end}} CALL {{own}}lapse();
    {{- else -}}
    DECLARE complete BOOL;
    DECLARE EXIT HANDLER FOR 1062, 1451, 1452, 1761, 1762{{if not mariadb}}, 3008{{end}} BEGIN
        {{latest}}SELECT active INTO complete FROM {{own}}gate WHERE number = 0 LOCK IN SHARE MODE;
        IF complete THEN RESIGNAL; END IF;
    END;
    {{- end}}
    {{template "old snapshot handler"}};
    {{- if .Reversible}}
    {{latest}}SELECT active INTO swapped FROM {{own}}gate WHERE number = -1 LOCK IN SHARE MODE;
    IF {{if .Back}}NOT {{end}}swapped THEN LEAVE mirror; END IF;
    {{- end}}
{{- end}}

{{/* A transaction cannot read a table that is newer than its snapshot. */}}
{{define "old snapshot handler"}}DECLARE EXIT HANDLER FOR 1412 SIGNAL SQLSTATE 'HY000'
        SET MYSQL_ERRNO = 1205, MESSAGE_TEXT = 'snowkey: old snapshot; try restarting transaction'
{{- end}}

{{define "gate table"}}CREATE TABLE IF NOT EXISTS {{own}}{{.}} (number INT NOT NULL PRIMARY KEY, active BOOL NOT NULL, handover_at DATETIME)
        ENGINE = InnoDB
{{- end}}

{{define "mirror old row" -}}
BEGIN
        DECLARE EXIT HANDLER FOR 1062, 1264, 1265, 1292, 1366, 1406, 1452, {{if mariadb}}4025{{else}}3819{{end}} BEGIN END;
        {{latest}}{{.Insert "OLD"}};
    END;
{{- end}}

{{define "mirror INSERT"}}
mirror: BEGIN
    {{template "mirror handlers" .}}
    {{latest}}{{.Insert "NEW"}};
END
{{end}}

{{/* The comparison with NEW is not in the WHERE, where it gets fractions of a second wrong. */}}
{{define "mirror UPDATE"}}
mirror: BEGIN
    {{- if .Written}}
    DECLARE written BOOL;
    {{- end}}
    {{template "mirror handlers" .}}
    {{- if .Written}}
    SELECT COALESCE(MAX({{wrap .Written " AND "}}), FALSE)
    INTO written FROM {{.Original}} AS o WHERE {{each "o.$ = NEW.$" " AND " .Key}} LOCK IN SHARE MODE;
    {{- if mariadb}}
    IF written AND NOT ({{each "NEW.$ = OLD.$" " AND " .Key}}) THEN
        SELECT COUNT(*) = 0 INTO written FROM {{.Original}} AS o WHERE {{each "o.$ = OLD.$" " AND " .Key}} LOCK IN SHARE MODE;
    END IF;
    {{- end}}
    IF NOT written THEN LEAVE mirror; END IF;
    {{- end}}
    {{template "mirror old row" .}}
    {{latest}}UPDATE {{.Shadow}} AS n
    SET {{each "$ = NEW.$" ", " .Stored}}
    WHERE {{each "n.$ = OLD.$" " AND " .Key}};
    IF ROW_COUNT() = 0 AND NOT ({{each "NEW.$ = OLD.$" " AND " .Key}}) THEN
        {{latest}}{{.Insert "NEW"}};
    END IF;
END
{{end}}

{{/* See referrer. The server puts foreign_key_checks back when a trigger ends, also by an error. */}}
{{define "mirror DELETE"}}
mirror: BEGIN
    {{- range $i, $r := .Referrers}}
    DECLARE spared{{$i}} BOOL;
    {{- end}}
    {{template "mirror handlers" .}}
    {{template "mirror old row" .}}
    {{- if .Referrers}}
    {{- range $i, $r := .Referrers}}
    SELECT COUNT(*) INTO spared{{$i}} FROM (SELECT 1 FROM {{.Original}} AS c WHERE {{.Match}} LIMIT 1 FOR SHARE) AS one;
    {{- end}}
    IF @@foreign_key_checks AND ({{range $i, $r := .Referrers}}{{if $i}} OR {{end}}spared{{$i}}{{end}}) THEN
        {{- range $i, $r := .Referrers}}{{if or .Deletes .Nulls}}
        IF NOT spared{{$i}} THEN
            {{if .Deletes}}DELETE FROM {{.Shadow}} AS c{{else}}UPDATE {{.Shadow}} AS c SET {{.Nulls}}{{end}} WHERE {{.Match}};
        END IF;
        {{- end}}{{end}}
        SET SESSION foreign_key_checks = 0;
    END IF;
    {{- end}}
    {{latest}}DELETE FROM {{.Shadow}} WHERE {{each (print .Shadow ".$ = OLD.$") " AND " .Key}};
END
{{end}}

{{/*
A stand-in fires from the swap until the user's trigger exists again on the new table. MySQL answers that from the
transaction's snapshot. One that is older than the handover may show the old table's trigger. A younger one may miss
the new trigger, or show one that "confirm" has dropped, so for a while only a sound trigger is believed.
Under binlog_format MIXED a trigger reads the gate's newest row, so there only the catalog shows a snapshot's age.
*/}}
{{define "stand-in"}}
BEGIN
    DECLARE snowkey_fires{{if not mariadb}}, snowkey_sound, snowkey_stale{{end}} BOOL;
    DECLARE snowkey_handover_at DATETIME;
    BEGIN
        {{template "old snapshot handler"}};
        {{latest}}SELECT g.active, g.handover_at INTO snowkey_fires, snowkey_handover_at
        FROM {{own}}gate AS g WHERE g.number = {{.Number}} LOCK IN SHARE MODE;
    END;
    IF snowkey_handover_at IS NOT NULL THEN
        {{- if mariadb}}
        SELECT COUNT(*) = 0 INTO snowkey_fires
        {{- else}}
        SELECT g.handover_at IS NULL INTO snowkey_stale FROM {{own}}gate AS g WHERE g.number = {{.Number}};
        SELECT COUNT(*) = 0, MAX({{template "trigger settings"}} = {{literal .Settings}}),
            snowkey_stale OR MAX(NOT (event_object_table <=> (
                SELECT own.event_object_table FROM information_schema.triggers AS own
                WHERE own.event_object_schema = DATABASE() AND own.trigger_name = '{{own}}stand_in{{.Number}}')))
        INTO snowkey_fires, snowkey_sound, snowkey_stale
        {{- end}}
        FROM information_schema.triggers WHERE event_object_schema = DATABASE() AND trigger_name = {{.NameLiteral}};
        {{- if not mariadb}}
        IF snowkey_stale OR snowkey_sound IS NOT TRUE AND UTC_TIMESTAMP() < snowkey_handover_at + INTERVAL 10 SECOND THEN
            SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1205,
                MESSAGE_TEXT = 'snowkey: a trigger is being handed over; try restarting transaction';
        END IF;
        {{- end}}
    END IF;
    IF snowkey_fires{{if .CanBeSilenced}} AND @snowkey_silent IS NULL{{end}} THEN
{{.Body}}
        ;
    END IF;
END
{{end}}

{{define "trigger settings"}}CAST(CONCAT(sql_mode, ' ', collation_connection) AS BINARY){{end}}

{{define "confirm"}}
BEGIN
    DECLARE found BIGINT;
    SELECT COUNT(*) INTO found FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND trigger_name = wanted
        AND {{template "trigger settings"}} = CAST(COALESCE(settings, {{literal .Usual}}) AS BINARY);
    IF NOT found THEN
        CASE CAST(wanted AS BINARY)
        {{- range .Names}}
        WHEN {{literal .}} THEN DROP TRIGGER IF EXISTS {{quote .}};
        {{- end}}
        END CASE;
        SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 45003,
            MESSAGE_TEXT = 'the connection was replaced in the middle of a step; run the command again';
    END IF;
END
{{end}}

{{/* Should it stop after its first statement, the stand-in asks the catalog whether to fire. */}}
{{define "retire"}}
BEGIN
    {{template "require the same connection"}};
    UPDATE {{own}}gate SET active = TRUE, handover_at = UTC_TIMESTAMP() WHERE number = stand_in;
    CASE stand_in
    {{- range .}}
    WHEN {{.Number}} THEN DROP TRIGGER IF EXISTS {{quote .Name}};
    {{- end}}
    END CASE;
    UPDATE {{own}}gate SET handover_at = NULL WHERE number = stand_in;
END
{{end}}

{{/* Two hashes of a row of information_schema.triggers: of all but its body, and of that. */}}
{{define "trigger digest" -}}
CONCAT(LEFT(SHA2(CONCAT_WS('|', CAST(event_object_table AS BINARY), action_timing, event_manipulation, definer,
            {{template "trigger settings"}}), 256), 12), ' ', LEFT(SHA2(action_statement, 256), 12))
{{- end}}

{{define "expect_trigger"}}
BEGIN
    DECLARE found BIGINT;
    SELECT COUNT(*) INTO found FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND (trigger_name = CONCAT('{{own}}stand_in', stand_in) OR trigger_name = wanted
        AND LOCATE(CAST(planned AS BINARY), {{template "trigger digest"}}) = 1);
    IF NOT found THEN
        CALL {{own}}refuse(wanted, 'is a trigger that has changed since the plan was made; put it back as it was for down');
    END IF;
END
{{end}}

{{define "expect triggers"}}{{range .}}
    CALL {{own}}expect_trigger({{literal .Name}}, {{.Number}}, '{{.Digest}}');
{{- end}}{{end}}

{{define "assign"}}
IF NEW.{{quote .Column}} IS NULL OR NEW.{{quote .Column}} = 0 THEN
    SET NEW.{{quote .Column}} = snowkey_next_id();
END IF
{{end}}

{{define "require"}}
IF NEW.{{quote .Column}} IS NULL OR NEW.{{quote .Column}} = 0 THEN
    SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1364,
        MESSAGE_TEXT = {{literal (print "snowkey: the application must supply " (brief (print .Table "." .Column)))}};
END IF
{{end}}
