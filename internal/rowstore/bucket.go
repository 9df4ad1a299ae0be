package rowstore

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/vitess"
)

// Router is a Session that reaches a shard by way of a shard map, and runs nothing on a shard that has ceased to hold
// what the map says. Its Session methods need a transaction for that. These put the test in the statement itself.
type Router interface {
	// InsertHeld runs an INSERT ... SELECT that has no FROM.
	InsertHeld(ctx context.Context, statement string, args []any) error
	// QueryHeld runs a query that is in two parts, of which the first ends where a condition can go.
	QueryHeld(ctx context.Context, prefix, rest string, args []any, each func(dbconn.Scan) error) error
	// Pool returns the shard itself, for questions about its schema.
	Pool(ctx context.Context) (*sql.DB, error)
}

// Scope narrows a table to a part of a sharded one. The zero value is all of the table.
type Scope struct {
	// Pinned says that every row written must be in the bucket of Key.
	Pinned bool
	Key    int64
	// Tenant says that reads see only the rows whose bucket column is Key.
	Tenant bool
	// UnbucketedThrough is the highest ID that a pinned table takes in another bucket than its row's.
	UnbucketedThrough int64
	// Condition is SQL that narrows reads further, or empty.
	Condition string
}

// Within returns the same table on another session, and in a scope.
func (t *Table[R, K]) Within(session Session, scope Scope) *Table[R, K] {
	other := t.With(session)
	other.scope = scope
	return other
}

// CatalogName returns the table's name as it was opened.
func (t *Table[R, K]) CatalogName() catalog.Name {
	return catalog.Name{Schema: t.schema, Table: t.name}
}

// IsBucketColumn reports whether the model takes a row's bucket from the named column.
func (t *Table[R, K]) IsBucketColumn(name string) bool {
	return t.sameColumn(t.model.bucket.name, name)
}

// QuotedBucketColumn returns the column that gives a row its bucket, with its table.
func (t *Table[R, K]) QuotedBucketColumn() string { return t.engine.Quote(t.name, t.model.bucket.name) }

// BucketKey returns the value whose bucket is the row's: its parent's or tenant's key, or else its own.
func (t *Table[R, K]) BucketKey(row *R) int64 {
	return reflect.ValueOf(row).Elem().FieldByIndex(t.model.bucket.field.Index).Int()
}

// hasParent reports whether rows take their bucket from another column than their key.
func (t *Table[R, K]) hasParent() bool {
	return t.layout.MaxBucket() > 0 && t.model.bucket.name != t.model.all[0].name
}

// inBucket returns a new ID in the bucket that the row belongs in.
func (t *Table[R, K]) inBucket(id int64, row *R) int64 {
	switch {
	case t.hasParent():
		return t.layout.InBucketOf(id, t.BucketKey(row))
	case t.scope.Pinned:
		return t.layout.InBucketOf(id, t.scope.Key)
	}
	return id
}

// checkBucket refuses a row that would be stored where nothing looks for it.
func (t *Table[R, K]) checkBucket(row *R) error {
	if !t.hasParent() && !t.scope.Pinned {
		return nil
	}
	id, key := t.ID(row), t.BucketKey(row)
	bucket := t.layout.Bucket(key)
	switch field := t.model.bucket.field.Name; {
	case key == 0 && t.hasParent():
		return fmt.Errorf("the row's %s is zero, so it has no bucket; set it to its parent's or tenant's key", field)
	case id != 0 && t.layout.Bucket(id) != bucket && t.vindexes.PlaceByBucketOf(t.model.all[0].name):
		return vitess.ApartFromParent(field)
	case key == 0 || !t.scope.Pinned:
		return nil
	case bucket != t.layout.Bucket(t.scope.Key):
		return fmt.Errorf("the row's %s is in bucket %d, and it was routed by %d, which is in bucket %d; "+
			"route it by its own %[1]s", field, bucket, t.scope.Key, t.layout.Bucket(t.scope.Key))
	case id != 0 && id > t.scope.UnbucketedThrough && t.layout.Bucket(id) != bucket:
		return fmt.Errorf("the row's ID is in bucket %d and its %s in bucket %d, so the ID would not find it; "+
			"leave the ID zero, or make it with NextIn", t.layout.Bucket(id), field, bucket)
	}
	return nil
}

// andInScope returns the conditions that the scope adds to a read, each after an AND, and adds their arguments.
func (t *Table[R, K]) andInScope(args *[]any) (conditions string) {
	if t.scope.Tenant {
		conditions = " AND " + t.QuotedBucketColumn() + " = " + t.binder(args)(t.scope.Key)
	}
	if t.scope.Condition != "" {
		conditions += " AND " + t.scope.Condition
	}
	return conditions
}

// sqlSession returns the table's session on database/sql, which is the only way to reach MySQL.
func (t *Table[R, K]) sqlSession(ctx context.Context) (SQLSession, error) {
	if router, routes := t.session.(Router); routes {
		db, err := router.Pool(ctx)
		return SQLSession{DB: db}, err
	}
	session, _ := t.session.(SQLSession)
	return session, nil
}
