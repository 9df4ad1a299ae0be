// This program inserts events through sqlx and lib/pq, with IDs from sqltypes.Auto.
//
//	DATABASE_URL=postgres://localhost/scratch NODE=1 go run ./sqlx
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jmoiron/sqlx"
	_ "github.com/lib/pq"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
)

type event struct {
	ID   sqltypes.ID
	Kind string
}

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
	db, err := sqlx.ConnectContext(ctx, "postgres", os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer db.Close()
	const create = `CREATE TABLE IF NOT EXISTS events (id bigint PRIMARY KEY, kind text)`
	if _, err := db.ExecContext(ctx, create); err != nil {
		return err
	}

	var ids sqltypes.IDs
	for _, kind := range []string{"opened", "closed"} {
		id := sqltypes.Auto(gen)
		if _, err := db.ExecContext(ctx, `INSERT INTO events (id, kind) VALUES ($1, $2)`, id, kind); err != nil {
			return err
		}
		ids = append(ids, id.ID())
	}

	var events []event
	err = db.SelectContext(ctx, &events, `SELECT id, kind FROM events WHERE id = ANY($1) ORDER BY id`, ids)
	for _, e := range events {
		fmt.Println(e.ID, e.Kind)
	}
	return err
}
