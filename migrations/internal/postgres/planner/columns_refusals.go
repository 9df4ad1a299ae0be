package planner

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

func (s shadowColumns) Refusals() refusal.Problems {
	problems := s.inPlaceRefusals()
	for _, t := range s.widenedTables() {
		if s.request.Reversible {
			problems.Add("table "+t.Name, "would lose its old columns in a swap of shadow columns, so that cannot be undone",
				"leave out "+option.Reversible+", or "+useShadowTable+orBlocking)
		}
		inherits := slices.ContainsFunc(t.widened, func(name string) bool { return t.Column(name).Inherited })
		if inherits || len(t.heirs()) > 0 {
			problems.Add("table "+t.Name, "takes part in table inheritance, which shadow columns cannot follow",
				useShadowTable+orBlocking)
		}
		for _, r := range t.tree {
			t.refuseCopy(r, &problems)
			t.refuseShadows(r, &problems)
			s.refusePositional(r, &problems)
		}
	}
	for _, index := range s.indexes {
		name := "constraint " + index.it.Name + " of " + index.relation.Name
		if index.it.Exclusion {
			problems.Add(name, "is an exclusion constraint, which cannot be built online", dropAndRecreate+orBlocking)
		} else if index.it.Deferrable {
			problems.Add(name, "is deferrable, but its shadow index would be checked at once",
				"make it NOT DEFERRABLE"+orBlocking)
		}
	}
	return problems
}

// refuseCopy refuses what would make the copy's updates fail, or do more than they should.
func (t *table) refuseCopy(r *pgcatalog.Relation, problems *refusal.Problems) {
	if r.PublishesUpdates && !r.ReplicaIdentity && !isPartitioned(r) {
		problems.Add("table "+r.Name, "is published with no replica identity, so the copy cannot update it",
			"set REPLICA IDENTITY FULL"+orBlocking)
	}
	for _, rule := range r.Rules {
		if rule.OnUpdate {
			problems.Add("rule "+rule.Name+" on "+r.Name, "would rewrite the copy's updates", dropAndRecreate+orBlocking)
		}
	}
	for _, c := range r.Constraints {
		if isRowCheck(c) && !c.Validated && !strings.HasSuffix(c.Definition, "NOT ENFORCED") {
			problems.Add("constraint "+c.Name+" of "+r.Name, "is NOT VALID, so the copy could fail on an old row",
				"validate it (ALTER TABLE ... VALIDATE CONSTRAINT) or drop it"+orBlocking)
		}
	}
}

// refuseShadows refuses what cannot move to another column, or would notice a new one.
func (t *table) refuseShadows(r *pgcatalog.Relation, problems *refusal.Problems) {
	refuseAnyShadow(r, problems)
	for _, name := range t.widened {
		if r.Column(name).Regranted {
			problems.Add(r.Name+"."+name, regranted, grantAsOwner+orBlocking)
		}
	}
}

// refusePositional refuses the queries that would read other columns than before, once r's have moved.
func (s *Scope) refusePositional(r *pgcatalog.Relation, problems *refusal.Problems) {
	const cause = "takes columns by position, and the widened ones move to the end of their table"
	for _, view := range s.views() {
		if view.AliasesJoin || slices.Contains(view.RowTypes, r.Name) || pgsql.AliasesColumns(view.Definition, r.Name) {
			problems.Add("view "+view.Name, cause, dropAndRecreate+orBlocking)
		}
	}
	for _, d := range r.Dependents {
		if _, isRemade := s.finished[d.Relation]; isRemade && d.Catalog == "pg_proc" && d.OnRowType {
			problems.Add(d.Name, cause, dropAndRecreate+orBlocking)
		}
	}
	for _, p := range s.policies {
		if pgsql.AliasesColumns(p.it.Using+" "+p.it.Check, r.Name) {
			problems.Add("policy "+p.it.Name+" on "+p.relation.Name, cause, "rewrite it with the columns' names"+orBlocking)
		}
	}
}
