package vschema

import (
	"encoding/json"
	"io"

	"github.com/snowkey-go/snowkey/internal/vitess"
)

// firstShardVindex sends every row to keyspace ID zero.
const firstShardVindex = "snowkey_first_shard"

// These are the parts of Vitess's format that snowkey uses.
type (
	jsonKeyspace struct {
		Sharded  bool                  `json:"sharded"`
		Vindexes map[string]jsonVindex `json:"vindexes"`
		Tables   map[string]jsonTable  `json:"tables"`
	}
	jsonVindex struct {
		Type string `json:"type"`
	}
	jsonTable struct {
		Type           string             `json:"type,omitempty"`
		Pinned         string             `json:"pinned,omitempty"`
		ColumnVindexes []jsonColumnVindex `json:"column_vindexes,omitempty"`
		Columns        []jsonColumn       `json:"columns,omitempty"`
		AllColumns     bool               `json:"column_list_authoritative,omitempty"`
	}
	jsonColumnVindex struct {
		Column string `json:"column"`
		Name   string `json:"name"`
	}
	jsonColumn struct {
		Name string `json:"name"`
		Type string `json:"type"`
	}
)

// Write writes the VSchema of some routes, and of snowkey's own tables, as ApplyVSchema reads it.
func Write(w io.Writer, routes []*Route) error {
	keyspace := jsonKeyspace{
		Sharded:  true,
		Vindexes: map[string]jsonVindex{vitess.BucketVindex: {vitess.ReverseBits}, firstShardVindex: {"null"}},
		Tables:   ownTables(),
	}
	for _, route := range routes {
		table := jsonTable{Type: "reference"}
		if column := route.Column(); column != nil {
			table = jsonTable{ColumnVindexes: []jsonColumnVindex{{column.Name, vitess.BucketVindex}}}
		}
		keyspace.Tables[route.Table.Table] = table
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(keyspace)
}

// ownTables keeps the leases on the first shard, so that a transaction covers them and no other shard need be up.
// The pin routes reads and updates. Inserts, MoveTables and Reshard ignore it, and follow the vindex to the same place.
func ownTables() map[string]jsonTable {
	tables := map[string]jsonTable{}
	for _, table := range vitess.LeaseTables() {
		tables[table.Name] = jsonTable{Pinned: "00", ColumnVindexes: []jsonColumnVindex{{table.Key, firstShardVindex}}}
	}
	// The file that makes this table inserts into it with no list of columns, before vtgate can have noticed it.
	versions := tables["snowkey_migrations"]
	versions.Columns = []jsonColumn{{"version", "INT64"}}
	versions.AllColumns = true
	tables["snowkey_migrations"] = versions
	return tables
}
