package sqllease_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:") // in a service, the database that it already uses
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	// Or, once, from a shell: snowkey init --nodes 0-15
	if err := schema.Install(ctx, db, schema.NodeRange(0, 15)); err != nil {
		log.Fatal(err)
	}

	gen, err := idgen.Lease(ctx, sqllease.New(db))
	if err != nil {
		log.Fatal(err)
	}
	defer gen.Close()

	first, _ := gen.Next()
	second, _ := gen.Next()
	fmt.Println(0 < first && first < second)
	// Output: true
}
