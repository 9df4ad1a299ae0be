-- snowkey format 1 engine postgres migration 8697ba36 step 4 of 8 index
--
-- Build 1 index on the shadows, concurrently. Each waits for the transactions that are older than it.
-- Locks: SHARE UPDATE EXCLUSIVE, which stops no query.

-- +goose NO TRANSACTION
-- +goose Up
SELECT snowkey.migration_8697ba36_connect();

-- The shadow of public.users_id_key. First remove any that was left unfinished.
-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(4) THEN RETURN; END IF;
    CALL snowkey.migration_8697ba36_await_replicas();
    IF to_regclass('public.snowkey_8697ba36_1_users_id_key') IS NOT NULL
        AND NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass('public.snowkey_8697ba36_1_users_id_key') AND indisvalid) THEN
        PERFORM snowkey.migration_8697ba36_lock(ARRAY['public.users']::regclass[]);
        DROP INDEX public.snowkey_8697ba36_1_users_id_key;
    END IF;
END
$step$;
-- +goose StatementEnd

CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS snowkey_8697ba36_1_users_id_key ON public.users USING btree (snowkey_8697ba36_1_id);

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(4) THEN RETURN; END IF;
    PERFORM snowkey.migration_8697ba36_refuse('index ' || name || ' is missing or unfinished; run down --to copy, and then up')
    FROM unnest(ARRAY['public.snowkey_8697ba36_1_users_id_key']) name
    WHERE NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(name) AND indisvalid);
    UPDATE snowkey.migration_8697ba36 SET step = 4;
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_disconnect();

-- +goose Down
SELECT snowkey.migration_8697ba36_connect();

SELECT snowkey.migration_8697ba36_undo(4);

DROP INDEX CONCURRENTLY IF EXISTS public.snowkey_8697ba36_1_users_id_key;

SELECT snowkey.migration_8697ba36_disconnect();
