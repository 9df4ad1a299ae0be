-- A table that a reversible swap has replaced becomes the shadow of its successor. The trigger only logs keys, which
-- cannot fail a write, and down replays the log. Here such shadows rest, out of the way of the later parts.
CREATE TABLE IF NOT EXISTS {{control}}_kept (
    step     integer             NOT NULL,
    shadow   {{control}}_shadows NOT NULL,
    filenode oid                 NOT NULL
);

-- Takes from a table, or a partition, what a shadow must not have, and gives it and its indexes the names of one.
CREATE OR REPLACE FUNCTION {{control}}_set_aside(target regclass, shadow name, indexes regclass[], shadow_indexes name[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER TABLE ONLY %s ALTER COLUMN %I DROP DEFAULT', target, attname)
        FROM pg_attribute WHERE attrelid = target AND atthasdef AND attgenerated = ''
        UNION ALL
        SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', target, conname)
        FROM pg_constraint WHERE conrelid = target AND NOT convalidated AND coninhcount = 0
        UNION ALL
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', target, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_attribute, aclexplode(nullif(attacl, '{}')) WHERE attrelid = target AND NOT attisdropped
        UNION ALL
        SELECT format('ALTER INDEX %s RENAME TO %I', index, name) FROM unnest(indexes, shadow_indexes) pair (index, name)
    LOOP
        EXECUTE command;
    END LOOP;
    PERFORM {{control}}_grant(target, NULL, NULL);
    EXECUTE format('ALTER TABLE %s DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY', target);
    EXECUTE format('ALTER TABLE %s RENAME TO %I', target, shadow);
END
$$;

-- Starts the logs of the shadows that a swap has just enrolled. They are current, but for those with no key, whose
-- rows' positions are unknown: a file number of 0 has those copied afresh.
CREATE OR REPLACE FUNCTION {{control}}_keep(swap integer) RETURNS void LANGUAGE sql AS $$
SELECT {{control}}_start_logs();
UPDATE {{control}}_shadows SET copied = true;
UPDATE {{control}}_copy c SET filenode = 0 FROM {{control}}_shadows s WHERE s.relation = c.relation AND s.key = '{ctid}';
UPDATE {{control}}_narrow n SET suspects = format('(%s) IN (TABLE %s_log)', {{control}}_each('%s', s.key), s.shadow)
FROM {{control}}_shadows s WHERE n.step = swap AND to_regclass(n.relation) = s.relation::regclass AND s.key <> '{ctid}'
$$;

-- Puts a swap's shadows to rest. A down that was refused may have left their triggers mirroring.
CREATE OR REPLACE FUNCTION {{control}}_rest(swap integer) RETURNS void LANGUAGE sql AS $$
SELECT {{control}}_stop_mirrors();
INSERT INTO {{control}}_kept SELECT swap, s, c.filenode FROM {{control}}_shadows s JOIN {{control}}_copy c USING (relation);
DELETE FROM {{control}}_shadows;
DELETE FROM {{control}}_copy
$$;

-- Takes them up again. If a trigger has been off, as a restore of data leaves it, that table is copied afresh.
CREATE OR REPLACE FUNCTION {{control}}_wake(swap integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    s {{control}}_shadows;
BEGIN
    INSERT INTO {{control}}_copy SELECT (shadow).relation, filenode, 0 FROM {{control}}_kept WHERE step = swap;
    INSERT INTO {{control}}_shadows SELECT (shadow).* FROM {{control}}_kept WHERE step = swap;
    DELETE FROM {{control}}_kept WHERE step = swap;
    FOR s IN SELECT * FROM {{control}}_shadows each_shadow WHERE NOT {{control}}_is_watched(each_shadow) LOOP
        PERFORM {{control}}_lock(ARRAY[s.relation::regclass]);
        PERFORM {{control}}_watch(s);
        UPDATE {{control}}_copy SET filenode = 0 WHERE relation = s.relation;
    END LOOP;
END
$$;
