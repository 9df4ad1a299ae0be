package dialect_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestConformance(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		tx, err := db.BeginTx(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		if engine, err := dialect.Detect(t.Context(), tx); engine != db.Engine || errors.Join(err, tx.Commit()) != nil {
			t.Fatalf("detected %q, %v", engine, err)
		}

		const awkward = "a\"b`c'd\\e; -- größe\\"
		name := db.Engine.Quote("", awkward)
		db.Must(t, fmt.Sprintf("CREATE TABLE %s (%[1]s text)", name))
		db.Must(t, fmt.Sprintf("INSERT INTO %s VALUES (%s)", name, db.Engine.Literal(awkward)))
		query := fmt.Sprintf("SELECT %s FROM %[1]s WHERE %[1]s = %s", name, db.Engine.Placeholder(1))
		if got := testdb.Value[string](t, db, query, awkward); got != awkward {
			t.Errorf("read back %q", got)
		}
		if _, err := db.ExecContext(t.Context(), "SELECT "+db.Engine.Quote("misspelt")+" FROM "+name); err == nil {
			t.Error("an unknown column was taken for a string")
		}

		_, err = db.ExecContext(t.Context(), "SELECT 1 FROM absent")
		err = errors.Join(errors.New("first"), fmt.Errorf("wrapped: %w", err))
		if state, number := dialect.SQLState(err), dialect.MySQLNumber(err); (state == "42P01") != (db.Engine == dialect.Postgres) ||
			(number == 1146) != db.Engine.IsMySQLFamily() {
			t.Errorf("%v has state %q and number %d", err, state, number)
		}
	})
}
