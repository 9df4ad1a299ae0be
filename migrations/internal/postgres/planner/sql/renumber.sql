-- Where each counter stood at the switch. A key above `last_small` is a Snowflake.
CREATE TABLE IF NOT EXISTS {{control}}_counters (
    sequence   text   PRIMARY KEY,
    position   bigint NOT NULL,
    last_small bigint NOT NULL
);

-- The switched keys, with their sequences, and the columns that refer to them without a foreign key.
CREATE TABLE IF NOT EXISTS {{control}}_holders (
    relation  text    NOT NULL,
    name      name    NOT NULL,
    sequence  text,
    rewritten boolean NOT NULL DEFAULT true, -- false for a column that is to keep its Snowflakes
    PRIMARY KEY (relation, name)
);

-- The Snowflakes that are being renumbered.
CREATE TABLE IF NOT EXISTS {{control}}_numbers (
    old_id   bigint PRIMARY KEY,
    new_id   bigint,
    relation text   NOT NULL,
    sequence text   NOT NULL
);

-- The lowest ID made since the migration began. The application may have supplied some before the switch.
CREATE OR REPLACE FUNCTION {{control}}_first_snowflake() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN snowkey.min_id((SELECT started FROM {{control}}));
EXCEPTION WHEN datetime_field_overflow THEN -- the layout's epoch came later
    RETURN 0;
END
$$;

CREATE OR REPLACE FUNCTION {{control}}_note_counters() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    key {{control}}_holders;
BEGIN
    FOR key IN SELECT * FROM {{control}}_holders WHERE sequence IS NOT NULL LOOP
        EXECUTE format('INSERT INTO {{control}}_counters AS c '
            'SELECT $1, last_value, greatest(2147483647, last_value, (SELECT max(%1$I) FROM %2$s WHERE %1$I < $2)) FROM %3$s '
            'ON CONFLICT (sequence) DO UPDATE '
            'SET position = excluded.position, last_small = greatest(c.last_small, excluded.last_small)',
            key.name, key.relation, key.sequence) USING key.sequence, {{control}}_first_snowflake();
    END LOOP;
END
$$;

-- Deals with any counter that was set to its table's highest key after the switch, and so would repeat Snowflakes.
CREATE OR REPLACE FUNCTION {{control}}_settle_counters() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    counter {{control}}_counters;
    reached bigint;
BEGIN
    FOR counter IN SELECT * FROM {{control}}_counters WHERE to_regclass(sequence) IS NOT NULL LOOP
        EXECUTE format('SELECT last_value FROM %s', counter.sequence) INTO reached;
        IF reached <= counter.last_small OR reached < {{control}}_first_snowflake() THEN
            UPDATE {{control}}_counters SET last_small = greatest(last_small, reached) WHERE sequence = counter.sequence;
        ELSIF (SELECT renumber FROM {{control}}) THEN
            PERFORM setval(counter.sequence, counter.position);
        ELSE
            PERFORM {{control}}_refuse(format('sequence %s has been set to %s, among the Snowflakes, and would repeat them; '
                'add --renumber (UPDATE {{control}} SET renumber = true)', counter.sequence, reached));
        END IF;
    END LOOP;
END
$$;

-- Every column to rewrite, by the foreign keys and heirs that there are now. A partition counts as its root.
CREATE OR REPLACE FUNCTION {{control}}_family() RETURNS TABLE (relation regclass, name name) LANGUAGE sql AS $$
WITH RECURSIVE family (relation, name) AS (
    SELECT to_regclass(relation)::oid, name COLLATE "C" FROM {{control}}_holders WHERE rewritten
    UNION
    SELECT next.* FROM family f CROSS JOIN LATERAL (
        SELECT * FROM {{control}}_referrers(f.relation, f.name)
        UNION ALL
        SELECT c.oid, f.name FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
        WHERE inhparent = f.relation AND NOT c.relispartition) next
)
SELECT relation::regclass, name FROM family JOIN pg_attribute ON attrelid = relation AND attname = name
$$;

-- A table for a statement that is to reach its partitions, but not its heirs.
CREATE OR REPLACE FUNCTION {{control}}_alone(target regclass) RETURNS text LANGUAGE sql AS $$
SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || target FROM pg_class WHERE oid = target
$$;

CREATE OR REPLACE FUNCTION {{control}}_with_partitions(roots regclass[]) RETURNS regclass[] LANGUAGE sql AS $$
SELECT ARRAY(SELECT DISTINCT coalesce(relid, root) FROM unnest(roots) root LEFT JOIN pg_partition_tree(root) ON true)
$$;

-- Lists the Snowflakes that the keys hold now.
CREATE OR REPLACE FUNCTION {{control}}_collect() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    key    record;
    shared record;
BEGIN
    FOR key IN SELECT *, {{control}}_alone(relation::regclass) AS source FROM {{control}}_holders
               JOIN {{control}}_counters USING (sequence) WHERE to_regclass(relation) IS NOT NULL LOOP
        EXECUTE format('WITH added AS (INSERT INTO {{control}}_numbers SELECT %1$I, NULL, $1, $2 FROM %2$s WHERE %1$I > $3 '
            'ON CONFLICT DO NOTHING) SELECT n.* FROM {{control}}_numbers n '
            'WHERE n.sequence <> $2 AND n.old_id IN (SELECT %1$I FROM %2$s WHERE %1$I > $3) LIMIT 1', key.name, key.source)
        INTO shared USING key.relation, key.sequence, key.last_small;
        PERFORM {{control}}_refuse(format('%1$s is a key of both %2$s and %3$s. If %3$s takes its keys from %2$s: '
            'UPDATE {{control}}_holders SET sequence = NULL WHERE relation = %3$L', shared.old_id, shared.relation, key.relation))
        WHERE shared.old_id IS NOT NULL;
    END LOOP;
    ANALYZE {{control}}_numbers;
END
$$;

-- Gives them numbers from their counters, in order. Numbers that a row has taken for itself are passed over.
CREATE OR REPLACE FUNCTION {{control}}_assign() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    waiting record;
    spare   bigint := 0;
BEGIN
    LOOP
        FOR waiting IN SELECT sequence, count(*) FROM {{control}}_numbers WHERE new_id IS NULL GROUP BY sequence LOOP
            EXECUTE format('WITH drawn AS MATERIALIZED (SELECT nextval($1) AS id FROM generate_series(1, $2)), '
                'free AS (SELECT id, row_number() OVER (ORDER BY id) AS rank FROM drawn WHERE %s), '
                'queue AS (SELECT old_id, row_number() OVER (ORDER BY old_id) AS rank FROM {{control}}_numbers '
                '          WHERE sequence = $1 AND new_id IS NULL) '
                'UPDATE {{control}}_numbers n SET new_id = id FROM queue JOIN free USING (rank) WHERE n.old_id = queue.old_id',
                (SELECT string_agg(format('NOT EXISTS (SELECT FROM %s t WHERE t.%I = drawn.id)', relation, name), ' AND ')
                 FROM {{control}}_holders WHERE sequence = waiting.sequence AND to_regclass(relation) IS NOT NULL))
            USING waiting.sequence, waiting.count + spare;
        END LOOP;
        EXIT WHEN NOT FOUND;
        spare := 2 * spare + 1;
    END LOOP;
END
$$;

-- Stops if a column outside the family holds one of those Snowflakes. No two things share one by chance, but only the
-- user knows whether that column is to follow. This reads every table that it may, and locks none.
CREATE OR REPLACE PROCEDURE {{control}}_assert_no_strangers() LANGUAGE plpgsql AS $$
DECLARE
    stranger record;
    holds    boolean;
    holders  text[];
BEGIN
    FOR stranger IN
        SELECT c.oid::regclass AS relation, a.attname AS name, t.typcategory = 'A' AS is_array
        FROM pg_class c
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
        JOIN pg_type t ON t.oid = a.atttypid AND coalesce(nullif(t.typbasetype, 0), t.oid) = ANY ('{int8,int8[]}'::regtype[])
        WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND EXISTS (TABLE {{control}}_numbers)
          AND c.relnamespace::regnamespace::text !~ '^(pg_|(snowkey|information_schema)$)'
          AND has_schema_privilege(c.relnamespace, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
          AND (c.oid, a.attname) NOT IN (SELECT * FROM {{control}}_family())
          AND NOT EXISTS (SELECT FROM {{control}}_holders h WHERE h.name = a.attname AND to_regclass(h.relation) = c.oid)
        ORDER BY c.oid, a.attnum
    LOOP
        EXECUTE format('SELECT EXISTS (SELECT FROM %s t, {{control}}_numbers n WHERE n.old_id = %s)',
            {{control}}_alone(stranger.relation),
            format(CASE WHEN stranger.is_array THEN 'ANY (t.%I)' ELSE 't.%I' END, stranger.name)) INTO holds;
        IF holds THEN
            holders := holders || format('(%L, %L, true)', {{control}}_name(stranger.relation), stranger.name);
        END IF;
        COMMIT;
    END LOOP;
    PERFORM {{control}}_refuse('columns that the plan took for no reference hold Snowflakes that would be renumbered. To '
        'rewrite them too, run this, with false for any that is to stay as it is: '
        'INSERT INTO {{control}}_holders (relation, name, rewritten) VALUES ' || array_to_string(holders, ', '));
END
$$;

-- Stops unless the family can be rewritten whole, and in a time that depends on the Snowflakes and not on the tables.
-- With no index, a column is read once to find them, and once more for each that a foreign key must look up.
CREATE OR REPLACE FUNCTION {{control}}_assert_rewritable() RETURNS void LANGUAGE sql AS $$
SELECT {{control}}_refuse(string_agg(DISTINCT format('role %I must own %s, and see all its rows, to renumber it',
                                                     current_user, relation), '; '))
FROM {{control}}_family() JOIN pg_class c ON c.oid = relation
WHERE NOT pg_has_role(c.relowner, 'USAGE') OR row_security_active(relation);

WITH keys AS (SELECT to_regclass(relation) AS parent FROM {{control}}_holders WHERE sequence IS NOT NULL),
     counts AS (SELECT to_regclass(relation) AS parent, count(*) FROM {{control}}_numbers GROUP BY ROLLUP (relation))
SELECT {{control}}_refuse('renumbering would block writes while it reads whole tables; first run: ' || string_agg(
    format('CREATE INDEX CONCURRENTLY ON %s (%I)', {{control}}_name(leaf), name)
    || CASE WHEN t.typcategory = 'A' THEN format(' WHERE 2147483647 < ANY (%I)', name) ELSE '' END, '; '))
FROM {{control}}_family() f
CROSS JOIN unnest({{control}}_with_partitions(ARRAY[f.relation])) leaf
JOIN pg_attribute a ON a.attrelid = leaf AND a.attname = f.name
JOIN pg_type t ON t.oid = a.atttypid
WHERE NOT EXISTS (SELECT FROM pg_index WHERE indrelid = leaf AND indisvalid AND indkey[0] = a.attnum
                  AND (t.typcategory <> 'A' OR indpred IS NOT NULL))
  AND pg_relation_size(leaf) / current_setting('block_size')::bigint * (1 + (
      SELECT coalesce(sum(counts.count), 0) FROM pg_constraint k
      JOIN counts ON counts.parent = k.confrelid OR counts.parent IS NULL AND k.confrelid NOT IN (SELECT parent FROM keys)
      WHERE k.conrelid = leaf AND k.contype = 'f' AND a.attnum = ANY (k.conkey))) > 100000
$$;

-- Has the keys count again. The numbers are drawn under the same lock, so that no new row comes before them.
CREATE OR REPLACE FUNCTION {{control}}_count_again() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    key {{control}}_holders;
BEGIN
    PERFORM {{control}}_lock({{control}}_with_partitions(ARRAY(
        SELECT relation::regclass FROM {{control}}_holders WHERE sequence IS NOT NULL)));
    FOR key IN SELECT * FROM {{control}}_holders WHERE sequence IS NOT NULL LOOP
        EXECUTE format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT nextval(%L)',
                       {{control}}_alone(key.relation::regclass), key.name, key.sequence);
    END LOOP;
    PERFORM {{control}}_collect();
    PERFORM {{control}}_assign();
    UPDATE {{control}} SET undoing = true;
END
$$;

CREATE OR REPLACE FUNCTION {{control}}_renumbered(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    number record;
BEGIN
    FOR number IN SELECT * FROM {{control}}_numbers WHERE old_id = ANY (ids) LOOP
        ids := array_replace(ids, number.old_id, number.new_id);
    END LOOP;
    RETURN ids;
END
$$;

-- Rewrites the family, and keeps the map. It is one statement, at whose end every foreign key holds again, so none
-- objects or cascades. The application's triggers and rules are off meanwhile, in this transaction alone.
CREATE OR REPLACE FUNCTION {{control}}_rewrite() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    tables  regclass[] := {{control}}_with_partitions(ARRAY(SELECT relation FROM {{control}}_family()));
    command text;
    waking  text;
    wakings text[] := '{}';
BEGIN
    PERFORM {{control}}_lock(tables, 'EXCLUSIVE');
    PERFORM {{control}}_collect();
    PERFORM {{control}}_assign();
    FOR command, waking IN
        SELECT format('ALTER TABLE ONLY %s DISABLE %s', relation::regclass, object),
               format('ALTER TABLE ONLY %s ENABLE %s %s', relation::regclass,
                      CASE mode WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, object)
        FROM (SELECT tgrelid, format('TRIGGER %I', tgname), tgenabled FROM pg_trigger
              WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE oid = tgconstraint AND contype <> 't')
                AND tgfoid NOT IN (SELECT oid FROM pg_proc WHERE pronamespace = 'snowkey'::regnamespace) -- another migration's
              UNION ALL
              SELECT ev_class, format('RULE %I', rulename), ev_enabled FROM pg_rewrite WHERE ev_type = '2'
        ) objects (relation, object, mode) JOIN pg_class c ON c.oid = relation
        WHERE relation = ANY (tables) AND mode <> 'D' ORDER BY c.relispartition
    LOOP
        EXECUTE command;
        wakings := wakings || waking;
    END LOOP;
    SELECT 'WITH ' || string_agg(format('snowkey_%s AS (%s)', relation::oid, statement), ', ') || ' SELECT' INTO command
    FROM (
        SELECT relation, format('UPDATE %s t SET %s WHERE %s', {{control}}_alone(relation),
            string_agg(format(CASE t.typcategory WHEN 'A' THEN '%1$I = {{control}}_renumbered(t.%1$I)'
                ELSE '%1$I = coalesce((SELECT new_id FROM {{control}}_numbers n WHERE n.old_id = t.%1$I), t.%1$I)' END, name), ', '),
            string_agg(format(CASE t.typcategory WHEN 'A' THEN '2147483647 < ANY (t.%I)' ELSE 't.%I >= %s' END, name, lowest), ' OR '))
        FROM {{control}}_family()
        JOIN pg_attribute a ON a.attrelid = relation AND a.attname = name AND a.attgenerated = ''
        JOIN pg_type t ON t.oid = a.atttypid
        JOIN (SELECT min(old_id) FROM {{control}}_numbers) numbers (lowest) ON lowest IS NOT NULL
        GROUP BY relation) updates (relation, statement);
    EXECUTE coalesce(command, 'SELECT');
    SET CONSTRAINTS ALL IMMEDIATE;
    FOREACH waking IN ARRAY wakings LOOP
        EXECUTE waking;
    END LOOP;
    CREATE TABLE IF NOT EXISTS {{renumbered}} (
        relation text NOT NULL, old_id bigint PRIMARY KEY, new_id bigint NOT NULL);
    INSERT INTO {{renumbered}} SELECT relation, old_id, new_id FROM {{control}}_numbers
    ON CONFLICT (old_id) DO UPDATE SET new_id = excluded.new_id;
    DELETE FROM {{control}}_numbers;
END
$$;

-- Gives small keys to the rows that got Snowflakes. All that may refuse comes before anything changes.
CREATE OR REPLACE PROCEDURE {{control}}_renumber() LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM {{control}}_numbers WHERE new_id IS NULL;
    PERFORM {{control}}_collect();
    PERFORM {{control}}_assert_rewritable();
    CALL {{control}}_assert_no_strangers();
    COMMIT;
    PERFORM {{control}}_count_again();
    COMMIT;
    PERFORM {{control}}_rewrite();
    COMMIT;
END
$$;
