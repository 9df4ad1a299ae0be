package split

import (
	"context"
	_ "embed" // for the queries
	"encoding/json"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/placement"
)

//go:embed sql/tables.sql
var tablesQuery string

// table is an ordinary table or a leaf partition.
//
// Partitions are published one by one. If their root were, a partition made meanwhile would join the publication
// without the replica identity that its row filter needs, and the application could not update it.
type table struct {
	catalog.Name
	// By is the bucket column. It is empty for a shared table, which is copied whole.
	By         string
	ByIsDomain bool
	// Columns are in order of name, since two shards may have added them in different orders.
	Columns, Generated []string

	Unlogged, Owned, ForcesRowSecurity bool
	// IdentityKind is pg_class.relreplident.
	IdentityKind string
	// Keys are the indexes that could be the replica identity, the narrowest first.
	Keys []key
	// AlwaysFiring names the triggers and rules that fire for replicated changes too.
	AlwaysFiring []string
	// Published means that the split's own publication has the table.
	Published         bool
	OtherPublications []string

	// identity is the replica identity that the table needs while it is published.
	identity identity
}

type key struct {
	Name              string
	Columns           []string
	Primary, Identity bool
}

func (t table) quoted() string { return quote(t.Schema, t.Table) }

func (t table) shared() bool { return t.By == "" }

// moving returns the SQL condition that a row moves. row is NEW or OLD in a trigger, and otherwise empty.
func (s *split) moving(t table, row string) string {
	if t.shared() {
		return "(true)"
	}
	column := quote(t.By)
	if row != "" {
		column = row + "." + column
	}
	return s.cluster.Current.InSQL(column, s.record.buckets)
}

// mapped returns those of the map's tables that a member has.
func (s *split) mapped(m *placement.Member) (tables []*catalog.Table) {
	for _, entry := range s.cluster.Current.Tables {
		if t := m.Catalog.Local(entry.CatalogName()); t != nil {
			tables = append(tables, t)
		}
	}
	return tables
}

func (s *split) readTables(ctx context.Context, m *placement.Member) ([]table, error) {
	var names, bucketColumns []string
	for _, t := range s.mapped(m) {
		entry, _ := s.cluster.Current.Table(t.Local())
		names = append(names, t.Quoted)
		bucketColumns = append(bucketColumns, entry.Column)
	}
	rows, err := dbconn.Rows(ctx, dbconn.On(m.Session), tablesQuery, dbconn.One[[]byte], names, bucketColumns, s.record.name)
	if err != nil {
		return nil, onShard(m, "read the tables", err)
	}
	tables := make([]table, len(rows))
	for i, row := range rows {
		if err := json.Unmarshal(row, &tables[i]); err != nil {
			return nil, onShard(m, "read the tables", err)
		}
	}
	return tables, nil
}
