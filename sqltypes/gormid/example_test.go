package gormid_test

import (
	"fmt"
	"log"

	"gorm.io/gorm"
	"gorm.io/gorm/utils/tests"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/gormid"
)

func Example() {
	type Book struct {
		ID    sqltypes.ID
		Title string
	}
	gen, err := idgen.New(1)
	if err != nil {
		log.Fatal(err)
	}
	db, err := gorm.Open(tests.DummyDialector{}, &gorm.Config{DryRun: true}) // shows the SQL, with no server
	if err != nil {
		log.Fatal(err)
	}
	if err := db.Use(gormid.New(gen)); err != nil {
		log.Fatal(err)
	}

	book := Book{Title: "Emma"}
	fmt.Println(db.Create(&book).Statement.SQL.String(), book.ID > 0)
	fmt.Println(db.Scopes(gormid.After(book.ID)).Find(&[]Book{}).Statement.SQL.String())
	// Output:
	// INSERT INTO `books` (`id`,`title`) VALUES (?,?) true
	// SELECT * FROM `books` WHERE `books`.`id` > ? ORDER BY `books`.`id`
}
