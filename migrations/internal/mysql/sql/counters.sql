{{/* Where each counter stood at the switch, and how the switch's Down takes it back there. */}}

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
