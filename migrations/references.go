package migrations

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/keygraph"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/readonly"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/survey"
)

// selectFamilies finds the references, and chooses the columns that the migration moves. The notes say which of
// them nothing declares.
func selectFamilies(ctx context.Context, db *sql.DB, options PlanOptions) (keygraph.Selection, []string, error) {
	decisions := (*keygraph.File)(options.RefsFile).Decisions()
	for _, ref := range options.Refs {
		decisions = append(decisions, keygraph.Decision{Column: ref.Child, Parent: ref.Parent})
	}
	found, err := survey.Database(ctx, db, readonly.DefaultTimeout, survey.Options{
		Decisions: decisions, Progress: options.OnProgress,
	})
	if err != nil {
		return keygraph.Selection{}, nil, err
	}
	selection, err := found.Select(options.Tables, options.Exclude...)
	if err != nil {
		return keygraph.Selection{}, nil, suggestExclusion(err, selection, options)
	}
	notes := plan.LikelyReferences(selection)
	for _, note := range found.Notes() {
		notes = append(notes, strings.ToUpper(note[:1])+note[1:]+".")
	}
	return selection, notes, requireParents(selection)
}

// requireParents refuses a reference that was given for this plan alone, and has no part in it. A references file
// covers the whole schema, so its lines need have none.
func requireParents(selection keygraph.Selection) error {
	var problems refusal.Problems
	for _, r := range selection.Graph().All() {
		if r.Decided && r.Origin == "" && selection.Column(r.Parent.FullName()) == nil {
			problems.Add(r.Parent.String(), "is named as a parent in "+option.PlanRefs+", but is not being migrated",
				"add its table with "+option.Tables+", or leave that reference out")
		}
	}
	return problems.Err()
}

// suggestExclusion tells a user who asked for every table how to migrate those that are not refused.
func suggestExclusion(err error, selection keygraph.Selection, options PlanOptions) error {
	problems := refusal.In(err)
	if len(problems) == 0 || !options.All || selection.Graph() == nil {
		return err
	}
	for i, p := range problems {
		for word := range strings.FieldsSeq(p.Object) {
			if table := tableNamedBy(word, selection.Graph().Catalog); table != nil {
				problems[i].Remedy += fmt.Sprintf("; or migrate the rest, with %s %s", option.Exclude, table)
				break
			}
		}
	}
	return problems
}

// tableNamedBy returns the table that a word of a message names, or names a column of. It may be nil.
func tableNamedBy(word string, c *catalog.Catalog) *catalog.Table {
	if table, err := c.Find(word); err == nil && (table.Label == word || table.String() == word) {
		return table
	}
	if column, err := c.FindColumn(word); err == nil {
		return column.Table
	}
	return nil
}

// blameLikely tells the user of another way past a refusal, where it names a table that only a likely reference
// brought into the plan.
func blameLikely(err error, selection keygraph.Selection) error {
	problems := refusal.In(err)
	if len(problems) == 0 {
		return err
	}
	guessed := map[string]int{} // for each table, its likely members less its narrow ones
	for _, r := range selection.Likely {
		guessed[r.Child.Table.Label]++
	}
	for _, name := range selection.Members() {
		if column := selection.Column(name); column.Narrow() {
			guessed[column.Table.Label]--
		}
	}
	for i, p := range problems {
		var lines []string
		for _, r := range selection.Likely {
			table := r.Child.Table.String()
			namesTable := strings.HasSuffix(" "+p.Object, " "+table) && guessed[r.Child.Table.Label] == 0
			if namesTable || strings.HasSuffix(" "+p.Object, " "+r.Child.String()) {
				lines = append(lines, "`"+keygraph.Dismissal(r.Child)+"`")
			}
		}
		if len(lines) > 0 {
			problems[i].Remedy += fmt.Sprintf("; or, if it is in the plan by a wrong guess, add %s to the references file",
				strings.Join(lines, " and "))
		}
	}
	return problems
}
