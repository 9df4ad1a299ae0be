-- snowkey format 1 engine postgres migration 8697ba36 step 6 of 8 swap
--
-- Put the shadows in the columns' place, in one transaction that scans no table. This is one way.
-- Locks: ACCESS EXCLUSIVE on 2 relations, for a moment.

-- +goose NO TRANSACTION
-- +goose Up
SELECT snowkey.migration_8697ba36_connect();

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(6) THEN RETURN; END IF;

    -- A first look, which spares the application a lock that would come to nothing.
    PERFORM snowkey.migration_8697ba36_assert_unchanged();
    PERFORM snowkey.migration_8697ba36_lock(ARRAY['public.users', 'public.users_id']::regclass[]);
    PERFORM snowkey.migration_8697ba36_assert_unchanged();
    PERFORM snowkey.migration_8697ba36_refuse('index ' || name || ' is missing or unfinished; run down --to copy, and then up')
    FROM unnest(ARRAY['public.snowkey_8697ba36_1_users_id_key']) name
    WHERE NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(name) AND indisvalid);
    PERFORM snowkey.migration_8697ba36_refuse('the shadows of ' || name || ' are not proven; run down, and then up')
    FROM unnest(ARRAY['public.users']) name
    WHERE NOT EXISTS (SELECT FROM pg_constraint
                      WHERE conrelid = name::regclass AND conname = 'snowkey_8697ba36_agree' AND convalidated);

    -- Drop what depends on the narrow columns. All of it comes back below.
    ALTER TABLE public.users DROP CONSTRAINT users_invited_by_fkey;
    ALTER TABLE public.users DROP CONSTRAINT users_id_key;

    -- Replace a table's columns with their shadows.
    DROP TRIGGER "~snowkey_8697ba36" ON public.users;
    DROP FUNCTION snowkey.migration_8697ba36_sync_1();
    ALTER TABLE public.users DROP CONSTRAINT snowkey_8697ba36_agree;
    ALTER SEQUENCE public.users_id AS bigint;
    PERFORM snowkey.migration_8697ba36_drop_column('public.users', 'id');
    ALTER TABLE public.users RENAME COLUMN snowkey_8697ba36_1_id TO id;
    ALTER TABLE ONLY public.users ALTER COLUMN id SET DEFAULT nextval('public.users_id'::regclass);
    PERFORM snowkey.migration_8697ba36_drop_column('public.users', 'invited_by');
    ALTER TABLE public.users RENAME COLUMN snowkey_8697ba36_2_invited_by TO invited_by;
    PERFORM snowkey.migration_8697ba36_rename_index_columns('public.users');

    -- Indexes, and the constraints that they serve.
    ALTER INDEX public.snowkey_8697ba36_1_users_id_key RENAME TO users_id_key;
    ALTER TABLE public.users ADD CONSTRAINT users_id_key UNIQUE USING INDEX users_id_key;

    -- Checks and foreign keys.
    ALTER TABLE public.users ADD CONSTRAINT users_invited_by_fkey
        FOREIGN KEY (invited_by) REFERENCES public.users(id) NOT VALID;

    -- Open connections must compile again any function that may have seen the old types.
    PERFORM snowkey.migration_8697ba36_recompile(ARRAY['users', 'users_id']);
    UPDATE snowkey.migration_8697ba36 SET step = 6;
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_disconnect();

-- +goose Down
SELECT snowkey.migration_8697ba36_connect();

SELECT snowkey.migration_8697ba36_undo(6);

SELECT snowkey.migration_8697ba36_disconnect();
