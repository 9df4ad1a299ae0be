package indexstat_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/snowkey-go/snowkey/shardsim/indexstat"
)

func ExampleRead() {
	ctx := context.Background()
	db, _ := sql.Open("sqlite", ":memory:") // or your PostgreSQL, MySQL or MariaDB pool
	db.SetMaxOpenConns(1)
	_, err := db.ExecContext(ctx, `CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT);
		WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) INSERT INTO orders SELECT i,
			'paid' FROM n`)
	if err != nil {
		log.Fatal(err)
	}

	report, err := indexstat.Read(ctx, db, indexstat.Options{Tables: []string{"orders"}})
	if err != nil {
		log.Fatal(err)
	}
	key, _ := report.Tables[0].Primary()
	fmt.Printf("%d leaves, %.0f%% full (%s)\n", key.LeafPages.Value, key.FillPercent.Value, key.FillPercent.Accuracy)
	// Output: 15 leaves, 98% full (exact)
}
