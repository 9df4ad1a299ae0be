package sqltypes

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/gormid"
	"github.com/snowkey-go/snowkey/sqltypes/pgxid"
)

// compareLoads reports how fast ours fills an empty table, as a percentage of the peer's rate.
func compareLoads(b *testing.B, db *testdb.DB, gen *idgen.Generator, rounds, rows int, ours, peer func([]order) error) {
	b.Helper()
	load := func(insert func([]order) error, orders []order) time.Duration {
		empty(b, db)
		runtime.GC()
		return ratio.Timed(func() { must(b, insert(orders)) })
	}
	timings := ratio.Measure(rounds,
		func() time.Duration { return load(ours, newOrders(rows)) },
		func() time.Duration { return load(peer, withIDs(b, gen, newOrders(rows))) })
	b.ReportMetric(100*timings[1].Over(timings[0]), "%-of-peer")
	b.ReportMetric(float64(rows)/timings[0].Median().Seconds(), "rows/s")
}

// The target is 90% of a hand-written multi-row INSERT.
func BenchmarkInsertMany(b *testing.B) {
	each(b, engines, func(b *testing.B, db *testdb.DB, gen *idgen.Generator) {
		b.Helper()
		const chunkRows = 1000
		ctx, marker := b.Context(), db.Engine.Placeholder
		table, err := sqltypes.NewTable[order, sqltypes.ID](ctx, db, "orders", gen)
		must(b, err)
		tuples := make([]string, chunkRows)
		for i := range tuples {
			tuples[i] = fmt.Sprintf("(%s,%s,%s,%s)", marker(4*i+1), marker(4*i+2), marker(4*i+3), marker(4*i+4))
		}
		statement := "INSERT INTO orders (id, customer, item, cents) VALUES " + strings.Join(tuples, ",")

		byHand := func(orders []order) error {
			tx, err := db.BeginTx(ctx, nil)
			must(b, err)
			args := make([]any, 0, 4*chunkRows)
			for chunk := range slices.Chunk(orders, chunkRows) {
				args = args[:0]
				for _, o := range chunk {
					args = append(args, int64(o.ID), o.Customer, o.Item, o.Cents)
				}
				_, err := tx.ExecContext(ctx, statement, args...)
				must(b, err)
			}
			return tx.Commit()
		}
		compareLoads(b, db, gen, 21, 20*chunkRows, func(o []order) error { return table.InsertMany(ctx, o) }, byHand)
	})
}

// The target is 95% of a raw CopyFrom.
func BenchmarkPgxidCopy(b *testing.B) {
	each(b, servers[:1], func(b *testing.B, db *testdb.DB, gen *idgen.Generator) {
		b.Helper()
		ctx := b.Context()
		conn, err := pgx.Connect(ctx, db.URL())
		must(b, err)
		defer conn.Close(ctx)
		table, err := pgxid.NewTable[order, sqltypes.ID](ctx, conn, "orders", gen)
		must(b, err)

		raw := func(orders []order) error {
			rows := pgx.CopyFromSlice(len(orders), func(i int) ([]any, error) {
				o := &orders[i]
				return []any{int64(o.ID), o.Customer, o.Item, o.Cents}, nil
			})
			_, err := conn.CopyFrom(ctx, pgx.Identifier{"orders"}, []string{"id", "customer", "item", "cents"}, rows)
			return err
		}
		compareLoads(b, db, gen, 31, 100_000, func(o []order) error { return table.InsertMany(ctx, o) }, raw)
	})
}

// The target is a cost of under 3%, against GORM without the plugin creating rows that have their IDs.
func BenchmarkGormPlugin(b *testing.B) {
	each(b, servers, func(b *testing.B, db *testdb.DB, gen *idgen.Generator) {
		b.Helper()
		const rounds, batchRows = 301, 1000
		open := func() *gorm.DB {
			dialector := postgres.New(postgres.Config{Conn: db.DB})
			if db.Engine.IsMySQLFamily() {
				dialector = mysql.New(mysql.Config{Conn: db.DB})
			}
			orm, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
			must(b, err)
			return orm
		}
		create := func(orm *gorm.DB, orders []order) time.Duration {
			runtime.GC()
			return ratio.Timed(func() { must(b, orm.Create(orders).Error) })
		}
		with, without := open(), open()
		must(b, with.Use(gormid.New(gen)))
		timings := ratio.Measure(rounds,
			func() time.Duration { return create(with, newOrders(batchRows)) },
			func() time.Duration { return create(without, withIDs(b, gen, newOrders(batchRows))) })
		b.ReportMetric(100*(timings[0].Over(timings[1])-1), "%-cost")
		b.ReportMetric(batchRows/timings[0].Median().Seconds(), "rows/s")
	})
}
