package placement

import (
	"context"
	"fmt"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// CheckReferences refuses foreign keys that moving a bucket could break: those whose two rows are, or could come to
// be, in different buckets.
func (m *Member) CheckReferences(ctx context.Context, next shardmap.Map, problems *refusal.Problems) error {
	for _, entry := range next.Tables {
		child := m.Catalog.Local(entry.CatalogName())
		if child == nil { // dropped since the map was made
			continue
		}
		for _, key := range child.ForeignKeys {
			parent := m.Catalog.Local(key.Parent)
			if parent == nil {
				continue
			}
			parentEntry, _ := next.Table(parent.Local())
			if parentEntry.Shared() {
				continue
			}
			r := reference{key: key, child: child, parent: parent, childEntry: entry, parentEntry: parentEntry}
			if err := m.checkReference(ctx, next, r, problems); err != nil {
				return fmt.Errorf("shard %s: check the references of %s: %w", m.Name, child, err)
			}
		}
	}
	return nil
}

// reference is a foreign key to a sharded table.
type reference struct {
	key                     catalog.ForeignKey
	child, parent           *catalog.Table
	childEntry, parentEntry shardmap.Table
}

func (m *Member) checkReference(ctx context.Context, next shardmap.Map, r reference, problems *refusal.Problems) error {
	if r.childEntry.Shared() {
		problems.Add("table "+r.child.String(), "is on every shard, and refers to "+r.parent.String()+", which is not",
			"place it with "+option.BucketBy+", or drop the foreign key")
		return nil
	}
	childBy, parentBy := r.child.Column(r.childEntry.Column), r.parent.Column(r.parentEntry.Column)
	var joins []string
	for i, name := range r.key.Columns {
		from, to := r.child.Column(name), r.parent.Column(r.key.ParentColumns[i])
		if to == nil { // SQLite lets a foreign key leave out the parent's columns
			to = r.parent.Key[i]
		}
		if from == childBy && to == parentBy {
			return nil // the server itself keeps them in one bucket
		}
		if from == childBy && r.parentEntry.UnbucketedThrough > 0 {
			problems.Add("column "+childBy.String(), "holds keys of "+r.parent.String()+", whose older ones have no bucket",
				fmt.Sprintf("give %s a copy of %s, and place it by that", r.child, parentBy))
			return nil
		}
		joins = append(joins, "c."+m.engine.Quote(from.Name)+" = p."+m.engine.Quote(to.Name))
	}
	query := fmt.Sprintf("SELECT count(*) FROM %s AS c JOIN %s AS p ON %s WHERE %s <> %s",
		r.child.From, r.parent.From, strings.Join(joins, " AND "),
		next.BucketSQL("c."+m.engine.Quote(childBy.Name)), next.BucketSQL("p."+m.engine.Quote(parentBy.Name)))
	var apart int
	if err := m.Session.QueryRowContext(ctx, query).Scan(&apart); err != nil {
		return err
	}
	if apart > 0 {
		problems.Add(fmt.Sprintf("the foreign key on %s (%s)", r.child, strings.Join(r.key.Columns, ", ")),
			fmt.Sprintf("ties %s on shard %s to %s in another bucket", figure.Counted(apart, "row"), m.Name, r.parent),
			"place both tables by the same tenant, or drop the foreign key")
	}
	return nil
}
