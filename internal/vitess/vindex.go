package vitess

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
)

// The vindex of the VSchemas that snowkey prints: its name there, and its type.
const (
	BucketVindex = "snowkey_bucket"
	ReverseBits  = "reverse_bits"
)

// ErrNotInVSchema means that a table is of a sharded keyspace, whose VSchema does not say how to route it.
var ErrNotInVSchema = errors.New("it is not in the keyspace's VSchema")

// Vindex is one of a table's.
type Vindex struct {
	Columns []string
	Type    string
}

// Vindexes are a table's. The first places its rows. A reference table has none, nor has a table of an unsharded
// keyspace.
type Vindexes []Vindex

// ReadVindexes returns those of a table, whose name is quoted.
func ReadVindexes(ctx context.Context, db dbconn.Querier, table string) (Vindexes, error) {
	var vindexes Vindexes
	err := db.Query(ctx, "SHOW VSCHEMA VINDEXES ON "+table, nil, func(scan dbconn.Scan) error {
		var columns, name, kind, parameters, owner string
		err := scan(&columns, &name, &kind, &parameters, &owner)
		vindexes = append(vindexes, Vindex{Columns: strings.Split(columns, ", "), Type: kind})
		return err
	})
	const noSuchTable = 1146
	if dialect.MySQLNumber(err) == noSuchTable {
		return nil, ErrNotInVSchema
	}
	if err != nil {
		return nil, fmt.Errorf("ask vtgate for the vindexes of %s: %w", table, err)
	}
	return vindexes, nil
}

// RoutesByBucket reports whether a keyspace has the vindex that snowkey prints.
func RoutesByBucket(ctx context.Context, db dbconn.Querier, keyspace string) (found bool, err error) {
	err = db.Query(ctx, "SHOW VSCHEMA VINDEXES", nil, func(scan dbconn.Scan) error {
		var in, name, kind, parameters, owner string
		err := scan(&in, &name, &kind, &parameters, &owner)
		found = found || in == keyspace && name == BucketVindex
		return err
	})
	return found, err
}

// Include reports whether a column is in any of the vindexes. vtgate refuses an upsert that assigns to such a column.
func (vs Vindexes) Include(column string) bool {
	return slices.ContainsFunc(vs, func(v Vindex) bool { return hasName(v.Columns, column) })
}

// PlaceBy reports whether rows are placed by just this column.
func (vs Vindexes) PlaceBy(column string) bool {
	return len(vs) > 0 && len(vs[0].Columns) == 1 && hasName(vs[0].Columns, column)
}

// PlaceByBucketOf reports whether rows are placed by the bucket of this column.
func (vs Vindexes) PlaceByBucketOf(column string) bool {
	return vs.PlaceBy(column) && vs[0].Type == ReverseBits
}

// CheckUpsert refuses to look for a stored row by columns that do not decide its shard. An upsert goes only to the
// shard of the row that it proposes, and there would add a second row. New keys are in the bucket of the column bucket.
func (vs Vindexes) CheckUpsert(on []string, key, bucket string) error {
	if len(vs) == 0 {
		return nil
	}
	deciding := vs[0].Columns
	if !slices.ContainsFunc(deciding, func(column string) bool { return !hasName(on, column) }) {
		return nil
	}
	if vs.PlaceByBucketOf(key) {
		if hasName(on, bucket) {
			return nil
		}
		deciding = []string{bucket}
	}
	return fmt.Errorf("rows with the same (%s) can be on different shards, and Vitess would look on only one; "+
		"find the row by a unique index that includes %s, or read it first and update it by its key",
		strings.Join(on, ", "), strings.Join(deciding, " and "))
}

// ApartFromParent is the error for a row that brings an ID of another bucket than its parent's, to a table that is placed
// by the ID.
func ApartFromParent(field string) error {
	return fmt.Errorf("the row's ID is not in the bucket of its %s, so Vitess would store it apart from its parent; "+
		"leave the ID zero, or make it with NextIn", field)
}

func hasName(columns []string, name string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return strings.EqualFold(column, name) })
}
