-- name: CreateNote :exec
INSERT INTO notes (id, parent_id, slug, body) VALUES ($1, $2, $3, $4);

-- name: CreateNotes :copyfrom
INSERT INTO notes (id, parent_id, slug, body) VALUES ($1, $2, $3, $4);

-- name: UpsertNote :one
INSERT INTO notes (id, parent_id, slug, body) VALUES ($1, $2, $3, $4)
ON CONFLICT (slug) DO UPDATE SET body = excluded.body
RETURNING id;

-- name: LookUpNotes :many
SELECT * FROM notes WHERE id = ANY(@ids::bigint[]) ORDER BY id;

-- name: NotesAfter :many
SELECT * FROM notes WHERE id > $1 ORDER BY id LIMIT $2;
