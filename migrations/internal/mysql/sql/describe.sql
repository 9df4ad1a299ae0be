{{/*
Writes the statements that "walk" runs on one table, from the catalog. The original is o and the shadow is n. The bounds
of a batch are user variables, which take the type and collation of the column that they are read from.
*/}}
{{define "describe"}}
BEGIN
    DECLARE original, shadow, walked {{name}};
    DECLARE length_of_cursor, hashes, descends, is_integer INT;
    DECLARE o, n, one_column, stored_list, same_key, hashed_key, same_row, first_key, key_list, cursor_list, forwards,
        backwards, bounds, resumed, saved, in_o, in_n, lower_o, lower_n, closing, copying, keeping, orphans,
        in_slice {{text}};
    SELECT p.name, p.shadow, p.walked_index, p.cursor_length, p.hashable
    INTO original, shadow, walked, length_of_cursor, hashes FROM {{own}}progress AS p WHERE p.number = wanted;
    SET o = CONCAT({{quoted "original"}}, ' AS o FORCE INDEX (', {{quoted "walked"}}, ')');
    SET n = CONCAT(shadow, ' AS n FORCE INDEX (', {{quoted "walked"}}, ')');

    -- Values are compared as bytes, unless their type's equality tells any two apart. An ENUM's error value reads as ''.
    SELECT GROUP_CONCAT(IF(is_generated, NULL, c) ORDER BY place SEPARATOR ', '), MIN(IF(is_generated, NULL, c)),
        GROUP_CONCAT(CASE
            WHEN is_virtual THEN NULL
            WHEN kind = 'enum' THEN CONCAT('n.', c, ' + 0 <=> o.', c, ' + 0')
            WHEN kind IN ({{each "'$'" ", " .}}) THEN CONCAT('n.', c, ' <=> o.', c)
            ELSE CONCAT('CAST(n.', c, ' AS BINARY) <=> CAST(o.', c, ' AS BINARY)')
        END ORDER BY place SEPARATOR ' AND ')
    INTO stored_list, one_column, same_row
    FROM (
        SELECT {{quoted "column_name"}} AS c, ordinal_position AS place, CONVERT(data_type USING utf8mb4) AS kind,
            COALESCE(generation_expression, '') <> '' AS is_generated, extra LIKE '%VIRTUAL GENERATED%' AS is_virtual
        FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = original
    ) AS described;

    SELECT GROUP_CONCAT('n.', c, ' = o.', c SEPARATOR ' AND '),
        GROUP_CONCAT('n.', c, '{{if not mariadb}} + 0{{end}} = o.', c SEPARATOR ' AND '),
        GROUP_CONCAT(c SEPARATOR ', '), MAX(IF(place = 1, c, NULL)), MAX(place = 1 AND direction <=> 'D')
    INTO same_key, hashed_key, key_list, first_key, descends
    FROM (
        SELECT {{quoted "column_name"}} AS c, seq_in_index AS place, `collation` AS direction
        FROM information_schema.statistics
        WHERE table_schema = DATABASE() AND table_name = original AND index_name = walked
    ) AS described;
    SET same_row = CONCAT(same_key, ' AND ', same_row);

    -- A range is spelled out, since neither server reads a comparison of rows as a range of an index.
    SELECT GROUP_CONCAT(c ORDER BY i SEPARATOR ', '),
        GROUP_CONCAT(c, IF(descends, ' DESC', '') ORDER BY i SEPARATOR ', '),
        GROUP_CONCAT(c, IF(descends, '', ' DESC') ORDER BY i SEPARATOR ', '),
        GROUP_CONCAT('@snowkey_#', i ORDER BY i SEPARATOR ', '),
        GROUP_CONCAT('key', i, ' = @snowkey_to', i SEPARATOR ', '),
        GROUP_CONCAT(CASE
            WHEN kind = 'decimal' THEN CONCAT('CAST(key', i, ' AS DECIMAL(', digits, ', ', fraction, '))')
            WHEN kind LIKE '%int' THEN CONCAT('CAST(key', i, IF(is_unsigned, ' AS UNSIGNED)', ' AS SIGNED)'))
            WHEN kind LIKE '%char' THEN CONCAT('CONVERT(key', i, ' USING ', encoding, ') COLLATE ', sorting)
            WHEN kind LIKE '%binary' THEN CONCAT('key', i)
            ELSE CONCAT('CONVERT(key', i, ' USING latin1)')
        END ORDER BY i SEPARATOR ', '),
        MAX(i = 1 AND kind LIKE '%int'),
        {{- template "range" "o"}},
        {{- template "range" "n"}}
    INTO cursor_list, forwards, backwards, bounds, saved, resumed, is_integer, lower_o, in_o, lower_n, in_n
    FROM (
        SELECT {{quoted "s.column_name"}} AS c, s.seq_in_index AS i, CONVERT(t.data_type USING utf8mb4) AS kind,
            t.column_type LIKE '%unsigned%' AS is_unsigned, t.numeric_precision AS digits, t.numeric_scale AS fraction,
            CONVERT(t.character_set_name USING utf8mb4) AS encoding, CONVERT(t.collation_name USING utf8mb4) AS sorting
        FROM information_schema.statistics AS s
        JOIN information_schema.columns AS t ON CAST(t.column_name AS BINARY) = CAST(s.column_name AS BINARY)
        WHERE s.table_schema = DATABASE() AND s.table_name = original AND s.index_name = walked
            AND t.table_schema = DATABASE() AND t.table_name = original AND s.seq_in_index <= length_of_cursor
    ) AS described;
    UPDATE {{own}}progress AS p SET p.sliceable = is_integer WHERE p.number = wanted;
    SET in_slice = IF(is_integer, CONCAT(' WHERE (@snowkey_low IS NULL OR ', first_key, ' >= @snowkey_low)',
        ' AND (@snowkey_high IS NULL OR ', first_key, ' < @snowkey_high)'), '');
    SET closing = REPEAT(')', length_of_cursor);
    SET in_o = CONCAT(lower_o, '@snowkey_opening', closing, ' AND ', in_o, closing);
    SET in_n = CONCAT(lower_n, '@snowkey_opening', closing, ' AND ', in_n, closing);

    SELECT GROUP_CONCAT('WHEN (SELECT COUNT(*) FROM ', n, ' LEFT JOIN ', parent, ' AS p ON ', matching,
        ' WHERE ', in_n, ' AND ', missing, ') > 0 THEN ', QUOTE(label) ORDER BY label SEPARATOR ' ')
    INTO orphans
    FROM (
        SELECT CONVERT(k.constraint_name USING utf8mb4) AS label,
            MAX(COALESCE(CONVERT(p.shadow USING utf8mb4),
                CONCAT({{quoted "k.referenced_table_schema"}}, '.', {{quoted "k.referenced_table_name"}}))) AS parent,
            GROUP_CONCAT('p.', {{quoted "k.referenced_column_name"}}, ' = n.', {{quoted "k.column_name"}}
                SEPARATOR ' AND ') AS matching,
            GROUP_CONCAT('n.', {{quoted "k.column_name"}}, ' IS NOT NULL AND p.', {{quoted "k.referenced_column_name"}},
                ' IS NULL' SEPARATOR ' AND ') AS missing
        FROM information_schema.key_column_usage AS k LEFT JOIN {{own}}progress AS p
            ON CAST(p.name AS BINARY) = CAST(k.referenced_table_name AS BINARY) AND k.referenced_table_schema = DATABASE()
        WHERE k.table_schema = DATABASE() AND k.table_name = original AND k.referenced_table_name IS NOT NULL
        GROUP BY label
    ) AS described;

    SET copying = CONCAT('INSERT INTO ', shadow, ' (', stored_list, ') SELECT ', stored_list, ' FROM ', o, ' WHERE ', in_o);
    SET keeping = CONCAT(' ON DUPLICATE KEY UPDATE ', shadow, '.', one_column, ' = ', shadow, '.', one_column);
    INSERT INTO {{own}}statements (number, task, text) VALUES
        (wanted, 'find first', {{template "find end" (list "from" "forwards")}}),
        (wanted, 'find last', {{template "find end" (list "last" "backwards")}}),
        (wanted, 'resume', CONCAT('SELECT ', resumed, ', FALSE INTO ', REPLACE(bounds, '#', 'from'), ', @snowkey_opening',
            ' FROM {{own}}slices WHERE key1 IS NOT NULL AND slice = @snowkey_slice AND number = ', wanted)),
        (wanted, 'take the rest', CONCAT('SELECT ', REPLACE(bounds, '#', 'last'), ' INTO ', REPLACE(bounds, '#', 'to'))),
        (wanted, 'cut', CONCAT('SELECT ', cursor_list, ', FALSE INTO ', REPLACE(bounds, '#', 'to'), ', @snowkey_final',
            ' FROM ', o, ' WHERE ', in_o, ' ORDER BY ', forwards, ' LIMIT 1 OFFSET ')),
        (wanted, 'advance', CONCAT('SELECT ', REPLACE(bounds, '#', 'to'), ' INTO ', REPLACE(bounds, '#', 'from'))),
        (wanted, 'checkpoint', CONCAT('UPDATE {{own}}slices SET ', saved, ' WHERE slice = @snowkey_slice AND number = ', wanted)),
        (wanted, 'copy', CONCAT(copying, ' LOCK IN SHARE MODE', keeping)),
        (wanted, 'copy or fail', {{if mariadb -}}
            CONCAT('SET STATEMENT innodb_lock_wait_timeout = 0 FOR ', copying, ' LOCK IN SHARE MODE', keeping)
            {{- else}}CONCAT(copying, ' FOR SHARE NOWAIT', keeping){{end}}),
        -- Where it is safe, a hash join of the two ranges takes a third less time than a search for each row.
        (wanted, 'compare', CONCAT(
            IF(hashes, {{if mariadb -}}
                'SET STATEMENT join_cache_level = 3, join_buffer_size = 16777216, join_buffer_space_limit = 33554432 FOR SELECT'
                {{- else}}'SELECT /*+ SET_VAR(join_buffer_size = 16777216) BNL(n) */'{{end}}, 'SELECT'),
            ' COUNT(*) - 2 * COUNT(n.', first_key, ') + (SELECT COUNT(*) FROM ', n, ' WHERE ', in_n, ')',
            ' INTO @snowkey_found FROM ', o, ' LEFT JOIN ', n, ' ON ',
            IF(hashes, CONCAT(hashed_key, ' AND ', in_n, ' AND IF(', same_row, ', TRUE, FALSE)'), same_row),
            ' WHERE ', in_o)),
        (wanted, 'find orphans', CONCAT('SELECT ', COALESCE(CONCAT('CASE ', orphans, ' END'), 'NULL'), ' INTO @snowkey_key')),
        (wanted, 'hold', CONCAT('SELECT COUNT(*) INTO @snowkey_found FROM ', o, ' WHERE ', in_o, ' LOCK IN SHARE MODE')),
        (wanted, 'delete wrong rows', CONCAT('DELETE n FROM ', n, ' LEFT JOIN ', o, ' ON ', same_row,
            ' WHERE ', in_n, ' AND o.', first_key, ' IS NULL')),
        (wanted, 'find truncation', CONCAT('SELECT COUNT(*) INTO @snowkey_found FROM (SELECT ', key_list, ' FROM ', shadow,
            ' LIMIT 1) AS n LEFT JOIN ', o, ' ON ', same_key, ' WHERE o.', first_key, ' IS NULL'));
END
{{end}}

{{/* The two bounds of a batch in the table that has the alias. Each leaves one parenthesis open for each column. */}}
{{define "range"}}
        GROUP_CONCAT('({{.}}.', c, IF(descends, ' <', ' >'), ' @snowkey_from', i,
            ' OR {{.}}.', c, ' = @snowkey_from', i, ' AND ' ORDER BY i SEPARATOR ''),
        GROUP_CONCAT('({{.}}.', c, IF(descends, ' >', ' <'), IF(i = length_of_cursor, '=', ''), ' @snowkey_to', i,
            IF(i = length_of_cursor, '', CONCAT(' OR {{.}}.', c, ' = @snowkey_to', i, ' AND ')) ORDER BY i SEPARATOR '')
{{- end}}

{{/* Sets a bound to the first key that either table has in the slice, in an order. */}}
{{define "find end"}}{{$bound := index . 0}}{{$order := index . 1 -}}
CONCAT('SELECT ', cursor_list, ', TRUE INTO ', REPLACE(bounds, '#', '{{$bound}}'), ', @snowkey_has_{{$bound}}',
            ' FROM ((SELECT ', cursor_list, ' FROM ', o, in_slice, ' ORDER BY ', {{$order}}, ' LIMIT 1) UNION ALL',
            ' (SELECT ', cursor_list, ' FROM ', n, in_slice, ' ORDER BY ', {{$order}}, ' LIMIT 1))',
            ' AS e ORDER BY ', {{$order}}, ' LIMIT 1')
{{- end}}

{{define "perform"}}
BEGIN
    SELECT CONCAT(s.text, IF(what = 'cut', @snowkey_skip, '')) INTO @snowkey_sql
    FROM {{own}}statements AS s WHERE s.number = wanted AND s.task = what;
    {{template "run text"}};
END
{{end}}
