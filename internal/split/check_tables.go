package split

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

const startAgain = "run " + option.AbandonSplit + ", and start again"

// checkTables sets s.tables. The two schemas must have been found alike.
func (s *split) checkTables(ctx context.Context, problems *refusal.Problems) (err error) {
	if s.tables, err = s.readTables(ctx, s.source); err != nil {
		return err
	}
	onTarget, err := s.readTables(ctx, s.target)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(s.tables, onTarget, func(a, b table) bool { return a.Name == b.Name }) {
		return errSchemaChanged
	}
	for i := range s.tables {
		t := &s.tables[i]
		t.identity = t.chooseIdentity(onTarget[i])
		checkTableOn(s.source, *t, problems)
		checkTableOn(s.target, onTarget[i], problems)
		s.checkPublishable(*t, problems)
		if err := s.checkIdentity(ctx, *t, onTarget[i], problems); err != nil {
			return err
		}
	}
	if s.subscribed {
		return nil
	}
	return s.checkTargetEmpty(ctx, problems)
}

func checkTableOn(m *placement.Member, t table, problems *refusal.Problems) {
	object := fmt.Sprintf("table %s on shard %s", t.Name, m.Name)
	if !t.Owned {
		problems.Add(object, "does not belong to account "+m.Catalog.Account, "connect as its owner, or as a superuser")
	}
	for _, name := range t.AlwaysFiring {
		problems.Add(object, "has "+name+", which would fire as rows are copied or their copies deleted",
			fmt.Sprintf("for the time of the split, run ALTER TABLE %s ENABLE %s on both shards", t.Name, name))
	}
}

func (s *split) checkPublishable(t table, problems *refusal.Problems) {
	object := "table " + t.String()
	if t.Unlogged {
		problems.Add(object, "is unlogged, so it cannot be replicated",
			fmt.Sprintf("run ALTER TABLE %s SET LOGGED on both shards", t.Name))
	}
	if t.ByIsDomain {
		problems.Add(object, "is placed by a column whose type is a domain, which a row filter cannot read",
			fmt.Sprintf("run ALTER TABLE %s ALTER %s TYPE bigint on both shards", t.Name, catalog.Typed(t.By)))
	}
	// A shared table loses no row. But another identity could leave another publication's column list short.
	if len(t.OtherPublications) > 0 && (!t.shared() || t.identity != t.currentIdentity()) {
		problems.Add(object,
			"is in publication "+strings.Join(t.OtherPublications, ", ")+", whose subscribers would take moved rows for deleted",
			"take it out for the time of the split, and then have them copy both shards afresh")
	}
	if s.subscribed && !t.Published {
		problems.Add(object, "is newer than the split, which has not copied it", startAgain)
	}
}

func (s *split) checkIdentity(ctx context.Context, t, onTarget table, problems *refusal.Problems) error {
	object := "table " + t.String()
	const addKey = "give it a primary key that is not deferrable, on both shards"
	hasKey := onTarget.lookupKey() != nil
	needed := t.neededColumns(onTarget)
	// From 18, the server fails an UPDATE whose identity has a generated column that is not published. And one that is
	// published cannot be generated on the subscriber.
	rejectsGenerated := s.source.Version.AtLeast(dialect.Version{18}) && len(t.Generated) > 0 && t.identity == allColumns
	switch {
	case t.isGenerated(t.By) || hasKey && slices.ContainsFunc(needed, t.isGenerated):
		problems.Add(object, "has a generated column as its bucket column or in its key, and those are not replicated",
			"make it an ordinary column with ALTER COLUMN … DROP EXPRESSION on both shards, and fill it by trigger")
	case rejectsGenerated && hasKey:
		problems.Add(object, "has a generated column, so it can be replicated only by an index of its key and bucket column",
			fmt.Sprintf("run CREATE UNIQUE INDEX CONCURRENTLY ON %s (%s) on both shards", t.Name, list(needed, catalog.Typed)))
	case rejectsGenerated:
		problems.Add(object, "has a generated column and no key, so its changes cannot be replicated", addKey)
	case !hasKey:
		err := execute(ctx, s.target.Session, "SELECT DISTINCT * FROM ONLY "+t.quoted()+" LIMIT 0")
		if dialect.SQLState(err) != undefinedFunction {
			return onShard(s.target, "read "+t.String(), err)
		}
		problems.Add(object, "has no key, and a column that cannot be compared, so a changed row could not be found", addKey)
	}
	return nil
}

// list writes each name in some way, with commas between.
func list(names []string, write func(string) string) string {
	written := make([]string, len(names))
	for i, name := range names {
		written[i] = write(name)
	}
	return strings.Join(written, ", ")
}

// checkTargetEmpty is what lets [Abandon] empty the target's tables.
func (s *split) checkTargetEmpty(ctx context.Context, problems *refusal.Problems) error {
	for _, t := range s.mapped(s.target) {
		hasRows, err := value[bool](ctx, s.target.Session, "SELECT EXISTS (SELECT FROM "+t.From+")")
		if err != nil {
			return onShard(s.target, "read "+t.String(), err)
		}
		if hasRows {
			problems.Add(fmt.Sprintf("table %s on shard %s", t, s.target.Name), "has rows",
				"empty it, even if it is shared: the split copies every table from shard "+s.source.Name)
		}
	}
	return nil
}
