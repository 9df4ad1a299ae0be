package matrix

import (
	"slices"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// MySQL compares a string with a number as floating-point numbers, so each side must have the same type.
func TestComparisonsThatMatchNoNeighbour(t *testing.T) {
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		const id = sqltypes.ID(neighbour)
		db.Must(t, "CREATE TABLE legacy (id bigint PRIMARY KEY, ref varchar(20))")
		db.Must(t, "INSERT INTO legacy VALUES (?, ?), (?, ?)", id, id, id+1, id+1)
		fromURL, err := sqltypes.Parse(id.String())
		must(t, err)
		for _, interpolate := range []string{"false", "true"} {
			db := db.As(t, db.DSN.WithParam("interpolateParams", interpolate))
			for where, args := range map[string][]any{"ref = ?": {id.String()}, "id IN (?, ?)": {fromURL, 5}} {
				got := testdb.Column[sqltypes.ID](t, db, "SELECT ref FROM legacy WHERE "+where, args...)
				if !slices.Equal(got, []sqltypes.ID{id}) {
					t.Errorf("%s matched %v", where, got)
				}
			}
		}
	})
}

// unnest pads the shorter of its arrays with NULL, which an ID refuses. The insert helpers send whole rows.
func TestUnnestNeverYieldsAZeroID(t *testing.T) {
	testdb.Each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		const query = "SELECT id FROM unnest($1::bigint[], '{a,b}'::text[]) AS rows (id, slug) WHERE slug = 'b'"
		for name, pool := range drivers(t, db) {
			var id sqltypes.ID
			if err := pool.QueryRowContext(t.Context(), query, sqltypes.IDs{1, 2}).Scan(&id); err != nil || id != 2 {
				t.Errorf("%s: arrays of one length gave %v, %v", name, id, err)
			}
			if err := pool.QueryRowContext(t.Context(), query, sqltypes.IDs{1}).Scan(&id); err == nil {
				t.Errorf("%s: the padding was read as %v", name, id)
			}
		}
		db.Must(t, "CREATE TABLE tags (id bigint PRIMARY KEY, name text NOT NULL)")
		const insert = "INSERT INTO tags SELECT * FROM unnest($1::bigint[], '{a,b}'::text[])"
		if _, err := db.ExecContext(t.Context(), insert, sqltypes.IDs{1, 2, 3}); dialect.SQLState(err) != "23502" {
			t.Errorf("NOT NULL did not stop the padding: %v", err)
		}
	})
}

func TestScanningOtherColumnTypes(t *testing.T) {
	testdb.Each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		const number = "1152921504606846977"
		query := "SELECT CAST(" + number + " AS DECIMAL(19)), '" + number + "', "
		if db.Engine.IsMySQLFamily() {
			query += "CAST(" + number + " AS UNSIGNED), JSON_ARRAY(" + number + ")"
		} else {
			query += number + ", ARRAY[" + number + "]"
		}
		for name, pool := range drivers(t, db) {
			var ids [3]sqltypes.ID
			var list sqltypes.IDs
			err := pool.QueryRowContext(t.Context(), query).Scan(&ids[0], &ids[1], &ids[2], &list)
			if err != nil || !slices.Equal(append(list, ids[:]...), slices.Repeat(sqltypes.IDs{neighbour}, 4)) {
				t.Errorf("%s: got %v and %v, %v", name, ids, list, err)
			}
		}
	})
}
