package gormid

import (
	"errors"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/vitess"
)

// This file has what differs behind Vitess's vtgate, which GORM takes for MySQL.

// capabilities asks a MySQL server what it is, the first time that it matters.
func (p *plugin) capabilities(db *gorm.DB) (*dialect.Capabilities, error) {
	if known := p.server.Load(); known != nil {
		return known.Capabilities(), nil
	}
	if engine := engineOf(db); !engine.IsMySQLFamily() || db.DryRun {
		return engine.Capabilities(), nil
	}
	server, err := dialect.Describe(db.Statement.Context, unprepared(db))
	if err != nil {
		return nil, err
	}
	p.server.Store(&server)
	return server.Capabilities(), nil
}

// unprepared returns the statement's connection without the cache of PrepareStmt, whose rows panic if preparing fails.
func unprepared(db *gorm.DB) gorm.ConnPool {
	switch pool := db.Statement.ConnPool.(type) {
	case *gorm.PreparedStmtDB:
		return pool.ConnPool
	case *gorm.PreparedStmtTX:
		return pool.Tx
	default:
		return pool
	}
}

// vindexes returns those of the statement's table. It asks each time, since vtgate answers from memory, and a table can
// become sharded while the application runs.
func (p *plugin) vindexes(db *gorm.DB) (vitess.Vindexes, error) {
	can, err := p.capabilities(db)
	if err != nil || !can.Keyspaces || db.DryRun {
		return nil, err
	}
	vindexes, err := vitess.ReadVindexes(db.Statement.Context, dbconn.On(unprepared(db)), quotedTable(db))
	if errors.Is(err, vitess.ErrNotInVSchema) { // it is another keyspace's, or the statement itself will fail
		return nil, nil
	}
	return vindexes, err
}

// checkOwnIDs refuses rows whose own IDs would send them to other shards than their parents'.
func (p *plugin) checkOwnIDs(db *gorm.DB, rows *newRows) error {
	layout := p.source.Layout()
	bucket, err := rows.bucketField(layout)
	if bucket == nil {
		return err
	}
	isApart := func(row newRow) bool {
		parent := integerOf(rows.field(row, bucket))
		return rows.id(row) != 0 && parent != 0 && layout.Bucket(rows.id(row)) != layout.Bucket(parent)
	}
	if !slices.ContainsFunc(rows.rows, isApart) {
		return nil
	}
	vindexes, err := p.vindexes(db)
	if vindexes.PlaceByBucketOf(rows.key.DBName) {
		return vitess.ApartFromParent(bucket.Name)
	}
	return err
}

// fitUpsert refuses an upsert that would miss the stored row, and rewords one that vtgate would refuse.
func (p *plugin) fitUpsert(db *gorm.DB, rows *newRows) error {
	conflict, upserts := conflictOf(db.Statement)
	if !upserts {
		return nil
	}
	vindexes, err := p.vindexes(db)
	if err != nil || len(vindexes) == 0 {
		return err
	}
	bucket, err := rows.bucketField(p.source.Layout())
	if err != nil {
		return err
	}
	if bucket == nil {
		bucket = rows.key
	}
	var on []string
	for _, column := range conflict.Columns {
		on = append(on, column.Name)
	}
	// GORM itself names the key, when it saves associations. Such a row has its own parent, and so its own shard.
	if len(on) > 0 && !slices.Contains(on, rows.key.DBName) {
		if err := vindexes.CheckUpsert(on, rows.key.DBName, bucket.DBName); err != nil {
			return err
		}
	}

	// To do nothing, GORM assigns the key to itself, which vtgate takes for a change of shard.
	_, hasClause := db.Statement.Clauses[onConflict]
	if !hasClause || conflict.UpdateAll || len(conflict.DoUpdates) > 0 || !vindexes.Include(rows.key.DBName) {
		return nil
	}
	for _, name := range rows.model.DBNames {
		if field := rows.model.FieldsByDBName[name]; field.Creatable && !vindexes.Include(name) {
			column := clause.Column{Name: name}
			conflict.DoUpdates = []clause.Assignment{{Column: column, Value: column}}
			db.Statement.AddClause(conflict)
			break
		}
	}
	return nil
}

// lacksCounter reports whether the statement failed because its table is sharded, and has no sequence to fill the key.
func (c countedInsert) lacksCounter() bool {
	const noDefault = 1364
	failure := c.db.Error
	key := c.rows.key.DBName
	unfilled := dialect.MySQLNumber(failure) == noDefault && strings.Contains(failure.Error(), "'"+key+"'")
	unrouted := strings.Contains(failure.Error(), "could not map [NULL] to a keyspace id")
	if !unfilled && !unrouted {
		return false
	}
	vindexes, _ := c.vindexes(c.db) // without them, the statement's own error stands
	return unfilled && len(vindexes) > 0 || unrouted && vindexes.PlaceBy(key)
}
