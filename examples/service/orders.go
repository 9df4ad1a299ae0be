package main

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
)

type orderID = sqltypes.IDOf[order]

// An order needs no timestamp, and no index on one: its ID says when it was made.
type order struct {
	ID    orderID `json:"id"`
	Item  string  `json:"item"`
	Cents int64   `json:"cents"`
}

const createOrders = `CREATE TABLE IF NOT EXISTS orders (
	id bigint PRIMARY KEY, item text NOT NULL, cents bigint NOT NULL)`

func open(source string) (*sql.DB, error) {
	if path, ok := strings.CutPrefix(source, "sqlite:"); ok {
		return sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	}
	if strings.HasPrefix(source, "postgres://") || strings.HasPrefix(source, "postgresql://") {
		return sql.Open("pgx", source)
	}
	return sql.Open("mysql", source)
}

func openOrders(ctx context.Context, dbs []*sql.DB, gen *idgen.Generator) (*sqltypes.Shards[order, orderID], error) {
	tables := make([]*sqltypes.Table[order, orderID], len(dbs))
	for i, db := range dbs {
		_, err := db.ExecContext(ctx, createOrders)
		if err == nil {
			tables[i], err = sqltypes.NewTable[order, orderID](ctx, db, "orders", gen)
		}
		if err != nil {
			return nil, fmt.Errorf("shard %d: %w", i, err)
		}
	}
	return sqltypes.NewShards(tables...)
}
