-- snowkey format 1 engine postgres migration 8697ba36 step 3 of 8 copy
--
-- Fill the shadows in batches, each committed with its checkpoint.
-- Locks: the rows of one batch at a time.

-- +goose NO TRANSACTION
-- +goose Up
SELECT snowkey.migration_8697ba36_connect();

-- +goose StatementBegin
DO $step$
#variable_conflict use_column
BEGIN
    IF NOT snowkey.migration_8697ba36_pending(3) THEN RETURN; END IF;
    PERFORM snowkey.migration_8697ba36_assert_unchanged();
    CALL snowkey.migration_8697ba36_fill('public.users',
        'snowkey_8697ba36_1_id = id, snowkey_8697ba36_2_invited_by = invited_by',
        'snowkey_8697ba36_1_id IS DISTINCT FROM id OR snowkey_8697ba36_2_invited_by IS DISTINCT FROM invited_by');
    UPDATE snowkey.migration_8697ba36 SET step = 3;
END
$step$;
-- +goose StatementEnd

SELECT snowkey.migration_8697ba36_disconnect();

-- +goose Down
SELECT snowkey.migration_8697ba36_connect();

SELECT snowkey.migration_8697ba36_undo(3);

SELECT snowkey.migration_8697ba36_disconnect();
