// This program stores notes through the queries that sqlc generates from sqlc.yaml.
//
//	DATABASE_URL=postgres://localhost/scratch NODE=1 go run ./sqlc
package main

import (
	"context"
	_ "embed"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/snowkey-go/snowkey/examples/sqlc/postgres"
	"github.com/snowkey-go/snowkey/idgen"
)

//go:generate go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1 generate

//go:embed schema.sql
var schema string

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	node, err := idgen.NodeFromEnv("NODE")
	if err != nil {
		return err
	}
	gen, err := idgen.New(node)
	if err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, schema); err != nil {
		return err
	}

	queries := postgres.New(conn)
	for _, slug := range []string{"first", "second"} {
		id, err := gen.Next()
		if err != nil {
			return err
		}
		// If the slug is taken, the stored ID is an older one.
		stored, err := queries.UpsertNote(ctx, postgres.UpsertNoteParams{ID: postgres.NoteID(id), Slug: slug})
		if err != nil {
			return err
		}
		fmt.Println(stored, slug)
	}
	return nil
}
