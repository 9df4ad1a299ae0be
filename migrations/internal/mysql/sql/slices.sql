{{/*
A table is copied and verified in slices, so that the runner's other connections can help. Help is never needed: the
runner itself walks every slice that is not finished, taking over from whoever has it. So a helper may fail or die
unseen, and an error in the rows is always met by the runner. The stock goose command has no helpers.

Only one table has slices at a time. Those of a copy outlive an interruption, and those of a comparison do not.
*/}}
{{define "slices table" -}}
-- A slice has the rows whose first key column is from low up to high. The keys are those of the last row done.
        CREATE TABLE {{own}}slices (
            number   INT  NOT NULL,
            slice    INT  NOT NULL,
            task     VARCHAR(10) CHARACTER SET ascii NOT NULL,
            low      DECIMAL(21),
            high     DECIMAL(21),
            shared   BOOL NOT NULL,
            holder   BIGINT UNSIGNED,
            finished BOOL NOT NULL DEFAULT FALSE,
            {{- range .Checkpoint}}
            {{.}}     BLOB,
            {{- end}}
            PRIMARY KEY (number, slice)
        ) ENGINE = InnoDB
{{- end}}

{{/*
Slices span equal ranges of an integer column, and hold some batches each if its values are spread evenly. The outer
two are open, so no row can be missed however the range was guessed.
*/}}
{{define "make_slices"}}
BEGIN
    DECLARE pieces, piece INT DEFAULT 0;
    DECLARE lowest, highest, width DECIMAL(21);
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    SELECT LEAST(COALESCE(t.table_rows, 0) DIV GREATEST(c.batch_ms * 500, 1), 256) INTO pieces
    FROM {{own}}control AS c, {{own}}progress AS p, information_schema.tables AS t
    WHERE p.number = wanted AND p.sliceable AND t.table_schema = DATABASE() AND t.table_name = original;
    IF pieces > 1 THEN
        SET @snowkey_low = NULL, @snowkey_high = NULL, @snowkey_from1 = 0, @snowkey_last1 = 0;
        CALL {{own}}perform(wanted, 'find first');
        CALL {{own}}perform(wanted, 'find last');
        SET lowest = LEAST(@snowkey_from1, @snowkey_last1), highest = GREATEST(@snowkey_from1, @snowkey_last1);
        SET width = CEIL((highest - lowest + 1) / pieces);
    END IF;
    START TRANSACTION;
    DELETE FROM {{own}}slices WHERE number > 0;
    REPEAT
        -- In any other lock mode, the statements that fill one table take turns.
        INSERT INTO {{own}}slices (number, slice, task, low, high, shared) VALUES (wanted, piece, of_task,
            IF(piece > 0, lowest + piece * width, NULL), IF(piece + 1 < pieces, lowest + (piece + 1) * width, NULL),
            piece > 0 AND (of_task = 'verify' OR @@innodb_autoinc_lock_mode = 2));
        SET piece = piece + 1;
    UNTIL piece >= pieces END REPEAT;
    COMMIT;
END
{{end}}

{{define "walk_slices"}}
BEGIN
    DECLARE snowkey_since DATETIME(6);
    DECLARE original {{name}};
    DECLARE resumes BOOL;
    DECLARE next_slice INT;
    DECLARE size BIGINT DEFAULT {{template "first size"}};
    DECLARE differences BIGINT DEFAULT 0;
    {{template "restore checks"}};
    SELECT p.name, EXISTS (SELECT 1 FROM {{own}}slices AS s WHERE s.number = wanted AND s.task = 'copy')
    INTO original, resumes FROM {{own}}progress AS p WHERE p.number = wanted;
    {{template "retry"}}
    IF of_task = 'copy' AND resumes THEN
        UPDATE {{own}}slices SET holder = NULL WHERE number = wanted;
    ELSE
        CALL {{own}}make_slices(wanted, original, of_task);
    END IF;
    {{template "until done"}};
    slices: LOOP
        SELECT COALESCE(MIN(IF(s.holder IS NULL, s.slice, NULL)), MIN(s.slice)) INTO next_slice
        FROM {{own}}slices AS s WHERE s.number = wanted AND NOT s.finished;
        IF next_slice IS NULL THEN
            LEAVE slices;
        END IF;
        {{template "retry"}}
        UPDATE {{own}}slices SET holder = CONNECTION_ID() WHERE number = wanted AND slice = next_slice;
        {{template "until done"}};
        CALL {{own}}walk(wanted, next_slice, of_task, size, differences);
        {{template "finish slice"}};
    END LOOP;
    IF of_task = 'copy' THEN
        UPDATE {{own}}progress AS p SET p.copied = TRUE WHERE p.number = wanted;
    END IF;
END
{{end}}

{{define "finish slice" -}}
UPDATE {{own}}slices SET finished = TRUE WHERE number = wanted AND slice = next_slice AND holder = CONNECTION_ID()
{{- end}}

{{/* The runner works from the first slice up, and its helpers from the last down. */}}
{{define "help"}}
BEGIN
    DECLARE wanted, next_slice INT;
    DECLARE of_task VARCHAR(10) CHARACTER SET ascii;
    DECLARE size BIGINT DEFAULT {{template "first size"}};
    DECLARE differences BIGINT DEFAULT 0;
    {{template "set up the session"}};
    SET SESSION lock_wait_timeout = 1;
    slices: LOOP
        BEGIN
            DECLARE CONTINUE HANDLER FOR NOT FOUND SET wanted = NULL;
            SELECT s.number, s.slice, s.task INTO wanted, next_slice, of_task {{openSlices}}
            ORDER BY s.slice DESC LIMIT 1;
        END;
        IF wanted IS NULL THEN
            LEAVE slices;
        END IF;
        UPDATE {{own}}slices SET holder = CONNECTION_ID()
        WHERE number = wanted AND slice = next_slice AND task = of_task AND holder IS NULL;
        IF ROW_COUNT() = 1 THEN
            CALL {{own}}walk(wanted, next_slice, of_task, size, differences);
            {{template "finish slice"}};
        END IF;
    END LOOP;
END
{{end}}
