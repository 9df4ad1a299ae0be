-- snowkey format 1 engine postgres migration 8697ba36 step 5 of 8 verify
--
-- Have the server prove that every row's shadows equal its columns, and gather their statistics.
-- Locks: SHARE UPDATE EXCLUSIVE, which stops no query.

-- +goose NO TRANSACTION
-- +goose Up
SELECT snowkey.migration_8697ba36_connect();

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(5) THEN RETURN; END IF;
    ALTER TABLE public.users VALIDATE CONSTRAINT snowkey_8697ba36_agree;
    COMMIT;
    ANALYZE public.users (snowkey_8697ba36_1_id, snowkey_8697ba36_2_invited_by);
END
$step$;
-- +goose StatementEnd

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(5) THEN RETURN; END IF;
    UPDATE snowkey.migration_8697ba36 SET step = 5;
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_disconnect();

-- +goose Down
SELECT snowkey.migration_8697ba36_connect();

SELECT snowkey.migration_8697ba36_undo(5);

SELECT snowkey.migration_8697ba36_disconnect();
