{{define "pace"}}
BEGIN
    DECLARE took_us BIGINT DEFAULT GREATEST(TIMESTAMPDIFF(MICROSECOND, began, NOW(6)), 1);
    DECLARE target_ms, rest_us BIGINT;
    REPEAT
        SELECT c.batch_ms,
            IF(c.held_until > NOW(6), 100000, took_us + c.pause_ms * 1000 - TIMESTAMPDIFF(MICROSECOND, began, NOW(6)))
        INTO target_ms, rest_us FROM {{own}}control AS c;
        -- A result ends the CALL if its client is gone.
        SELECT SLEEP(LEAST(GREATEST(rest_us, 0), 100000) / 1000000) AS paused;
    UNTIL rest_us <= 0 END REPEAT;
    -- Below 50 rows the time is mostly the commit's, and a smaller batch would be no quicker.
    SET size = LEAST(GREATEST(size * target_ms * 1000 DIV took_us, 50), size * 2, 200000);
END
{{end}}

{{define "first size"}}500{{end}}

{{define "begin_measure"}}
UPDATE {{own}}control SET rows_total = (
    SELECT COALESCE(SUM(table_rows), 0) FROM information_schema.tables
    WHERE table_schema = DATABASE() AND table_name IN (SELECT p.name FROM {{own}}progress AS p)
) WHERE id = 1
{{end}}

{{/*
One pass over a slice of a table, or over all of it if the slice is NULL, in batches by keyset. The task is
  copy    fill the shadow
  repair  rewrite the batches that differ
  prove   count the differences, within the caller's snapshot
  verify  refuse at the first difference or orphan
A pass ends at the last key that there was when it began. Later rows come through the triggers. In a slice, it goes on
from the checkpoint, and ends early if another connection has taken the slice over.
*/}}
{{define "walk"}}
walk: BEGIN
    DECLARE original {{name}};
    DECLARE is_cyclic, is_mine BOOL;
    DECLARE found BIGINT;
    DECLARE began, snowkey_since DATETIME(6);
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    DECLARE EXIT HANDLER FOR 1452 BEGIN
        ROLLBACK;
        CALL {{own}}refuse(original, 'has rows whose parent is missing; mend or delete them, and run up again');
    END;
    {{template "restore checks"}};

    SELECT p.name, p.cyclic, s.low, s.high INTO original, is_cyclic, @snowkey_low, @snowkey_high
    FROM {{own}}progress AS p LEFT JOIN {{own}}slices AS s ON s.number = p.number AND s.slice = of_slice
    WHERE p.number = wanted;
    -- The opening batch includes the key that it starts from.
    SET @snowkey_slice = of_slice, @snowkey_opening = TRUE, @snowkey_has_from = FALSE, @snowkey_has_last = FALSE;
    CALL {{own}}perform(wanted, 'find first');
    CALL {{own}}perform(wanted, 'find last');
    IF of_slice IS NOT NULL THEN
        CALL {{own}}perform(wanted, 'resume');
    END IF;
    -- Without the checks, a row can be written before its parent, and rewritten without a cascade.
    SET SESSION foreign_key_checks = NOT (task = 'repair' OR task = 'copy' AND is_cyclic);

    batches: WHILE @snowkey_has_from AND @snowkey_has_last DO
        SET began = NOW(6), snowkey_since = COALESCE(snowkey_since, began);
        SET @snowkey_skip = size - 1 + @snowkey_opening, @snowkey_final = TRUE;
        BEGIN
            DECLARE EXIT HANDLER FOR 1205, 1213{{if not mariadb}}, 3572{{end}} BEGIN
                IF task = 'prove' THEN
                    RESIGNAL;
                END IF;
                SET size = GREATEST(size DIV 2, 1);
                CALL {{own}}back_off(IF(size < 16, snowkey_since, NOW(6)));
            END;
            IF task <> 'prove' THEN
                START TRANSACTION;
            END IF;
            IF of_slice IS NOT NULL THEN
                -- Whoever takes the slice over waits for this lock, and so for the batch's checkpoint.
                SELECT COUNT(*) INTO is_mine FROM {{own}}slices AS s
                WHERE s.number = wanted AND s.slice = of_slice AND s.holder = CONNECTION_ID() FOR UPDATE;
                IF NOT is_mine THEN
                    ROLLBACK;
                    LEAVE batches;
                END IF;
            END IF;
            CALL {{own}}perform(wanted, 'take the rest');
            CALL {{own}}perform(wanted, 'cut');

            IF task = 'copy' THEN
                -- A batch that waited for a row while it held others would deadlock with the application.
                CALL {{own}}perform(wanted, IF(size >= 16, 'copy or fail', 'copy'));
            ELSE
                -- One statement sees one moment, at which both tables have each transaction or neither has.
                CALL {{own}}perform(wanted, 'compare');
                SET found = @snowkey_found, differences = differences + found;
            END IF;
            IF task = 'verify' THEN
                IF found > 0 THEN
                    CALL {{own}}refuse(original,
                        'differs from its shadow; find out why, CALL {{own}}repair(), and run up again');
                END IF;
                CALL {{own}}perform(wanted, 'find orphans');
                IF @snowkey_key IS NOT NULL THEN
                    CALL {{own}}refuse(original,
                        CONCAT('has orphans under ', LEFT(@snowkey_key, 32), '; mend or delete them, and run up again'));
                END IF;
            ELSEIF task = 'repair' AND found > 0 THEN
                CALL {{own}}perform(wanted, 'hold');
                CALL {{own}}perform(wanted, 'delete wrong rows');
                CALL {{own}}perform(wanted, 'copy');
            END IF;

            IF task = 'prove' THEN
                SET size = 20000;
                SELECT 0 AS paused;
            ELSE
                IF of_slice IS NOT NULL THEN
                    CALL {{own}}perform(wanted, 'checkpoint');
                END IF;
                UPDATE {{own}}control AS c
                SET c.rows_done = c.rows_done + size * (task <> 'repair' AND NOT @snowkey_final), c.waiting_for = ''
                WHERE c.id = 1;
                COMMIT;
                CALL {{own}}pace(began, size);
                IF task = 'repair' THEN
                    SET size = LEAST(size, 2000); -- comparing is far quicker than rewriting
                END IF;
            END IF;
            IF @snowkey_final THEN
                LEAVE batches;
            END IF;
            CALL {{own}}perform(wanted, 'advance');
            SET @snowkey_opening = FALSE, snowkey_since = NULL;
        END;
    END WHILE;

    SET SESSION foreign_key_checks = 1;
END
{{end}}

{{define "walk_tables"}}
WHILE first_table <= last_table DO BEGIN
    DECLARE size BIGINT DEFAULT {{template "first size"}};
    DECLARE original {{name}};
    DECLARE is_copied BOOL;
    SELECT p.name, p.copied INTO original, is_copied FROM {{own}}progress AS p WHERE p.number = first_table;
    IF task <> 'prove' THEN
        UPDATE {{own}}control AS c SET c.object = original WHERE c.id = 1;
    END IF;
    IF task IN ('prove', 'repair') THEN
        CALL {{own}}walk(first_table, NULL, task, size, differences);
    ELSEIF task = 'verify' OR NOT is_copied THEN
        CALL {{own}}walk_slices(first_table, task);
    END IF;
    SET first_table = first_table + 1;
END; END WHILE
{{end}}

{{define "copy"}}
BEGIN
    DECLARE differences BIGINT DEFAULT 0;
    CALL {{own}}enter({{.Copy}}, @@sql_mode);
    CALL {{own}}walk_tables(first_table, last_table, 'copy', differences);
    IF may_drift THEN
        CALL {{own}}settle(first_table, last_table);
    END IF;
END
{{end}}

{{define "settle"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE passes, differences BIGINT DEFAULT 0;
    {{template "restore checks"}};
    passes: LOOP
        {{template "retry"}}
        -- This waits for each transaction that has left a write to the repair.
        UPDATE {{own}}gate SET active = active WHERE number = 0;
        SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
        START TRANSACTION WITH CONSISTENT SNAPSHOT;
        SET differences = 0;
        CALL {{own}}walk_tables(first_table, last_table, 'prove', differences);
        COMMIT;
        {{template "until done"}};
        IF differences = 0 THEN
            LEAVE passes;
        END IF;
        SET passes = passes + 1;
        IF passes > 50 THEN
            CALL {{own}}refuse((SELECT p.name FROM {{own}}progress AS p WHERE p.number = first_table),
                'changes faster than its shadow can be repaired; try again at a quieter time');
        END IF;
        CALL {{own}}walk_tables(first_table, last_table, 'repair', differences);
    END LOOP;
END
{{end}}

{{define "repair"}}
BEGIN
    DECLARE differences BIGINT DEFAULT 0;
    CALL {{own}}enter({{.Verify}}, @@sql_mode);
    CALL {{own}}walk_tables(1, {{len .Shadows}}, 'repair', differences);
    -- It is called by hand, and up must not have to wait for that session to end.
    DO RELEASE_LOCK({{migrationLock}}), RELEASE_LOCK({{databaseLock}});
    SELECT differences;
END
{{end}}

{{define "seal"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE found BIGINT;
    {{template "table variables"}};
    {{template "restore checks"}};
    CALL {{own}}enter({{.Copy}}, @@sql_mode);
    {{template "retry"}}
        UPDATE {{own}}gate SET active = TRUE WHERE number = 0;
        SET SESSION foreign_key_checks = 0; -- verify looks for orphans, with no lock
        {{- range .Shadows}}{{template "rekey" .Tighten}}{{end}}
        SET SESSION foreign_key_checks = 1;
    {{template "each table"}}
        CALL {{own}}execute(CONCAT('ANALYZE TABLE ', this_shadow));
    {{template "next table"}};
        {{- range .Shadows}}{{range .Histograms}}
        {{.}};
        {{- end}}{{end}}
    {{template "until done"}};
END
{{end}}

{{define "has_key"}}
SELECT COUNT(*) INTO found FROM information_schema.referential_constraints
WHERE constraint_schema = DATABASE() AND table_name = child AND constraint_name = wanted
{{end}}

{{/* Replaces a table's foreign keys in one statement, unless it has the new ones. */}}
{{define "rekey"}}{{if .Clauses}}
        CALL {{own}}has_key({{literal .Table}}, {{literal .Added}}, found);
        IF NOT found THEN
            ALTER TABLE {{.Quoted}}
                {{join .Clauses ",\n                "}};
        END IF;
{{- end}}{{end}}
