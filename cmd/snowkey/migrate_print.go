package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/migrations"
)

func printPlan(out io.Writer, plan *migrations.Plan) {
	if plan.Empty() {
		fmt.Fprintln(out, "Nothing to do: the plan is empty.")
	} else {
		printPlanSummary(out, plan)
		printPlanTables(out, plan.Tables)
		printPlanSteps(out, plan)
	}
	if len(plan.Hazards) > 0 {
		fmt.Fprintln(out, "\nHazards")
	}
	for _, hazard := range plan.Hazards {
		fmt.Fprintf(out, "  %s\n", hazard.Code)
		printItem(out, "", 2, hazard.Summary)
		for _, object := range hazard.Objects {
			fmt.Fprintf(out, "      %s\n", asFlags(object))
		}
	}
	if len(plan.Notes) > 0 {
		fmt.Fprintln(out, "\nNotes")
	}
	for _, note := range plan.Notes {
		printItem(out, "-", 2, asFlags(note))
	}
}

// printPlanSummary gives what a DBA asks first, in one screen however large the schema is.
func printPlanSummary(out io.Writer, plan *migrations.Plan) {
	var rows, bytes int64
	for _, table := range plan.Tables {
		rows += table.Rows
		bytes += table.Bytes
	}
	fmt.Fprintf(out, "Migration %s, %s: %s, %s rows, %s.\n", plan.ID, plan.Strategy,
		figure.Counted(len(plan.Tables), "table"), figure.Count(rows), figure.Bytes(bytes))
	if len(plan.Parts) > 0 {
		longest := slices.MaxFunc(plan.Parts, func(a, b migrations.Part) int { return cmp.Compare(a.Lock, b.Lock) })
		fmt.Fprintf(out, "  Time     %s, with no throttling\n", figure.Roughly(plan.Duration))
		fmt.Fprintf(out, "  Swaps    %d, of which the longest blocks its tables for %s\n", len(plan.Parts),
			figure.Roughly(longest.Lock))
		fmt.Fprintf(out, "  Space    about %s more on disk, and %s of the server's log\n", figure.Bytes(plan.DiskBytes),
			figure.Bytes(plan.LogBytes))
	}
	var codes []string
	for _, hazard := range plan.Hazards {
		if !slices.Contains(codes, string(hazard.Code)) {
			codes = append(codes, string(hazard.Code))
		}
	}
	printItem(out, "Hazards", 9, cmp.Or(strings.Join(codes, ", "), "none"))
	fmt.Fprintln(out)
}

func printPlanSteps(out io.Writer, plan *migrations.Plan) {
	if len(plan.Parts) > 0 {
		fmt.Fprintln(out, "\nParts")
	}
	for i, part := range plan.Parts {
		printItem(out, fmt.Sprintf("%d %s", i+1, part.Strategy), 19, strings.Join(part.Tables, ", "))
	}
	fmt.Fprintln(out, "\nSteps")
	for i, step := range plan.Steps {
		printItem(out, fmt.Sprintf("%d %s", i+1, step.Phase), 13, step.Summary+"\nLocks: "+step.Locks+".")
	}
}

func printPlanTables(out io.Writer, tables []migrations.Table) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "TABLE\tROWS\tSIZE\tCOLUMN\tCHANGE")
	for _, table := range tables {
		head := fmt.Sprintf("%s\t%d\t%s", table.Name, table.Rows, figure.Bytes(table.Bytes))
		for _, column := range table.Columns {
			var changes []string
			if column.Widen {
				changes = append(changes, column.Type+" to bigint"+arraySuffix(column.Type))
			}
			if column.Switch {
				changes = append(changes, "Snowflakes")
			}
			fmt.Fprintf(w, "%s\t%s\t%s\n", head, column.Name, strings.Join(changes, ", "))
			head = "\t\t"
		}
	}
	_ = w.Flush() // as with Fprint, a closed output is not this command's failure
}

func arraySuffix(typeName string) string {
	if strings.HasSuffix(typeName, "[]") {
		return "[]"
	}
	return ""
}

// printItem wraps each paragraph of body beside a label.
func printItem(out io.Writer, label string, labelWidth int, body string) {
	for paragraph := range strings.SplitSeq(body, "\n") {
		for line := range strings.SplitSeq(text.WrapSoft(paragraph, 110-labelWidth), "\n") {
			fmt.Fprintf(out, "  %-*s%s\n", labelWidth, label, strings.TrimRight(line, " "))
			label = ""
		}
	}
}

// printNextCommands says how to run the files in dir, which is a word for the shell.
func printNextCommands(out io.Writer, plan *migrations.Plan, dir string) {
	up, gooseUp := "up", "up"
	finish := slices.IndexFunc(plan.Steps, func(s migrations.Step) bool { return s.Phase == migrations.Finish })
	if finish >= 0 {
		up, gooseUp = "up --to validate", fmt.Sprintf("up-to %d", finish)
	}
	fmt.Fprintf(out, "\nWrote %d files to %s. Run them with either of:\n", len(plan.Steps), dir)
	fmt.Fprintf(out, "  snowkey migrate %s --dsn \"$DSN\" --dir %s\n", up, dir)
	fmt.Fprintf(out, "  goose -dir %s -table %s %s \"$DSN\" %s\n", dir, plan.GooseTable, plan.GooseDriver, gooseUp)
	if finish >= 0 {
		fmt.Fprintln(out, "That stops where migrate down can still go back. To give that up, run migrate finish, and then migrate up.")
	}
}
