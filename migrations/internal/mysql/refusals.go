package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

const (
	useBlocking = "use " + option.Blocking
	widenByHand = "SET system_versioning_alter_history = KEEP, change its key columns to BIGINT yourself, and plan again"
)

// refusals returns every reason for which the decided plan cannot be made.
func (s *scope) refusals() refusal.Problems {
	var problems refusal.Problems
	s.checkSettings(&problems)
	s.checkTriggerGrants(&problems)
	s.checkDefiners(&problems)
	for _, t := range s.changed() {
		checkStorage(t, &problems)
		s.checkValues(t, &problems)
		if len(s.widened[t]) > 0 || slices.Contains(s.rebuilt(), t) {
			checkTimeZones(t, &problems)
		}
	}
	changed, renumbered := s.changed(), s.renumbered()
	for _, t := range s.database.tables {
		if slices.Contains(changed, t) || slices.Contains(renumbered, t) {
			checkNames(t, &problems)
		}
	}
	for _, t := range s.altered() {
		s.checkParents(t, &problems)
		s.checkSizes(t, &problems)
		if t.versioned {
			problems.Add(t.String(), "is system-versioned", widenByHand)
		}
	}
	for _, k := range s.database.foreignChildren {
		parent := s.database.table(k.parent)
		if len(s.widened[parent]) > 0 || slices.Contains(s.rebuilt(), parent) {
			problems.Add("foreign key "+display(k.name), fmt.Sprintf("points at %s from %s, in another database",
				parent, catalog.Name{Schema: k.database, Table: k.child}),
				"drop it, widen its columns, and add it again after the migration")
		}
	}
	return problems
}

func (s *scope) checkSettings(problems *refusal.Problems) {
	server := s.database.server
	if server.binlogFormat == "STATEMENT" {
		problems.Add("binlog_format", "is STATEMENT, under which a replica would not get the same rows",
			"set it to ROW, and let the application reconnect")
	}
	if len(s.switched) > 0 && !s.request.RequireIDs {
		problems.Collect(server.generatorRefusal.Err())
	}
	for _, t := range s.drawingOutsideInnoDB() {
		if server.keepsEnginesApart {
			problems.Add(t.String(), "uses the "+t.storageEngine+" engine, so enforce_gtid_consistency would fail each insert "+
				"that draws an ID from the generator's InnoDB table", "change it first: ALTER TABLE "+t.quoted()+" ENGINE = InnoDB")
		}
	}
	for _, t := range s.changed() {
		if slices.Contains(s.altered(), t) || slices.Contains(s.rebuilt(), t) {
			server.checkPrimaryKey(t, problems)
		}
	}
}

func (s server) checkPrimaryKey(t *table, problems *refusal.Problems) {
	const remedy = "give it one, or turn that setting off for the migration"
	standsIn := func(x index) bool {
		return x.unique && !slices.ContainsFunc(x.parts, func(p indexPart) bool { return t.column(p.column).nullable })
	}
	switch {
	case slices.ContainsFunc(t.indexes, func(x index) bool { return x.name == "PRIMARY" }):
	case s.requiresPrimaryKeys:
		problems.Add(t.String(), "has no primary key, so sql_require_primary_key forbids any change to it", remedy)
	case s.addsPrimaryKeys && slices.ContainsFunc(t.indexes, standsIn):
		problems.Add(t.String(), "has a unique key in place of a primary key, so sql_generate_invisible_primary_key "+
			"forbids any change to it", remedy)
	}
}

// proxyEngines keep their rows in other tables or on other servers, which no ALTER or trigger here reaches.
var proxyEngines = []string{"SPIDER", "FEDERATED", "CONNECT", "MRG_MYISAM", "BLACKHOLE", "NDBCLUSTER", "S3"}

func checkStorage(t *table, problems *refusal.Problems) {
	if slices.Contains(proxyEngines, strings.ToUpper(t.storageEngine)) {
		problems.Add(t.String(), "uses the "+t.storageEngine+" engine, which keeps its rows elsewhere",
			"leave it out with "+option.Exclude+", migrate the tables that hold them, each on its own server, and then "+
				"define this one again with BIGINT keys")
	}
}

func (s *scope) checkValues(t *table, problems *refusal.Problems) {
	server := s.database.server
	newest, err := server.layout.LastID(server.now)
	for _, c := range t.columns {
		switch highest := t.highest[c.name]; {
		case !s.switches(t, c.name):
		case err != nil:
			problems.Add("layout "+server.layout.String(), "has no IDs for today", "run snowkey init with another layout")
		case highest > uint64(newest):
			problems.Add(t.columnName(c.name), fmt.Sprintf("holds %d, which is above today's Snowflakes", highest),
				"give those rows smaller keys, choose a layout with an earlier epoch, or use "+option.WidenOnly)
		}
	}
}

// checkTimeZones refuses a kept value that came from its writer's time zone, which no copy could work out again.
func checkTimeZones(t *table, problems *refusal.Problems) {
	for _, c := range t.columns {
		indexed := slices.ContainsFunc(t.indexes, func(x index) bool {
			return slices.ContainsFunc(x.parts, func(p indexPart) bool { return p.column == c.name })
		})
		readsTimestamp := slices.ContainsFunc(t.columns, func(source column) bool {
			return source.dataType == "timestamp" && mentions(c.expression, source.name)
		})
		const cause = "is generated from a TIMESTAMP, and so depends on its writer's time zone"
		switch {
		case readsTimestamp && c.stored:
			problems.Add(t.columnName(c.name), cause, "make it a plain column first")
		case readsTimestamp && indexed: // no ALTER makes a virtual column plain
			problems.Add(t.columnName(c.name), cause, "drop its indexes for the migration")
		}
	}
}

// checkParents refuses a column that has a second parent outside the families: the two could not stay one type.
func (s *scope) checkParents(t *table, problems *refusal.Problems) {
	for _, k := range t.foreignKeys {
		parent := s.database.table(k.parent)
		for i, c := range k.columns {
			if s.widens(t, c) && (k.database != "" || !s.widens(parent, k.parentColumns[i])) {
				name := catalog.Name{Schema: k.database, Table: k.parent}
				problems.Add(t.columnName(c), fmt.Sprintf("also refers to %s, which is not being widened", name),
					"migrate that table too, or drop foreign key "+display(k.name))
			}
		}
	}
}

// checkNames refuses the few names that goose would alter. SQL has no way to escape a line break in a name.
func checkNames(t *table, problems *refusal.Problems) {
	names := []string{t.name}
	for _, c := range t.columns {
		names = append(names, c.name)
	}
	for _, x := range t.indexes {
		names = append(names, x.name)
	}
	for _, k := range t.foreignKeys {
		names = append(names, k.name, k.parent)
	}
	for _, tr := range t.triggers {
		names = append(names, tr.name)
	}
	for _, c := range t.definition.checks {
		names = append(names, c.name)
	}
	for _, name := range names {
		if plan.CheckParsable(quote(name)) != nil {
			problems.Add(fmt.Sprintf("the name %q", name), "has a line break that a goose file cannot hold", "rename it")
		}
	}
}
