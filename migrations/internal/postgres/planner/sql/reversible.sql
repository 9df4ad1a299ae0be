-- Each swap that has been made, with the schema as it left it.
CREATE TABLE IF NOT EXISTS {{control}}_swaps (
    step      integer PRIMARY KEY,
    relations jsonb   NOT NULL,
    digests   jsonb   NOT NULL
);

-- The columns and sequences that those swaps widened.
CREATE TABLE IF NOT EXISTS {{control}}_narrow (
    step     integer NOT NULL,
    relation text    NOT NULL,
    name     name,                           -- NULL for a sequence
    type     text    NOT NULL,
    highest  bigint  NOT NULL,               -- of the values that the type holds
    is_array boolean NOT NULL DEFAULT false,
    suspects text    NOT NULL DEFAULT 'true' -- a condition on the rows that may have changed since
);

-- Records what a table's columns and their sequences are, before the swap widens them.
CREATE OR REPLACE FUNCTION {{control}}_note_narrow(swap integer, target regclass, names name[], sequences regclass[])
RETURNS void LANGUAGE sql AS $$
INSERT INTO {{control}}_narrow
SELECT swap, {{control}}_name(c.oid), a.attname, format_type(a.atttypid, a.atttypmod),
       CASE coalesce(e.typlen, a.attlen) WHEN 2 THEN 32767 ELSE 2147483647 END, e.oid IS NOT NULL
FROM pg_class c
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = ANY (names)
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_type e ON e.oid = t.typelem
WHERE c.oid IN (SELECT target UNION SELECT relid FROM pg_partition_tree(target)) AND c.relkind = 'r'
UNION ALL
SELECT swap, {{control}}_name(seqrelid), NULL, seqtypid::regtype::text,
       CASE seqtypid WHEN 'int2'::regtype THEN 32767 ELSE 2147483647 END, false
FROM pg_sequence WHERE seqrelid = ANY (sequences) AND seqtypid <> 'int8'::regtype
$$;

-- Stops at a row whose value the column could not hold before the swap, and names it by its primary key.
CREATE OR REPLACE FUNCTION {{control}}_assert_column_fits(n {{control}}_narrow, rows text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    misfit text := format('(%1$s < %2$s OR -%1$s - 1 > %2$s)', n.highest,
                          format(CASE WHEN n.is_array THEN 'ANY (%I)' ELSE '%I' END, n.name));
    key    text;
    place  text;
    value  text;
BEGIN
    SELECT coalesce(string_agg(format('%L || %I::text', attname || '=', attname), ', ' ORDER BY attnum), '''ctid='' || ctid')
    INTO key FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
    WHERE indrelid = n.relation::regclass AND indisprimary;
    EXECUTE format('SELECT concat_ws('', '', %s), %I::text FROM ONLY %s WHERE %s AND %s LIMIT 1',
                   key, n.name, n.relation, misfit, rows) INTO place, value;
    PERFORM {{control}}_refuse(format('the row of %s with %s has %s in %I, which %s cannot hold; change or delete it, '
                                      'and run down again', n.relation, place, value, n.name, n.type))
    WHERE place IS NOT NULL;
END
$$;

CREATE OR REPLACE FUNCTION {{control}}_assert_counter_fits(n {{control}}_narrow) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    reached bigint;
BEGIN
    EXECUTE format('SELECT last_value FROM %s', n.relation) INTO reached;
    PERFORM {{control}}_refuse(format('sequence %s has reached %s, which %s cannot hold; set it back with setval, '
                                      'and run down again', n.relation, reached, n.type))
    WHERE reached NOT BETWEEN -n.highest - 1 AND n.highest;
END
$$;

-- Stops unless all that the swaps have widened would fit its old types. A row is the better thing to name.
CREATE OR REPLACE PROCEDURE {{control}}_assert_all_fit() LANGUAGE plpgsql AS $$
DECLARE
    n {{control}}_narrow;
BEGIN
    FOR n IN SELECT * FROM {{control}}_narrow WHERE to_regclass(relation) IS NOT NULL ORDER BY name NULLS LAST, relation LOOP
        IF n.name IS NULL THEN
            PERFORM {{control}}_assert_counter_fits(n);
        ELSE
            PERFORM {{control}}_assert_column_fits(n, n.suspects);
        END IF;
        COMMIT; -- or a large schema would fill the server's table of locks
    END LOOP;
END
$$;

-- Gives a sequence the type that it had before a swap, if that swap changed it.
CREATE OR REPLACE FUNCTION {{control}}_narrow_sequence(swap integer, target regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    n {{control}}_narrow;
BEGIN
    FOR n IN SELECT * FROM {{control}}_narrow WHERE step = swap AND name IS NULL AND to_regclass(relation) = target LOOP
        PERFORM {{control}}_assert_counter_fits(n);
        EXECUTE format('ALTER SEQUENCE %s AS %s', target, n.type);
    END LOOP;
END
$$;

-- Records the schema at the end of a swap, in either direction. A materialized view is filled afterwards.
CREATE OR REPLACE FUNCTION {{control}}_note_swap(swap integer) RETURNS void LANGUAGE sql AS $$
INSERT INTO {{control}}_swaps
SELECT swap, relations, {{control}}_digests(relations, (SELECT replaced FROM {{control}}), 'populated')
FROM {{control}}_relations(swap) relations
ON CONFLICT (step) DO UPDATE SET digests = excluded.digests
$$;

-- What has changed since then, or NULL. An object may also be as it was planned, as a foreign key is once it is validated.
CREATE OR REPLACE FUNCTION {{control}}_changes_since(swap integer) RETURNS text LANGUAGE sql AS $$
SELECT {{control}}_changes(s.relations, s.digests, {{control}}_digests(s.relations, c.replaced, 'populated'), c.digests)
FROM {{control}}_swaps s, {{control}} c WHERE s.step = swap
$$;

-- Whether a swap stands, and so is still to be undone.
CREATE OR REPLACE FUNCTION {{control}}_swapped(swap integer) RETURNS boolean LANGUAGE sql AS $$
SELECT {{control}}_finished() >= swap AND NOT undoing FROM {{control}}
$$;

-- Stops unless going back would lose nothing: not an object made since the swap, and not a value.
CREATE OR REPLACE FUNCTION {{control}}_assert_way_back(swap integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM {{control}}_refuse('the old storage has been dropped, so the swap is one way; the columns stay bigint')
    FROM {{control}} WHERE NOT reversible;
    PERFORM {{control}}_refuse('the schema has changed since the swap: ' || {{control}}_changes_since(swap)
        || '. Going back would lose that. Undo the change, and run down again');
END
$$;

-- Records that a swap is undone. The server may print what was made again in other words than the plan read, so those
-- become the schema that a second swap expects.
CREATE OR REPLACE FUNCTION {{control}}_forget_swap(swap integer) RETURNS void LANGUAGE sql AS $$
UPDATE {{control}} SET digests = digests || {{control}}_digests({{control}}_relations(swap), replaced)
WHERE {{control}}_changes_since(swap) IS NULL;
DELETE FROM {{control}}_narrow WHERE step = swap;
DELETE FROM {{control}}_swaps WHERE step = swap;
UPDATE {{control}} SET step = swap - 1, undoing = false, validating = false
$$;
