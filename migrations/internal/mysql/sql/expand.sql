{{/* A variable hides a column of the same name in a check or a default, so these have the prefix. */}}
{{define "expand"}}
step: BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE snowkey_found, snowkey_late BIGINT;
    {{template "restore checks"}};
    CALL {{own}}enter({{.Expand}}, @@sql_mode);
    SELECT c.steps_done >= {{.Expand}} INTO snowkey_found FROM {{own}}control AS c;
    IF snowkey_found THEN
        LEAVE step;
    END IF;
    SELECT COUNT(*) INTO snowkey_found FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND trigger_name REGEXP '^{{own}}';
    IF snowkey_found THEN
        {{template "refuse"}} 'down was interrupted; finish it first';
    END IF;
    CALL {{own}}as_planned(TRUE);
    {{- if .HasLateIndexes}}
    CALL {{own}}may_index_late(snowkey_late);
    {{- end}}

    -- Nothing writes to the shadows yet, so each attempt starts afresh.
    {{template "retry"}}
        SET SESSION foreign_key_checks = 0;
        {{template "drop shadows"}};
        -- Batches are cut by the first cursor_length columns of walked_index.
        CREATE TABLE {{own}}progress (
            number        INT  NOT NULL PRIMARY KEY,
            name          {{name}} NOT NULL,
            shadow        {{name}} NOT NULL,
            walked_index  {{name}} NOT NULL,
            cursor_length INT  NOT NULL,
            cyclic        BOOL NOT NULL,
            hashable      BOOL NOT NULL,
            fingerprint   BIGINT,
            bare_hash     BIGINT,
            sliceable     BOOL,
            copied        BOOL NOT NULL DEFAULT FALSE
        ) ENGINE = InnoDB;
        {{template "slices table" .}};
        INSERT INTO {{own}}progress (number, name, shadow, walked_index, cursor_length, cyclic, hashable) VALUES
            {{- range $i, $s := .Shadows}}{{if $i}},{{end}}
            ({{.Number}}, {{literal .Name}}, '{{.Shadow}}', {{literal .Index}}, {{.CursorLength}}, {{.Cyclic}}, {{.Hashable}})
            {{- end}};
        CREATE TABLE {{own}}statements (
            number INT NOT NULL, task VARCHAR(20) CHARACTER SET ascii NOT NULL, text {{text}} NOT NULL,
            PRIMARY KEY (number, task)
        ) ENGINE = InnoDB;
        -- Row 0 is active once the shadows are complete. Each other row says whether a stand-in for one of the
        -- user's triggers fires. The swap exchanges this table for the next, in which they all do.
        {{template "gate table" "gate"}};
        CREATE TABLE {{own}}open_gate LIKE {{own}}gate;
        {{- if .Reversible}}
        -- Row -1 is active while the wide tables are live. The rows above {{len .StandIns}} are for stand-ins on the old ones.
        CREATE TABLE {{own}}lapses (writer BIGINT UNSIGNED NOT NULL PRIMARY KEY) ENGINE = InnoDB;
        {{- end}}
        INSERT INTO {{own}}gate (number, active) VALUES {{each "($, FALSE)" ", " .GateRows}};
        INSERT INTO {{own}}open_gate (number, active) SELECT g.number, g.number <= {{len .StandIns}} FROM {{own}}gate AS g;
        CALL {{own}}make_shadows();
        {{- range .Shadows}}
{{""}}
        {{- $shadow := .Shadow}}
        {{- range .Alterations}}
        ALTER TABLE {{$shadow}}
            {{join . ",\n            "}};
        {{- end}}
        {{- if .Late}}
        IF snowkey_late THEN
            ALTER TABLE {{.Shadow}} {{range $i, $x := .Late}}{{if $i}}, {{end}}DROP INDEX {{.Quoted}}{{end}};
        END IF;
        {{- end}}
        {{- end}}

        -- For now the shadows get only the foreign keys that repeat cascades.
        {{- range .Shadows}}{{if .LooseKeys}}
        ALTER TABLE {{.Shadow}}
            {{join .LooseKeys ",\n            "}};
        {{- end}}{{end}}
        SET SESSION foreign_key_checks = 1;
    {{template "until done"}};
    CALL {{own}}finish({{.Expand}});
END
{{end}}

{{define "drop shadows"}}{{template "drop tables" "new[0-9]|alt[0-9]|gate|open_gate|statements|slices|lapses|progress"}}{{end}}

{{define "make_shadows"}}
BEGIN
    DECLARE outline, detail, bare BIGINT;
    {{template "table variables"}};
    {{template "each table"}}
        CALL {{own}}fingerprint(this_name, outline, detail, bare);
        UPDATE {{own}}progress AS p SET p.fingerprint = detail, p.bare_hash = bare WHERE p.number = this;
        CALL {{own}}execute(CONCAT('CREATE TABLE ', this_shadow, ' LIKE ', {{quoted "this_name"}}));
        CALL {{own}}describe(this);
    {{template "next table"}};
END
{{end}}

{{/* Children go first, so that none is left to hold on to a row which a cascade from another table would delete. */}}
{{define "drop_keys"}}
BEGIN
    DECLARE command {{text}};
    DECLARE commands CURSOR FOR
        SELECT CONCAT('ALTER TABLE ', child, ' ', GROUP_CONCAT('DROP FOREIGN KEY ', name), ', ALGORITHM = INPLACE')
        FROM (
            SELECT CONVERT(table_name USING utf8mb4) AS child, {{quoted "constraint_name"}} AS name
            FROM information_schema.referential_constraints
            WHERE constraint_schema = DATABASE() AND table_name REGEXP CONCAT('^{{own}}', pattern)
        ) AS found
        GROUP BY child ORDER BY REGEXP_SUBSTR(SUBSTRING(child, CHAR_LENGTH('{{own}}')), '[0-9]+') + 0 DESC;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
    OPEN commands;
    LOOP
        FETCH commands INTO command;
        CALL {{own}}execute(command);
    END LOOP;
END
{{end}}

{{define "undo"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE found BIGINT;
    CALL {{own}}enter({{.Expand}}, @@sql_mode);
    UPDATE {{own}}control SET steps_done = {{.Expand}} - 1, object = '', rows_done = 0, rows_total = 0 WHERE id = 1;
    {{template "retry"}}
        -- From here the shadows fall behind, and must not make the application's writes fail.
        SELECT COUNT(*) INTO found {{template "count tables"}} = '{{own}}gate';
        IF found THEN
            UPDATE {{own}}gate SET active = FALSE WHERE number = 0;
        END IF;
        CALL {{own}}drop_keys('(new|alt)');
        {{- range .ChildrenFirst}}
        DROP TRIGGER IF EXISTS {{own}}insert{{.Number}};
        DROP TRIGGER IF EXISTS {{own}}update{{.Number}};
        DROP TRIGGER IF EXISTS {{own}}delete{{.Number}};
        {{- end}}
        {{template "drop shadows"}};
    {{template "until done"}};
END
{{end}}
