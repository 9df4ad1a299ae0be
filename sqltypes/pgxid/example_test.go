package pgxid_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/pgxid"
)

// This needs a server. The program in examples/pgx is the same at greater length, and the tests run it.
func ExampleNewTable() {
	type Reading struct {
		ID     sqltypes.ID
		Sensor string
	}
	ctx := context.Background()
	gen, err := idgen.New(1)
	if err != nil {
		log.Fatal(err)
	}
	conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	readings, err := pgxid.NewTable[Reading, sqltypes.ID](ctx, conn, "readings", gen)
	if err != nil {
		log.Fatal(err)
	}
	rows := []Reading{{Sensor: "north"}, {Sensor: "south"}}
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return pgxid.With(readings, tx).InsertMany(ctx, rows) })
	fmt.Println(rows, err)
}
