package planner

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// dropDependents drops each by name. What a partition inherits goes with its parent's.
func (w *writer) dropDependents(s *script) {
	s.section("Drop what depends on the narrow columns. All of it comes back below.")
	for _, trigger := range w.triggers {
		if !trigger.it.Inherited {
			s.add("DROP TRIGGER %s ON %s", trigger.it.Name, trigger.relation.Name)
		}
	}
	for _, policy := range w.policies {
		s.add("DROP POLICY %s ON %s", policy.it.Name, policy.relation.Name)
	}
	for _, statistics := range w.statistics {
		s.add("DROP STATISTICS %s", statistics.it.Name)
	}
	for _, rule := range w.rules {
		s.add("DROP RULE %s ON %s", rule.it.Name, rule.relation.Name)
	}
	for _, r := range slices.Backward(w.remade) {
		s.add("DROP %s %s", kindOf(r), r.Name)
	}
	for _, c := range slices.Concat(w.foreignKeys, w.checks) {
		goesWithTable := w.replaces && c.it.Type != pgcatalog.ForeignKey
		isGone := w.narrows && w.replaces && w.waitsForPartitions(c) // see dropUnadoptedKeys
		if !c.it.Inherited && !goesWithTable && !isGone {
			s.add("ALTER TABLE %s DROP CONSTRAINT %s", c.relation.Name, c.it.Name)
		}
	}
	for _, index := range w.indexes {
		switch c := constraintOf(index); {
		case index.it.Parent != "", w.replaces:
		case c.Name != "":
			s.add("ALTER TABLE %s DROP CONSTRAINT %s", index.relation.Name, c.Name)
		default:
			s.add("DROP INDEX %s", indexName(index))
		}
	}
}

// restoration is how a strategy brings back what would scan a table.
type restoration interface {
	// restoreIndex brings the index back under its name, with any constraint that it serves.
	restoreIndex(s *script, index on[pgcatalog.Index])
	// hasAttachedIndexes reports whether each partition's index is part of its parent's already.
	hasAttachedIndexes() bool
	// definition returns the text with which a check or a foreign key is added.
	definition(c pgcatalog.Constraint) string
	// postpones reports whether a foreign key is left for a later step.
	postpones(key on[pgcatalog.Constraint]) bool
}

func (w *writer) restoreDependents(s *script, how restoration) {
	s.section("Indexes, and the constraints that they serve.")
	for _, index := range w.indexes {
		how.restoreIndex(s, index)
	}
	for _, index := range slices.Backward(w.indexes) {
		if index.it.Parent != "" && !how.hasAttachedIndexes() {
			s.add("ALTER INDEX %s ATTACH PARTITION %s", index.it.Parent, indexName(index))
		}
	}
	for _, index := range w.indexes {
		restoreIndexSettings(s, index)
	}
	w.restoreConstraints(s, how)
	for _, r := range w.remade {
		if isRoutine(r) {
			restoreRoutine(s, r)
		} else {
			restoreView(s, r)
		}
	}
	s.section("Rules, statistics, policies and triggers.")
	for _, rule := range w.rules {
		restoreRule(s, rule)
	}
	for _, statistics := range w.statistics {
		restoreStatistics(s, statistics.it)
	}
	for _, policy := range w.policies {
		restorePolicy(s, policy)
	}
	w.restoreTriggers(s)
}

// adoptIndex calls makeIndex, and has the index's constraint adopt the result.
func adoptIndex(s *script, index on[pgcatalog.Index], makeIndex func()) {
	r, c := index.relation, constraintOf(index)
	if c.Name != "" && (isPartitioned(r) || index.it.Exclusion) { // which cannot adopt an index
		s.add("ALTER TABLE ONLY %s ADD CONSTRAINT %s %s", r.Name, c.Name, constraintDefinition(c, index.it))
		return
	}
	makeIndex()
	if c.Name != "" {
		kind := "UNIQUE"
		if c.Type == pgcatalog.PrimaryKey {
			kind = "PRIMARY KEY"
		}
		adopt := kind + " USING INDEX " + index.it.Name
		if _, timing, deferrable := pgsql.Cut(c.Definition, "DEFERRABLE"); deferrable {
			adopt += " DEFERRABLE " + timing
		}
		s.add("ALTER TABLE %s ADD CONSTRAINT %s %s", r.Name, c.Name, adopt)
	}
}

// indexDefinition completes what the server prints, which lacks the tablespace.
func indexDefinition(index pgcatalog.Index) string {
	if index.Tablespace == "" {
		return index.Definition
	}
	return pgsql.InsertBefore(index.Definition, "WHERE", "TABLESPACE "+index.Tablespace)
}

// constraintDefinition completes what the server prints, which lacks the index's storage.
func constraintDefinition(c pgcatalog.Constraint, index pgcatalog.Index) string {
	definition, next := c.Definition, "DEFERRABLE"
	if index.Predicate != "" {
		next = "WHERE"
	}
	if len(index.Options) > 0 && c.Type != pgcatalog.Exclusion {
		definition = pgsql.InsertBefore(definition, next, "WITH ("+strings.Join(index.Options, ", ")+")")
	}
	if index.Tablespace != "" {
		definition = pgsql.InsertBefore(definition, next, "USING INDEX TABLESPACE "+index.Tablespace)
	}
	return definition
}

func restoreIndexSettings(s *script, index on[pgcatalog.Index]) {
	r, c := index.relation, constraintOf(index)
	for _, setting := range index.it.Settings {
		s.add("ALTER INDEX %s %s", indexName(index), setting)
	}
	if index.it.Clustered {
		s.add("ALTER TABLE %s CLUSTER ON %s", r.Name, index.it.Name)
	}
	if index.it.ReplicaIdentity {
		s.add("ALTER TABLE %s REPLICA IDENTITY USING INDEX %s", r.Name, index.it.Name)
	}
	s.comment("INDEX "+indexName(index), index.it.Comment)
	s.comment(constraintOn(r, c), c.Comment)
}

func (w *writer) restoreConstraints(s *script, how restoration) {
	s.section("Checks and foreign keys.")
	add := func(c on[pgcatalog.Constraint]) {
		s.add("ALTER TABLE %s ADD CONSTRAINT %s\n    %s", c.relation.Name, c.it.Name, how.definition(c.it))
	}
	for _, check := range w.checks { // a parent's comes first, and makes its partitions'
		if !check.it.Inherited {
			add(check)
		}
		s.comment(constraintOn(check.relation, check.it), check.it.Comment)
	}
	for _, key := range w.foreignKeys { // a partition's comes first, and its parent's adopts it
		if !how.postpones(key) {
			add(key)
			s.comment(constraintOn(key.relation, key.it), key.it.Comment)
		}
	}
}

func restoreStatistics(s *script, statistics pgcatalog.Statistics) {
	s.add("%s", statistics.Definition)
	s.own("STATISTICS", statistics.Name, statistics.Owner)
	if statistics.Target != nil {
		s.add("ALTER STATISTICS %s SET STATISTICS %d", statistics.Name, *statistics.Target)
	}
	s.comment("STATISTICS "+statistics.Name, statistics.Comment)
}

func restorePolicy(s *script, policy on[pgcatalog.Policy]) {
	p, name := policy.it, policy.it.Name+" ON "+policy.relation.Name
	clauses := "FOR " + p.Command + " TO " + strings.Join(p.Roles, ", ")
	if !p.Permissive {
		clauses = "AS RESTRICTIVE " + clauses
	}
	if p.Using != "" {
		clauses += "\n    USING (" + p.Using + ")"
	}
	if p.Check != "" {
		clauses += "\n    WITH CHECK (" + p.Check + ")"
	}
	s.add("CREATE POLICY %s %s", name, clauses)
	s.comment("POLICY "+name, p.Comment)
}

// firingModes has the clause for each mode of a trigger or a rule, but the usual one.
var firingModes = map[string]string{"D": "DISABLE", "A": "ENABLE ALWAYS", "R": "ENABLE REPLICA"}

func (w *writer) restoreTriggers(s *script) {
	for _, trigger := range w.triggers {
		if !trigger.it.Inherited {
			s.add("%s", trigger.it.Definition)
		}
	}
	for _, trigger := range w.triggers {
		r, name := trigger.relation, trigger.it.Name
		if mode := firingModes[trigger.it.Mode]; mode != "" {
			s.add("ALTER TABLE ONLY %s %s TRIGGER %s", r.Name, mode, name)
		}
		s.comment("TRIGGER "+name+" ON "+r.Name, trigger.it.Comment)
		for _, c := range r.Constraints {
			if c.Type == pgcatalog.ConstraintTrigger && c.Name == name {
				s.comment(constraintOn(r, c), c.Comment)
			}
		}
	}
}
