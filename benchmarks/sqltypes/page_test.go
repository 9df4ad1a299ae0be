package sqltypes

import (
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// The target is a page 1,000,000 rows deep within 1.5 times the first.
func BenchmarkDeepPage(b *testing.B) {
	each(b, engines, func(b *testing.B, db *testdb.DB, gen *idgen.Generator) {
		b.Helper()
		const depth, stride, pageRows = 1_000_000, 100_000, 100
		ctx := b.Context()
		table, err := sqltypes.NewTable[order, sqltypes.ID](ctx, db, "orders", gen)
		must(b, err)
		for range depth/stride + 1 {
			must(b, table.InsertMany(ctx, newOrders(stride)))
		}
		if db.Engine.IsMySQLFamily() {
			db.Must(b, "ANALYZE TABLE orders")
		} else {
			db.Must(b, "ANALYZE orders")
		}
		var deep sqltypes.Cursor
		for range depth / stride {
			page, err := table.Page(ctx, sqltypes.Query{Limit: stride, Cursor: deep})
			must(b, err)
			deep = page.Next
		}

		var firstID sqltypes.ID
		pageAt := func(cursor sqltypes.Cursor) func() time.Duration {
			return func() time.Duration {
				return ratio.Timed(func() {
					page, err := table.Page(ctx, sqltypes.Query{Limit: pageRows, Cursor: cursor})
					must(b, err)
					firstID = page.Rows[0].ID
				})
			}
		}
		timings := ratio.Measure(1001, pageAt(deep), pageAt(""))
		b.ReportMetric(timings[0].Over(timings[1]), "x-first-page")
		b.ReportMetric(float64(timings[0].Median().Microseconds()), "µs/page")

		pageAt(deep)()
		offset := ratio.Measure(3, func() time.Duration {
			return ratio.Timed(func() {
				const query = "SELECT id FROM (SELECT * FROM orders ORDER BY id LIMIT 100 OFFSET 1000000) page"
				if ids := testdb.Column[sqltypes.ID](b, db, query); ids[0] != firstID {
					b.Fatalf("the cursor is at %d, and OFFSET at %d", firstID, ids[0])
				}
			})
		})
		b.ReportMetric(float64(offset[0].Median().Microseconds()), "µs/offset")
	})
}
