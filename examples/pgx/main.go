// This program loads readings with COPY on a native pgx pool, and follows the table until it has seen them.
//
//	DATABASE_URL=postgres://localhost/scratch NODE=1 go run ./pgx
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/pgxid"
)

type reading struct {
	ID     sqltypes.ID
	Sensor string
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
	config, err := pgxpool.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	config.AfterConnect = pgxid.Register
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer pool.Close()
	const create = `CREATE TABLE IF NOT EXISTS readings (id bigint PRIMARY KEY, sensor text)`
	if _, err := pool.Exec(ctx, create); err != nil {
		return err
	}

	readings, err := pgxid.NewTable[reading, sqltypes.ID](ctx, pool, "readings", gen)
	if err != nil {
		return err
	}
	rows := []reading{{Sensor: "north"}, {Sensor: "south"}}
	if err := readings.InsertMany(ctx, rows); err != nil {
		return err
	}

	for batch, err := range readings.Follow(ctx, sqltypes.Feed{CommitWithin: time.Second}) {
		if err != nil {
			return err
		}
		for _, r := range batch.Rows {
			fmt.Println(r.ID, r.Sensor)
			if r.ID == rows[1].ID {
				return nil
			}
		}
	}
	return nil
}
