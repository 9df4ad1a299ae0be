// This program saves a batch of tasks through bun, and looks them up again.
//
//	DATABASE_URL=postgres://localhost/scratch NODE=1 go run ./bun
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
)

var gen *idgen.Generator

type task struct {
	ID    sqltypes.ID `bun:",pk"` // never autoincrement: on MySQL, a batch would overwrite the IDs
	Title string
}

func (t *task) BeforeAppendModel(_ context.Context, query bun.Query) error {
	if _, inserts := query.(*bun.InsertQuery); !inserts || t.ID != 0 {
		return nil
	}
	id, err := gen.Next()
	t.ID = sqltypes.ID(id)
	return err
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	node, err := idgen.NodeFromEnv("NODE")
	if err != nil {
		return err
	}
	gen, err = idgen.New(node)
	if err != nil {
		return err
	}
	pool, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer pool.Close()
	db := bun.NewDB(pool, pgdialect.New())
	if _, err := db.NewCreateTable().Model((*task)(nil)).IfNotExists().Exec(ctx); err != nil {
		return err
	}

	tasks := []task{{Title: "write"}, {Title: "review"}}
	if _, err := db.NewInsert().Model(&tasks).Exec(ctx); err != nil {
		return err
	}

	var found []task
	ids := []sqltypes.ID{tasks[0].ID, tasks[1].ID}
	err = db.NewSelect().Model(&found).Where("id IN (?)", bun.List(ids)).Order("id").Scan(ctx)
	for _, t := range found {
		fmt.Println(t.ID, t.Title)
	}
	return err
}
