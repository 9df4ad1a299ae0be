-- name: CreateNote :exec
INSERT INTO notes (id, parent_id, slug, body) VALUES (?, ?, ?, ?);

-- name: UpsertNote :execlastid
-- The result is the stored ID after an update, and zero after an insert.
INSERT INTO notes (id, parent_id, slug, body) VALUES (?, ?, ?, ?)
ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id), body = VALUES(body);

-- name: LookUpNotes :many
SELECT * FROM notes WHERE id IN (sqlc.slice(ids)) ORDER BY id;

-- name: NotesAfter :many
SELECT * FROM notes WHERE id > ? ORDER BY id LIMIT ?;
