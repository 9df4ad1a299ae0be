// Package planner turns what the catalog says into a PostgreSQL migration. It touches no database.
package planner

import (
	"slices"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
)

// Design is a complete scope, divided into parts.
type Design struct {
	*Scope
	survey pgcatalog.Survey
	parts  []strategy
}

// Design chooses how to widen the scope's tables.
func (s *Scope) Design(survey pgcatalog.Survey) *Design { return &Design{s, survey, s.split(survey)} }

// Plan returns the migration, or the problems that stand in its way.
func (d *Design) Plan() (*plan.Plan, refusal.Problems) {
	p := &plan.Plan{Engine: dialect.Postgres}
	for _, skipped := range d.selection.Skipped {
		p.Notes = append(p.Notes, skipped.Error()+".")
	}
	if len(d.tables) == 0 {
		return p, nil
	}
	problems := d.tableRefusals()
	for _, part := range d.parts {
		problems.Collect(part.Refusals().Err())
	}
	if len(problems) > 0 {
		return nil, problems
	}
	steps := func(id string) []plan.Step { return newMigration(d, id).steps() }
	p.ID = plan.Identify(steps, d.survey.Migrations)
	p.Steps = steps(p.ID)
	p.EndState = d.endState(p.ID, len(p.Steps))

	var hazards plan.Hazards
	for _, part := range d.parts {
		described := plan.Part{Strategy: part.Strategy(), Cost: part.Cost()}
		for _, t := range part.scope().tables {
			described.Tables = append(described.Tables, t.name())
		}
		p.Parts = append(p.Parts, described)
		hazards.Include(part.Hazards())
		if part.Strategy() != plan.Blocking && described.Lock > d.request.MaxSwap {
			hazards.AddLongSwap(tableNames(part.scope().tables), described.Lock)
		}
	}
	hazards.Include(d.hazards(d.survey))
	p.Notes = append(p.Notes, d.domainNotes()...)
	if d.request.Reversible {
		p.Notes = append(p.Notes, reversibleNotes(p.Parts)...)
	}
	p.Hazards = hazards
	for _, t := range d.tables {
		p.Tables = append(p.Tables, t.describe(d.survey))
	}
	if !d.survey.Generator {
		p.Notes = append(p.Notes, "snowkey init has not run in this database. Before up, run: snowkey init --nodes A-B")
	}
	return p, nil
}

// RowTests returns the queries that find, in a sample, the rows that the migration would fail on or change.
func (d *Design) RowTests() (tests []RowTest) {
	for _, part := range d.parts {
		tests = append(tests, part.rowTests()...)
	}
	return tests
}

func (t *table) describe(survey pgcatalog.Survey) plan.Table {
	described := plan.Table{Name: t.name()}
	for _, r := range t.tree {
		described.Rows += survey.Sizes[r.Name].Rows
		described.Bytes += totalBytes(r, survey)
	}
	for _, c := range t.Columns {
		if widen := slices.Contains(t.widened, c.Name); widen || c.Name == t.key {
			described.Columns = append(described.Columns,
				plan.Column{Name: sqltext.Unquote(c.Name), Type: c.Type, Widen: widen, Switch: c.Name == t.key})
		}
	}
	return described
}

func (s *Scope) materializedViews() []*pgcatalog.Relation {
	return slices.DeleteFunc(s.views(), func(v *pgcatalog.Relation) bool {
		return v.Kind != pgcatalog.MaterializedView || !v.Populated
	})
}

// Key is a column that gets Snowflakes, with its names as SQL needs them.
type Key struct{ Table, Column string }

// WideKeys returns the keys that are bigint already, and so might hold values among the Snowflakes.
func (s *Scope) WideKeys() []Key {
	var keys []Key
	for _, t := range s.switchedTables() {
		if !slices.Contains(t.widened, t.key) {
			keys = append(keys, Key{t.Name, t.key})
		}
	}
	return keys
}
