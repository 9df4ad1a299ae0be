package sqltypes_test

import (
	"math"
	"slices"
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func TestShardsRouteAndMerge(t *testing.T) {
	var (
		dbs    []*testdb.DB
		tables []*notes
	)
	for _, target := range testdb.All {
		dbs = append(dbs, testdb.New(t, target))
		tables = append(tables, newNotes(t, dbs[len(dbs)-1]))
	}
	shards, err := sqltypes.NewShards(tables...)
	must(t, err)
	ctx := t.Context()

	rows := make([]note, 60)
	for i := range rows {
		must(t, shards.Insert(ctx, &rows[i]))
		_, err := tables[sqltypes.ShardOf(rows[i].ID, len(tables))].Get(ctx, rows[i].ID)
		must(t, err)
	}
	wantIDs(t, collect(t, shards.All(ctx, sqltypes.Query{Limit: 4})), idsOf(rows)...)
	slices.Reverse(rows)
	query := sqltypes.Query{Limit: 7, Descending: true}
	for want := range slices.Chunk(rows, query.Limit) {
		page, err := shards.Page(ctx, query)
		must(t, err)
		wantIDs(t, page.Rows, idsOf(want)...)
		query.Cursor = page.Next
	}

	dbs[2].Must(t, "DROP TABLE notes")
	page, err := shards.Page(ctx, sqltypes.Query{})
	wantError(t, err, "shard 2")
	wantIDs(t, page.Rows)
}

func TestNewShardsRefuses(t *testing.T) {
	db := testdb.New(t, testserver.SQLite)
	table := newNotes(t, db)
	discord, err := idgen.ParseLayout("discord")
	must(t, err)
	other, err := sqltypes.NewTable[note, noteID](t.Context(), db, "notes", nil, sqltypes.WithLayout(discord))
	must(t, err)
	for cause, tables := range map[string][]*notes{
		"0 shards": nil, "is nil": {nil}, "repeats": {table, table}, "do not sort together": {table, other},
	} {
		_, err := sqltypes.NewShards(tables...)
		wantError(t, err, cause)
	}
}

// The shards are those that other implementations of the jump consistent hash give.
func TestShardOfNeverChanges(t *testing.T) {
	for _, c := range []struct {
		id           int64
		shards, want int
	}{{1, 1, 0}, {42, 57, 43}, {0xDEAD10CC, 666, 361}, {256, 1024, 520}} {
		if got := sqltypes.ShardOf(c.id, c.shards); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestShardOfIsEvenAndMovesLittle(t *testing.T) {
	const ids, shards, first = 100_000, 8, 1541815603606036480
	// Busy and idle generators: consecutive numbers, and IDs whose low 22 bits never change.
	for _, stride := range []int64{1, 1 << 22, 1000 << 22} {
		counts := make([]int, shards)
		for i := range int64(ids) {
			id := first + i*stride
			before, after := sqltypes.ShardOf(id, shards-1), sqltypes.ShardOf(id, shards)
			if after != before && after != shards-1 {
				t.Fatalf("%d moved from shard %d to the old shard %d", id, before, after)
			}
			counts[after]++
		}
		for _, count := range counts {
			if math.Abs(float64(count*shards)/ids-1) > 0.04 {
				t.Fatalf("stride %d: the shards hold %v", stride, counts)
			}
		}
	}
}
