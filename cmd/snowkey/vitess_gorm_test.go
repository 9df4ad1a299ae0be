//go:build vitess

package main

import (
	"fmt"
	"testing"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/gormid"
)

// GORM takes the tables' names from these.
type (
	Customer struct {
		ID     sqltypes.ID
		Name   string
		Orders []Order
	}
	Order struct {
		ID         sqltypes.ID
		CustomerID sqltypes.ID `gorm:"snowkeyBucket;uniqueIndex:by_ref"`
		Ref        string      `gorm:"uniqueIndex:by_ref"`
		Cents      int64
		Customer   *Customer
	}
	// Post and Account were written for auto-increment.
	Post struct {
		ID         uint
		CustomerID uint `gorm:"snowkeyBucket;<-:create"`
		Slug, Body string
	}
	Account struct {
		ID          uint
		Plan, Email string
	}
)

func openGORM(t *testing.T, db *testdb.DB, gen *idgen.Generator) *gorm.DB {
	t.Helper()
	opened, err := gorm.Open(mysql.New(mysql.Config{Conn: db.DB}), &gorm.Config{Logger: logger.Discard})
	expect.NoError(t, err)
	expect.NoError(t, opened.Use(gormid.New(gen)))
	return opened
}

func testGORMThroughVtgate(t *testing.T, k *keyspace) {
	db := openGORM(t, k.DB, leaseFrom(t, k.DB))
	customers := make([]Customer, 12)
	for i := range customers {
		customers[i] = Customer{Name: "gorm", Orders: []Order{{Ref: "a"}, {Ref: "b"}}}
	}
	expect.NoError(t, db.Create(&customers).Error)

	t.Run("associations", func(t *testing.T) {
		for _, customer := range customers {
			for _, order := range customer.Orders {
				expect.Same(t, "the order's shard", k.shardsWith(t, "customers", customer.ID), k.shardsWith(t, "orders", order.ID))
			}
		}
		var loaded Customer
		expect.NoError(t, db.Preload("Orders").First(&loaded, customers[0].ID).Error)
		expect.Same(t, "the loaded orders", 2, len(loaded.Orders))

		order := Order{Ref: "with its parent", Customer: &Customer{Name: "made by an order"}}
		expect.NoError(t, db.Create(&order).Error)
		expect.Same(t, "the new parent", order.Customer.ID,
			testdb.Value[sqltypes.ID](t, k.DB, "SELECT customer_id FROM orders WHERE id = ?", order.ID))
		expect.Error(t, db.Create(&Order{ID: order.ID + 1, CustomerID: order.CustomerID}).Error, "apart from its parent")
		order.Cents = 7
		expect.NoError(t, db.Save(&order).Error)
		expect.Same(t, "the saved cents", 7, testdb.Value[int](t, k.DB, "SELECT cents FROM orders WHERE id = ?", order.ID))
	})

	byRef := []clause.Column{{Name: "customer_id"}, {Name: "ref"}}
	for name, test := range map[string]struct {
		conflict clause.OnConflict
		cents    int
	}{
		"do nothing": {clause.OnConflict{DoNothing: true}, 0},
		"update":     {clause.OnConflict{Columns: byRef, DoUpdates: clause.AssignmentColumns([]string{"cents"})}, 5},
		"update all": {clause.OnConflict{UpdateAll: true}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			db := db.Session(&gorm.Session{PrepareStmt: name == "update all"})
			var stored, proposed []Order
			for _, customer := range customers {
				stored = append(stored, Order{CustomerID: customer.ID, Ref: name})
				proposed = append(proposed, Order{CustomerID: customer.ID, Ref: name, Cents: 5})
			}
			expect.NoError(t, db.Clauses(test.conflict).Create(&stored).Error)
			expect.NoError(t, db.Clauses(test.conflict).Create(&proposed).Error)
			for i, order := range proposed {
				expect.Same(t, "the stored ID", stored[i].ID, order.ID)
				expect.Same(t, "its cents", test.cents, testdb.Value[int](t, k.DB, "SELECT cents FROM orders WHERE id = ?", order.ID))
			}
			expect.Same(t, "the rows", len(stored), testdb.Value[int](t, k.DB, "SELECT count(*) FROM orders WHERE ref = ?", name))
		})
	}

	t.Run("a row that commits after the snapshot", func(t *testing.T) {
		late := Order{CustomerID: customers[0].ID, Ref: "late"}
		proposed := late
		expect.NoError(t, db.Transaction(func(tx *gorm.DB) error {
			expect.NoError(t, tx.First(new(Order), customers[0].Orders[0].ID).Error)
			expect.NoError(t, db.Create(&late).Error)
			return tx.Clauses(clause.OnConflict{DoNothing: true}).Create(&proposed).Error
		}))
		expect.Same(t, "the stored ID", late.ID, proposed.ID)
	})

	t.Run("AutoMigrate", func(t *testing.T) {
		type Note struct {
			ID   sqltypes.ID
			Text string
		}
		defer k.Must(t, "DROP TABLE IF EXISTS notes")
		expect.NoError(t, db.AutoMigrate(&Note{}))
		for _, shard := range k.shards {
			const query = "SELECT CONCAT(column_type, extra) FROM information_schema.columns " +
				"WHERE table_schema = DATABASE() AND table_name = 'notes' AND column_name = 'id'"
			expect.Same(t, "the key's type", "bigint", testdb.Value[string](t, shard, query))
		}
	})

	t.Run("models for auto-increment", func(t *testing.T) {
		posts := []Post{{CustomerID: 3, Slug: "a", Body: "a"}, {CustomerID: 4, Slug: "b", Body: "b"}}
		expect.NoError(t, db.Create(&posts).Error)
		for _, post := range posts {
			expect.Same(t, "the post's bucket", post.CustomerID, post.ID%1024)
			post.Body = "saved"
			expect.NoError(t, db.Save(&post).Error)
			expect.Same(t, "its body", "saved", testdb.Value[string](t, k.DB, "SELECT body FROM posts WHERE id = ?", post.ID))
		}
		for i := range 2 {
			account := Account{Plan: "free", Email: fmt.Sprintf("gorm%d@example.com", i)}
			expect.NoError(t, db.Clauses(clause.OnConflict{DoNothing: true}).Create(&account).Error)
			expect.Same(t, "the account", account.Email, testdb.Value[string](t, k.DB, "SELECT email FROM accounts WHERE id = ?", account.ID))
		}
		byEmail := clause.OnConflict{Columns: []clause.Column{{Name: "email"}}, UpdateAll: true}
		err := db.Clauses(byEmail).Create(&Account{Plan: "paid", Email: "gorm0@example.com"}).Error
		expect.Error(t, err, "can be on different shards")
	})
}
