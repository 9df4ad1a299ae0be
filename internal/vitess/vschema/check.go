package vschema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/option"
)

func (b *builder) checkKeyspace() {
	if b.layout.MaxBucket() == 0 {
		b.problems.Add("layout "+b.layout.String(), "has no buckets, so a child's ID does not say where its parent is",
			"run snowkey init --layout sharded")
		return
	}
	for _, source := range b.sources {
		if source.Shard != nil && source.Shard.DividesBucket(b.layout) {
			b.problems.Add("shard "+source.Shard.Name, "has only a part of a bucket", "reshard to coarser key ranges")
		}
	}
}

func (b *builder) checkTable(route *Route) {
	b.checkTriggers(route.Table)
	by := route.By
	if by == nil {
		return
	}
	if by.Class != catalog.Integer || !by.Plain() || by.Nullable || by.Generated {
		b.problems.Add("column "+by.String(), "gives rows their bucket, and is not a plain integer that is NOT NULL",
			"alter it, or choose another")
	}
	for _, column := range route.Table.Columns {
		if column.Source == catalog.Counter {
			b.problems.Add("column "+column.String(), "is AUTO_INCREMENT, so each shard would count by itself and repeat keys",
				"move it to Snowflakes with snowkey migrate and --require-ids or, in a new table, drop AUTO_INCREMENT")
		}
	}
	for _, index := range route.Table.Indexes {
		if index.UniqueTerms && !route.uniquePerShard && !holdsAcrossShards(route, index) {
			b.problems.Add(fmt.Sprintf("unique index %s of %s", index.Name, route.Table),
				"lacks "+by.Name+", so it would hold only within each shard",
				"add that column to it, or accept this with "+option.UniquePerShard+" "+route.Table.String())
		}
	}
}

// holdsAcrossShards reports whether rows that are equal in a unique index are on one shard, or cannot both exist.
func holdsAcrossShards(route *Route, index catalog.Index) bool {
	return slices.ContainsFunc(index.Terms, func(term catalog.Term) bool {
		return term.Column != nil && (term.Column == route.By || term.Column == route.Key)
	})
}

func (b *builder) checkTriggers(table *catalog.Table) {
	for _, trigger := range table.Triggers {
		switch {
		case strings.HasPrefix(trigger.Name, "snowkey_require_"): // on a shard, a key with no default does the same
		case trigger.CallsGenerator():
			b.problems.Add("table "+table.String(), "gets IDs from the generator in the database, which Vitess cannot run",
				"make them in the application, and then run snowkey migrate with --require-ids")
		default:
			b.problems.Add(fmt.Sprintf("trigger %s of %s", trigger.Name, table), "would not be copied to new shards",
				"do its work in the application, and drop it")
		}
	}
}
