package testdb

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// Must runs a statement, and ends the test if it fails.
func (db *DB) Must(tb testing.TB, statement string, args ...any) {
	tb.Helper()
	if _, err := db.ExecContext(tb.Context(), statement, args...); err != nil {
		tb.Fatalf("%v\n%s", err, statement)
	}
}

// Value returns the one value that a query gives.
func Value[T any](tb testing.TB, db *DB, query string, args ...any) T {
	tb.Helper()
	var value T
	if err := db.QueryRowContext(tb.Context(), query, args...).Scan(&value); err != nil {
		tb.Fatalf("%v\n%s", err, query)
	}
	return value
}

// Column returns the one column that a query gives.
func Column[T any](tb testing.TB, db *DB, query string, args ...any) []T {
	tb.Helper()
	rows, err := db.QueryContext(tb.Context(), query, args...)
	if err != nil {
		tb.Fatalf("%v\n%s", err, query)
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		var value T
		if err := rows.Scan(&value); err != nil {
			tb.Fatalf("%v\n%s", err, query)
		}
		values = append(values, value)
	}
	if err := rows.Err(); err != nil {
		tb.Fatalf("%v\n%s", err, query)
	}
	return values
}

// Script runs several statements on one connection, whose session settings do not outlast them.
func (db *DB) Script(tb testing.TB, script string) {
	tb.Helper()
	d := db.DSN
	if db.Engine.IsMySQLFamily() {
		d = d.WithParam("multiStatements", "true")
	}
	session := db.As(tb, d)
	defer session.Close()
	session.Must(tb, script)
}

// LoadShop loads the engine's shop fixture: a small schema with the features that break key migrations.
func (db *DB) LoadShop(tb testing.TB) {
	tb.Helper()
	name := "shop.postgres.sql"
	if db.Engine.IsMySQLFamily() {
		name = "shop.mysql.sql"
	}
	db.Script(tb, Fixture(tb, name))
}

// Fixture returns a file from the testdata directory at the root of the repository.
func Fixture(tb testing.TB, name string) string {
	tb.Helper()
	_, thisFile, _, _ := runtime.Caller(0)
	content, err := os.ReadFile(filepath.Join(filepath.Dir(thisFile), "../../testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(content)
}

// NewUser creates an account with a password, runs the grants with {user} replaced by its name, and
// opens the database as that account. On MySQL it needs some grant in the database to connect.
func (db *DB) NewUser(tb testing.TB, grants ...string) *DB {
	tb.Helper()
	name, password := uniqueName(), rand.Text()
	create := "CREATE USER " + name + " IDENTIFIED BY '" + password + "'"
	drop := "DROP USER " + name
	if db.Engine == dialect.Postgres {
		create = "CREATE ROLE " + name + " LOGIN PASSWORD '" + password + "'"
		drop = "REASSIGN OWNED BY " + name + " TO CURRENT_USER; DROP OWNED BY " + name + "; DROP ROLE " + name
	}
	db.Must(tb, create)
	tb.Cleanup(func() {
		if _, err := db.ExecContext(context.WithoutCancel(tb.Context()), drop); err != nil {
			tb.Errorf("%s: %v", drop, err)
		}
	})
	for _, grant := range grants {
		db.Must(tb, strings.ReplaceAll(grant, "{user}", name))
	}
	return db.As(tb, db.DSN.WithUser(name, password))
}
