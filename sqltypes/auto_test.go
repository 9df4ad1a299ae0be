package sqltypes_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func TestAutoMakesOneIDAndHandsItBack(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		db.Must(t, createNotes)
		gen, marker := newGenerator(t, 1), db.Engine.Placeholder(1)
		insert := "INSERT INTO notes VALUES (" + marker + ", '', '')"
		id := sqltypes.AutoAs[noteID](gen)
		if id.ID() != 0 {
			t.Error("the ID was made before its first use")
		}
		db.Must(t, insert, id)
		if stored := testdb.Value[noteID](t, db, "SELECT id FROM notes WHERE id = "+marker, id); stored != id.ID() {
			t.Errorf("stored %v, and handed back %v", stored, id.ID())
		}

		must(t, gen.Close())
		if _, err := db.ExecContext(t.Context(), insert, sqltypes.Auto(gen)); !errors.Is(err, idgen.ErrClosed) {
			t.Errorf("got %v", err)
		}
		wantCount(t, db, 1)
	})
}

// droppingConnector gives real connections, and has the first turn out dead once a statement's arguments are
// bound, which is what makes database/sql bind them again on another.
type droppingConnector struct {
	real   driver.Driver
	source string
	bound  []driver.Value
}

func (c *droppingConnector) Driver() driver.Driver { return c.real }

func (c *droppingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.real.Open(c.source)
	return droppingConn{conn, c}, err
}

type droppingConn struct {
	driver.Conn
	connector *droppingConnector
}

func (c droppingConn) ExecContext(_ context.Context, _ string, args []driver.NamedValue) (driver.Result, error) {
	if c.connector.bound = append(c.connector.bound, args[0].Value); len(c.connector.bound) == 1 {
		return nil, driver.ErrBadConn
	}
	return nil, driver.ErrSkip
}

func TestAutoKeepsItsIDAcrossARetry(t *testing.T) {
	db := testdb.New(t, testserver.MySQL)
	db.Must(t, createNotes)
	connector := &droppingConnector{real: db.Driver(), source: db.URL()}
	pool := sql.OpenDB(connector)
	defer pool.Close()

	id := sqltypes.Auto(newGenerator(t, 1))
	_, err := pool.ExecContext(t.Context(), "INSERT INTO notes VALUES (?, '', '')", id)
	must(t, err)
	stored := testdb.Value[int64](t, db, "SELECT id FROM notes")
	if len(connector.bound) != 2 || connector.bound[0] != stored || int64(id.ID()) != stored {
		t.Errorf("bound %v, stored %v, and handed back %v", connector.bound, stored, id.ID())
	}
}
