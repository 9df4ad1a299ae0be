package vschema

import (
	"context"
	"fmt"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/option"
)

// readRows learns whether a table's keys can route it, and refuses rows that vtgate would not find.
func (b *builder) readRows(ctx context.Context, route *Route) error {
	if route.By == nil {
		return nil
	}
	by := b.quote("t", route.By)
	oldKey := "FALSE"
	if route.Key != nil {
		key := b.quote("t", route.Key)
		oldKey = key + " < 0 OR " + b.inOtherBuckets(key, by)
	}
	for _, source := range b.sources {
		elsewhere := "FALSE"
		if source.Shard != nil {
			elsewhere = "NOT " + source.Shard.HoldsSQL(by)
		}
		query := fmt.Sprintf("SELECT %s, %s, %s FROM %s AS t",
			countIf(oldKey), countIf(by+" < 0"), countIf(elsewhere), b.name(route.Table))
		var old, negative, misplaced int
		if err := dbconn.Row(ctx, source.session, query, nil, &old, &negative, &misplaced); err != nil {
			return fmt.Errorf("read %s: %w", route.Table, err)
		}
		route.OldKeys = route.OldKeys || old > 0
		if negative > 0 {
			b.problems.Add("column "+route.By.String(), "has negative values, which Vitess cannot route", "give those rows others")
		}
		if misplaced > 0 {
			b.problems.Add("table "+route.Table.String(),
				fmt.Sprintf("has %s on shard %s that this VSchema would look for elsewhere",
					figure.Counted(misplaced, "row"), source.Shard.Name),
				"move those rows, or move the table to a new keyspace with MoveTables")
		}
	}
	return nil
}

// checkReferences refuses foreign keys whose two rows are, or could come to be, on different shards.
func (b *builder) checkReferences(ctx context.Context, child *Route) error {
	for _, key := range child.Table.ForeignKeys {
		object := fmt.Sprintf("the foreign key on %s (%s)", child.Table, strings.Join(key.Columns, ", "))
		switch parent := b.routes[b.schema.Table(key.Parent)]; {
		case parent == nil:
			b.problems.Add(object, "refers to "+key.Parent.String()+", which is not in the keyspace", "drop it")
		case parent.By == nil:
		case child.By == nil:
			b.problems.Add(object, "is of a table on every shard, and refers to "+parent.Table.String()+", which is not",
				"place "+child.Table.String()+" with "+option.BucketBy+", or drop the foreign key")
		default:
			if err := b.checkReference(ctx, object, key, child, parent); err != nil {
				return fmt.Errorf("check %s: %w", object, err)
			}
		}
	}
	return nil
}

func (b *builder) checkReference(ctx context.Context, object string, key catalog.ForeignKey, child, parent *Route) error {
	var joins []string
	for i, name := range key.Columns {
		from := child.Table.Column(name)
		to := parent.Table.Column(key.ParentColumns[i])
		if from == child.By && (to == parent.By || to == parent.Column()) {
			return nil // the server itself keeps them in one bucket
		}
		if from == child.By && parent.OldKeys {
			b.problems.Add("column "+from.String(), "holds keys of "+parent.Table.String()+", whose older ones have no bucket",
				fmt.Sprintf("give %s a copy of %s, and place it by that", child.Table, parent.By))
			return nil
		}
		joins = append(joins, b.quote("c", from)+" = "+b.quote("p", to))
	}
	query := fmt.Sprintf("SELECT COUNT(*) FROM %s AS c JOIN %s AS p ON %s WHERE %s",
		b.name(child.Table), b.name(parent.Table), strings.Join(joins, " AND "),
		b.inOtherBuckets(b.quote("c", child.By), b.quote("p", parent.By)))
	apart := 0
	for _, source := range b.sources {
		var rows int
		if err := dbconn.Row(ctx, source.session, query, nil, &rows); err != nil {
			return err
		}
		apart += rows
	}
	if apart > 0 {
		b.problems.Add(object, fmt.Sprintf("ties %s to %s in another bucket", figure.Counted(apart, "row"), parent.Table),
			"place both tables by the same tenant, or drop the foreign key")
	}
	return nil
}

// name leaves out the database, which may differ from shard to shard.
func (b *builder) name(table *catalog.Table) string { return b.schema.Engine.Quote(table.Table) }

func (b *builder) quote(alias string, column *catalog.Column) string {
	return b.schema.Engine.Quote(alias, column.Name)
}

func (b *builder) inOtherBuckets(x, y string) string {
	return fmt.Sprintf("(%s & %d) <> (%s & %[2]d)", x, b.layout.MaxBucket(), y)
}

func countIf(condition string) string { return "COUNT(CASE WHEN " + condition + " THEN 1 END)" }
