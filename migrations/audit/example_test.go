package audit_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/snowkey-go/snowkey/migrations/audit"
)

func ExampleRun() {
	ctx := context.Background()
	db, _ := sql.Open("sqlite", ":memory:") // or your PostgreSQL, MySQL or MariaDB pool
	db.SetMaxOpenConns(1)
	_, err := db.ExecContext(ctx, `CREATE TABLE posts (id INTEGER PRIMARY KEY);
		CREATE TABLE likes (post_id REAL);
		INSERT INTO posts VALUES (1796708361830404097)`)
	if err != nil {
		log.Fatal(err)
	}

	report, err := audit.Run(ctx, []audit.Shard{{Name: "main", DB: db}}, audit.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, key := range report.Keys {
		fmt.Println(key.Table, key.Kind)
	}
	for _, finding := range report.Findings {
		fmt.Println(finding.Severity, finding.Check, finding.Table)
	}
	// Output:
	// likes none
	// posts snowflake
	// danger float_id likes
}
