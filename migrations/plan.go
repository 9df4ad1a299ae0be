package migrations

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/keygraph"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/refs"
)

// Strategy is the way in which columns are widened.
type Strategy string

// The strategies.
const (
	// Auto is Blocking for tables so small that the lock is brief, and Online for others. Those that no online strategy
	// can move block too, as a hazard.
	Auto Strategy = "auto"
	// Online copies in batches while the application keeps writing: by ShadowTable where it can, or else by ShadowColumns.
	Online Strategy = "online"
	// Blocking is ALTER TABLE, which locks the tables while it rewrites them.
	Blocking Strategy = "blocking"
	// ShadowTable fills a copy of each table, and puts it in the table's place.
	ShadowTable Strategy = "shadow-table"
	// ShadowColumns, on PostgreSQL, fills a new column beside each narrow one. The table stays, but its columns' order
	// changes.
	ShadowColumns Strategy = "shadow-columns"
)

// ParseStrategy reads a strategy's name, in any case.
func ParseStrategy(text string) (Strategy, error) {
	strategy := Strategy(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "_", "-"))
	if !slices.Contains([]Strategy{Auto, Online, Blocking, ShadowTable, ShadowColumns}, strategy) {
		return "", fmt.Errorf("there is no strategy %q; use auto, online, blocking, shadow-table or shadow-columns", text)
	}
	return strategy, nil
}

// Phase names a step of a migration. A plan has only the phases that it needs, and has those from Expand to Validate
// once for each of its parts.
type Phase string

// The phases, in order. Every phase before Swap can be undone and, in a reversible plan, every phase before Finish.
const (
	Check    Phase = "check"    // the schema is the one that was planned, and privileges suffice
	Expand   Phase = "expand"   // add bigint shadows, and triggers that keep them current
	Copy     Phase = "copy"     // fill the shadows
	Index    Phase = "index"    // build the shadows' indexes
	Verify   Phase = "verify"   // prove that every row agrees
	Swap     Phase = "swap"     // put the shadows in place
	Validate Phase = "validate" // finish what need not happen under the swap's lock
	Finish   Phase = "finish"   // drop the old storage that a reversible plan has kept
	Switch   Phase = "switch"   // give new rows Snowflakes
)

// Ref is a reference that no foreign key declares.
type Ref struct {
	Child  string // [SCHEMA.]TABLE.COLUMN
	Parent string // [SCHEMA.]TABLE, for its key, or one of its columns
}

// ParseRef reads CHILD.COLUMN=PARENT.
func ParseRef(text string) (Ref, error) {
	d, err := keygraph.ParseRef(text)
	return Ref{Child: d.Column, Parent: d.Parent}, err
}

// PlanOptions says what to migrate. Exactly one of Tables and All must be set.
type PlanOptions struct {
	// Tables are named as [SCHEMA.]TABLE, with double quotes around a part that holds a dot.
	Tables []string
	// All selects every table that has an auto-increment key.
	All bool
	// Exclude names tables to leave as they are. So stays every key that has a column in one of them.
	Exclude []string
	Refs    []Ref
	// RefsFile settles references too, and may be nil. The plan also widens those that package refs finds
	// likely, and has a hazard for those that it finds unsure.
	RefsFile *refs.File
	// Strategy defaults to Auto.
	Strategy Strategy
	// MaxSwap is the longest that one swap should block the application. Default 2 s. On PostgreSQL the tables are
	// divided into parts that each meet it, and a swap that runs longer all the same is rolled back. A part that cannot
	// meet it has the hazard table-lock.
	MaxSwap time.Duration
	// Reversible keeps the old storage after the swap, with every write made since, so that [Down] can go back to it.
	// The phase Finish drops it. The plan's notes say what keeping it costs.
	Reversible bool
	// WidenOnly stops before the switch: the keys become bigint, and go on counting.
	WidenOnly bool
	// RequireIDs makes an insert that omits a key an error after the switch, for applications that
	// generate every ID themselves. By default the database generates one.
	RequireIDs bool
	// OnProgress, if set, hears how far each stage of planning has come. A total of zero is unknown.
	OnProgress func(stage string, done, total int64)
}

// Plan is a migration that has not been written yet. Its fields describe it; changing them changes nothing.
type Plan struct {
	// ID names the migration's objects in the database. The same schema and options give the same ID.
	ID       string
	Strategy Strategy // Blocking if every part is, or else Online
	Parts    []Part
	Tables   []Table
	Steps    []Step
	Hazards  []Hazard
	// Notes are remarks that need no consent, such as the tables that All passed over.
	Notes []string
	// DiskBytes estimates the extra space that the tables need at the peak, without the server's logs.
	DiskBytes int64
	// LogBytes estimates the WAL or binary log that the migration writes, and Duration its time with no throttling.
	// Both hold for a machine like that of docs/figures.md.
	LogBytes int64
	Duration time.Duration
	// GooseDriver and GooseTable are the driver and the -table to give the stock goose command.
	GooseDriver, GooseTable string

	files    []plan.File
	endState plan.File
	hazards  []plan.Hazard
}

// Part is some tables that one strategy widens, and that swap together. The parts run one after another.
type Part struct {
	Strategy Strategy // ShadowTable, ShadowColumns or Blocking
	Tables   []string
	Lock     time.Duration // an estimate of how long its swap blocks them
}

// Table is a table that a plan changes.
type Table struct {
	Name        string
	Rows, Bytes int64 // estimates; Bytes includes the indexes
	Columns     []Column
}

// Column is a column that a plan changes.
type Column struct {
	Name   string
	Type   string // before the migration
	Widen  bool   // it becomes bigint
	Switch bool   // new rows get Snowflakes in it
}

// Step is one file of a plan.
type Step struct {
	Phase   Phase
	Summary string
	Locks   string // what the application may have to wait for
}

// NewPlan reads the database, and changes nothing. Whatever it cannot migrate safely it names in a
// [*RefusedError].
func NewPlan(ctx context.Context, db *sql.DB, options PlanOptions) (*Plan, error) {
	request, err := options.request()
	if err != nil {
		return nil, err
	}
	e, _, err := detect(ctx, db)
	if err != nil {
		return nil, err
	}
	selection, notes, err := selectFamilies(ctx, db, options)
	if err != nil {
		return nil, publicError(err)
	}
	request.Selection = selection
	request.Layout = layoutOf(ctx, db)
	if options.OnProgress != nil {
		options.OnProgress("reading what depends on "+figure.Counted(len(selection.Members()), "column"), 0, 0)
	}
	inner, err := e.Plan(ctx, db, request)
	if err != nil {
		return nil, publicError(suggestExclusion(blameLikely(err, selection), selection, options))
	}
	p := describe(inner, Strategy(request.Strategy))
	p.Notes = append(notes, p.Notes...)
	if p.files, err = inner.Files(); err != nil {
		return nil, err
	}
	if p.Empty() {
		return p, nil
	}
	if p.endState, err = inner.EndStateFile(); err != nil {
		return nil, err
	}
	driver, table := e.Goose(p.ID)
	p.GooseDriver, p.GooseTable = string(driver), table
	return p, nil
}

// layoutOf returns nil if the database has no layout that this account can read. Planning needs none.
func layoutOf(ctx context.Context, db *sql.DB) *idgen.Layout {
	table, err := sqllease.New(db).Nodes(ctx)
	if err != nil {
		return nil
	}
	return &table.Layout
}

// Empty reports whether there is nothing to do, as when the tables have been migrated already.
func (p *Plan) Empty() bool { return len(p.files) == 0 }

func (o PlanOptions) request() (plan.Request, error) {
	strategy, err := ParseStrategy(string(cmp.Or(o.Strategy, Auto)))
	switch {
	case o.All == (len(o.Tables) > 0):
		return plan.Request{}, errors.New("migrations: set either Tables or All")
	case o.WidenOnly && o.RequireIDs:
		return plan.Request{}, errors.New("migrations: RequireIDs belongs to the switch, which WidenOnly leaves out")
	case o.MaxSwap != 0 && o.MaxSwap < time.Millisecond:
		return plan.Request{}, errors.New("migrations: MaxSwap must be at least 1ms")
	case err != nil:
		return plan.Request{}, fmt.Errorf("migrations: %w", err)
	}
	return plan.Request{
		Strategy: plan.Strategy(strategy), WidenOnly: o.WidenOnly, RequireIDs: o.RequireIDs,
		MaxSwap: cmp.Or(o.MaxSwap, defaultMaxSwap), Reversible: o.Reversible,
	}, nil
}

const defaultMaxSwap = 2 * time.Second

func describe(inner *plan.Plan, asked Strategy) *Plan {
	p := &Plan{ID: inner.ID, Strategy: Blocking, Notes: inner.Notes, hazards: inner.Hazards}
	if len(inner.Parts) == 0 && asked != Blocking {
		p.Strategy = Online
	}
	var kept int64 // by the parts so far
	for _, part := range inner.Parts {
		described := Part{Strategy: Strategy(part.Strategy), Lock: part.Lock}
		for _, name := range part.Tables {
			described.Tables = append(described.Tables, name.String())
		}
		if described.Strategy != Blocking {
			p.Strategy = Online
		}
		p.Parts = append(p.Parts, described)
		p.DiskBytes = max(p.DiskBytes, kept+part.DiskBytes)
		kept += part.KeptBytes
		p.LogBytes += part.LogBytes
		p.Duration += part.Time
	}
	for _, t := range inner.Tables {
		table := Table{Name: t.Name.String(), Rows: t.Rows, Bytes: t.Bytes}
		for _, c := range t.Columns {
			table.Columns = append(table.Columns, Column(c))
		}
		p.Tables = append(p.Tables, table)
	}
	for _, s := range inner.Steps {
		p.Steps = append(p.Steps, Step{Phase(s.Phase), s.Summary, s.Locks})
	}
	for _, h := range inner.Hazards {
		p.Hazards = append(p.Hazards, Hazard{HazardCode(h.Code), h.Summary, h.Objects})
	}
	return p
}
