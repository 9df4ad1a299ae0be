package matrix

import (
	"context"
	"testing"

	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/gormid"
)

type gormClient struct{ db *gorm.DB }

func openGORM(t *testing.T, db *testdb.DB) clients {
	t.Helper()
	dialector := postgres.New(postgres.Config{Conn: db.DB})
	if db.Engine.IsMySQLFamily() {
		dialector = mysql.New(mysql.Config{Conn: db.DB})
	}
	orm, err := gorm.Open(dialector)
	must(t, err)
	must(t, orm.Use(gormid.New(gen)))
	return clients{"GORM": gormClient{orm}}
}

func (c gormClient) create(ctx context.Context, n *note) error {
	return c.db.WithContext(ctx).Create(n).Error
}

func (c gormClient) createMany(ctx context.Context, notes []note) error {
	return c.db.WithContext(ctx).Create(notes).Error
}

func (c gormClient) createFamily(ctx context.Context, parent *note, children []note) error {
	type family struct {
		Parent   note   `gorm:"embedded"`
		Children []note `gorm:"foreignKey:ParentID"`
	}
	f := family{*parent, children}
	err := c.db.WithContext(ctx).Table("notes").Create(&f).Error
	*parent = f.Parent
	return err
}

func (c gormClient) upsert(ctx context.Context, n *note) error {
	onSlug := clause.OnConflict{Columns: []clause.Column{{Name: "slug"}}, UpdateAll: true}
	return c.db.WithContext(ctx).Clauses(onSlug).Create(n).Error
}

// lookUp avoids Find(&notes, ids), which returns every row for an empty list.
func (c gormClient) lookUp(ctx context.Context, ids sqltypes.IDs) (notes []note, err error) {
	err = c.db.WithContext(ctx).Where("id IN ?", []sqltypes.ID(ids)).Order("id").Find(&notes).Error
	return notes, err
}

func (c gormClient) page(ctx context.Context, after sqltypes.ID, limit int) (notes []note, err error) {
	err = c.db.WithContext(ctx).Scopes(gormid.After(after)).Limit(limit).Find(&notes).Error
	return notes, err
}
