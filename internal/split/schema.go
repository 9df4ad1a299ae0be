package split

import (
	"context"
	_ "embed" // for the queries
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

var (
	//go:embed sql/schema.sql
	schemaQuery string
	//go:embed sql/stamp.sql
	stampQuery string
)

// Replication carries no DDL, so what was checked and verified before such a change says nothing after it.
var errSchemaChanged = errors.New("a table was made or altered while the split was checking the shards")

// object is a row of schema.sql.
type object struct {
	name, definition, expression string
	optional                     bool
}

func (o *object) fields() []any { return []any{&o.name, &o.definition, &o.expression, &o.optional} }

func (o object) String() string { return strings.TrimSpace(o.definition + " " + o.expression) }

// A dump and restore can move an expression's casts and parentheses, as it does in x IN ('a', 'b') for a varchar.
var castsAndParentheses = regexp.MustCompile(`::[a-z_][a-z0-9_. ]*(\[\])?|[() ]`)

func (o object) isLike(other object) bool {
	bare := func(expression string) string { return castsAndParentheses.ReplaceAllString(expression, "") }
	return o.definition == other.definition && bare(o.expression) == bare(other.expression)
}

func (s *split) readSchema(ctx context.Context, m *placement.Member) (map[string]object, error) {
	var tables []string
	for _, t := range s.mapped(m) {
		tables = append(tables, t.Quoted)
	}
	objects := map[string]object{}
	err := dbconn.Each(ctx, dbconn.On(m.Session), schemaQuery, (*object).fields, func(o object) { objects[o.name] = o }, tables)
	return objects, onShard(m, "read the schema", err)
}

// compareSchemas refuses a target on which the rows would not fit, or the application would not work as it did.
func (s *split) compareSchemas(ctx context.Context, problems *refusal.Problems) error {
	onSource, err := s.readSchema(ctx, s.source)
	if err != nil {
		return err
	}
	onTarget, err := s.readSchema(ctx, s.target)
	if err != nil {
		return err
	}
	const remedy = "make the two alike"
	source, target := "shard "+s.source.Name, "shard "+s.target.Name
	var found refusal.Problems
	for _, name := range slices.Sorted(maps.Keys(onSource)) {
		other, exists := onTarget[name]
		if !exists {
			found.Add(name, "is on "+source+", and not on "+target, remedy)
		} else if !other.isLike(onSource[name]) {
			found.Add(name, fmt.Sprintf("has %q on %s, and %q on %s", onSource[name], source, other, target), remedy)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(onTarget)) {
		if _, exists := onSource[name]; !exists && !onTarget[name].optional {
			found.Add(name, "is on "+target+", and not on "+source, remedy)
		}
	}
	const shown = 20
	if len(found) > shown {
		more := figure.Counted(len(found)-shown, "more difference")
		found = found[:shown]
		found.Add("the schemas", "have "+more, "make the new one from a pg_dump of the old one's")
	}
	*problems = append(*problems, found...)
	return nil
}

// stampSchemas returns a text that changes when a table of either database is made, altered or dropped.
func stampSchemas(ctx context.Context, source, target dialect.RowQuerier) (string, error) {
	onSource, err := value[string](ctx, source, stampQuery)
	if err != nil {
		return "", err
	}
	onTarget, err := value[string](ctx, target, stampQuery)
	return onSource + ", " + onTarget, err
}
