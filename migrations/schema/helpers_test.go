package schema_test

import (
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/kit"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func install(t *testing.T, db *testdb.DB, first, last int64, opts ...schema.Option) {
	t.Helper()
	if err := schema.Install(t.Context(), db.DB, schema.NodeRange(first, last), opts...); err != nil {
		t.Fatal(err)
	}
}

func parseLayout(t *testing.T, text string) idgen.Layout {
	t.Helper()
	layout, err := idgen.ParseLayout(text)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func snapshot(t *testing.T, db *testdb.DB) (s kit.Snapshot) {
	t.Helper()
	err := kit.InTx(t.Context(), db, db.Engine, func(tx *kit.Tx) (err error) {
		s, err = tx.Snapshot(t.Context())
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// name returns the engine's name for one of the kit's tables or functions.
func name(db *testdb.DB, object string) string { return kit.Table(db.Engine, object) }
