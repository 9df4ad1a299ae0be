version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: postgres/queries.sql
    gen:
      go:
        package: postgres
        out: postgres
        sql_package: pgx/v5
        emit_json_tags: true
        # sqlc cannot spell a generic type, so postgres/ids.go gives these aliases.
        overrides:
          - { column: notes.id, go_type: { type: NoteID } }
          - { column: notes.parent_id, go_type: { type: NullNoteID } }
  - engine: mysql
    schema: schema.sql
    queries: mysql/queries.sql
    gen:
      go:
        package: mysql
        out: mysql
        emit_json_tags: true
        # An override ignores whether its column is nullable, so choose ID or NullID for each.
        overrides:
          - { column: notes.id, go_type: github.com/snowkey-go/snowkey/sqltypes.ID }
          - { column: notes.parent_id, go_type: github.com/snowkey-go/snowkey/sqltypes.NullID }
