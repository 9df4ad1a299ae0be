-- snowkey format 1 engine postgres migration 8697ba36 step 8 of 8 switch
--
-- Give new rows Snowflakes in 1 table. The old sequences stay, unused.
-- Locks: ACCESS EXCLUSIVE on 1 relation, for a moment.

-- +goose NO TRANSACTION
-- +goose Up
SELECT snowkey.migration_8697ba36_connect();

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(8) THEN RETURN; END IF;
    IF to_regprocedure('snowkey.next_id()') IS NULL THEN
        PERFORM snowkey.migration_8697ba36_refuse('this database has no ID generator yet; run snowkey init --nodes A-B');
    END IF;
    IF NOT EXISTS (SELECT FROM snowkey.settings) THEN
        PERFORM snowkey.migration_8697ba36_refuse('this database has no ID generator yet; run snowkey init --nodes A-B');
    END IF;
    PERFORM snowkey.migration_8697ba36_assert_below_snowflakes('public.users', 'id');
    COMMIT;
    PERFORM snowkey.migration_8697ba36_lock(ARRAY['public.users']::regclass[]);
    PERFORM snowkey.migration_8697ba36_assert_wide_references('public.users', 'id');
    ALTER TABLE public.users ALTER COLUMN id SET DEFAULT snowkey.next_id();
    UPDATE snowkey.migration_8697ba36 SET step = 8;
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_disconnect();

-- +goose Down
SELECT snowkey.migration_8697ba36_connect();

-- New rows count again, from where the sequences stopped.
-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_undo(8) THEN RETURN; END IF;
    PERFORM snowkey.migration_8697ba36_lock(ARRAY['public.users']::regclass[]);
    ALTER TABLE public.users ALTER COLUMN id SET DEFAULT nextval('public.users_id'::regclass);
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_disconnect();
