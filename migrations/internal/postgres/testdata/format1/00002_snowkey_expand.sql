-- snowkey format 1 engine postgres migration 8697ba36 step 2 of 8 expand
--
-- Add a bigint shadow to 2 columns, with triggers that keep them current.
-- Locks: ACCESS EXCLUSIVE on 1 table, for a moment.

-- +goose NO TRANSACTION
-- +goose Up
SELECT snowkey.migration_8697ba36_connect();

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(2) THEN RETURN; END IF;
    CALL snowkey.migration_8697ba36_await_replicas();
END
$step$;
-- +goose StatementEnd

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(2) THEN RETURN; END IF;
    PERFORM snowkey.migration_8697ba36_lock(ARRAY['public.users']::regclass[]);
    PERFORM snowkey.migration_8697ba36_assert_unchanged();

    -- Shadows, a trigger that fills them, and checks that will prove every row.
    ALTER TABLE public.users ADD COLUMN snowkey_8697ba36_1_id bigint;
    ALTER TABLE public.users ADD COLUMN snowkey_8697ba36_2_invited_by bigint;
    CREATE FUNCTION snowkey.migration_8697ba36_sync_1() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.snowkey_8697ba36_1_id := NEW.id; NEW.snowkey_8697ba36_2_invited_by := NEW.invited_by; RETURN NEW; END';
    CREATE TRIGGER "~snowkey_8697ba36" BEFORE INSERT OR UPDATE ON public.users FOR EACH ROW
        WHEN (NEW.snowkey_8697ba36_1_id IS DISTINCT FROM NEW.id OR NEW.snowkey_8697ba36_2_invited_by IS DISTINCT FROM NEW.invited_by)
        EXECUTE FUNCTION snowkey.migration_8697ba36_sync_1();
    ALTER TABLE ONLY public.users ENABLE ALWAYS TRIGGER "~snowkey_8697ba36";
    ALTER TABLE public.users ADD CONSTRAINT snowkey_8697ba36_agree
        CHECK (NOT (snowkey_8697ba36_1_id IS DISTINCT FROM id OR snowkey_8697ba36_2_invited_by IS DISTINCT FROM invited_by)) NOT VALID;
    INSERT INTO snowkey.migration_8697ba36_copy
    VALUES ('public.users', pg_relation_filenode('public.users'), pg_relation_size('public.users') / current_setting('block_size')::bigint);

    -- The muted triggers are now part of the expected schema.
    UPDATE snowkey.migration_8697ba36 SET digests = snowkey.migration_8697ba36_digests(relations);
    UPDATE snowkey.migration_8697ba36 SET step = 2;
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_disconnect();

-- +goose Down
SELECT snowkey.migration_8697ba36_connect();

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_undo(2) THEN RETURN; END IF;
    PERFORM snowkey.migration_8697ba36_lock(ARRAY(SELECT coalesce(relid, root) FROM unnest(ARRAY['public.users']::regclass[]) root LEFT JOIN pg_partition_tree(root) ON true));
    DROP TRIGGER "~snowkey_8697ba36" ON public.users;
    DROP FUNCTION snowkey.migration_8697ba36_sync_1();
    PERFORM snowkey.migration_8697ba36_drop_column('public.users', 'snowkey_8697ba36_1_id');
    PERFORM snowkey.migration_8697ba36_drop_column('public.users', 'snowkey_8697ba36_2_invited_by');
    DELETE FROM snowkey.migration_8697ba36_copy;
    UPDATE snowkey.migration_8697ba36 SET digests = planned;
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_disconnect();
