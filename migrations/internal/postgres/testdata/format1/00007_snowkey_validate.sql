-- snowkey format 1 engine postgres migration 8697ba36 step 7 of 8 validate
--
-- Validate the checks and foreign keys, and gather statistics.
-- Locks: SHARE UPDATE EXCLUSIVE, which stops no query.

-- +goose NO TRANSACTION
-- +goose Up
SELECT snowkey.migration_8697ba36_connect();

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(7) THEN RETURN; END IF;
    ANALYZE public.users;
    COMMIT;
    ALTER TABLE public.users VALIDATE CONSTRAINT users_invited_by_fkey;
    COMMIT;
    UPDATE snowkey.migration_8697ba36 SET step = 7;
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_disconnect();

-- +goose Down
SELECT snowkey.migration_8697ba36_connect();

SELECT snowkey.migration_8697ba36_undo(7);

SELECT snowkey.migration_8697ba36_disconnect();
