package schema_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

func ExampleInstall() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1)

	// Safe at every start-up. Each database has a range of its own, so take it from its configuration.
	nodes, err := schema.ParseRange("0-63")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(schema.Install(ctx, db, nodes))

	discord, _ := idgen.ParseLayout("discord")
	err = schema.Install(ctx, db, nodes, schema.WithLayout(discord))
	fmt.Println(errors.Is(err, idgen.ErrLayoutMismatch))
	// Output:
	// <nil>
	// true
}

func ExampleFiles() {
	files, err := schema.Files(schema.Postgres)
	if err != nil {
		log.Fatal(err)
	}
	names, _ := fs.Glob(files, "*.sql")
	fmt.Println(names[0])
	// Output: 00001_snowkey_leases.sql
}
