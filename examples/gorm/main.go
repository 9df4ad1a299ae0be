// This program saves an author with books through GORM, and pages through the books.
//
//	DATABASE_URL=postgres://localhost/scratch NODE=1 go run ./gorm
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/gormid"
)

type author struct {
	ID    sqltypes.IDOf[author]
	Name  string
	Books []book `gorm:"foreignKey:AuthorID"`
}

type book struct {
	ID       sqltypes.IDOf[book]
	AuthorID sqltypes.IDOf[author]
	Title    string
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
	gen, err := idgen.New(node)
	if err != nil {
		return err
	}
	db, err := gorm.Open(postgres.Open(os.Getenv("DATABASE_URL")))
	if err != nil {
		return err
	}
	if err := db.Use(gormid.New(gen)); err != nil {
		return err
	}
	db = db.WithContext(ctx)
	if err := db.AutoMigrate(&author{}, &book{}); err != nil {
		return err
	}

	austen := author{Name: "Jane Austen", Books: []book{{Title: "Emma"}, {Title: "Persuasion"}}}
	if err := db.Create(&austen).Error; err != nil {
		return err
	}

	page, err := gormid.Page[book](db.Where("author_id = ?", austen.ID), sqltypes.Query{Limit: 20})
	for _, b := range page.Rows {
		fmt.Println(b.ID, b.Title)
	}
	return err
}
