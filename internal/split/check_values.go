package split

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

// checkParsing refuses settings under which values would not arrive as they are. The subscription's workers parse them
// under the defaults of the target's account, which no session can set for them. So it asks a connection that snowkey
// has not set up, and leaves out what the DSN sets.
func (s *split) checkParsing(ctx context.Context, problems *refusal.Problems) error {
	const query = `
SELECT name, setting, needed, pg_catalog.quote_ident(pg_catalog.current_database()) FROM pg_catalog.pg_settings JOIN (VALUES
    ('client_encoding', pg_catalog.getdatabaseencoding()::text), ('array_nulls', 'on'), ('xmloption', 'content')
) AS wanted (name, needed) USING (name)
WHERE setting <> needed AND source <> 'client' AND (name <> 'xmloption' OR $1)`
	type setting struct{ name, actual, needed, database string }
	fields := func(s *setting) []any { return []any{&s.name, &s.actual, &s.needed, &s.database} }
	wrong, err := dbconn.Rows(ctx, dbconn.On(s.target.DB), query, fields, s.columnOfType("xml") != nil)
	for _, w := range wrong {
		problems.Add("shard "+s.target.Name, fmt.Sprintf("has %s %s, under which it would misread values", w.name, w.actual),
			fmt.Sprintf("run ALTER ROLE %s IN DATABASE %s SET %s = %s there",
				s.target.Catalog.Account, w.database, w.name, w.needed))
	}
	return onShard(s.target, "read the settings", err)
}

func (s *split) checkLargeObjects(ctx context.Context, problems *refusal.Problems) error {
	column := s.columnOfType("oid")
	if column == nil {
		return nil
	}
	hasLargeObjects, err := value[bool](ctx, s.source.Session, "SELECT EXISTS (SELECT FROM pg_largeobject_metadata)")
	if hasLargeObjects {
		problems.Add("column "+column.String(), "may refer to large objects, which are not replicated", "keep them in a bytea column")
	}
	return onShard(s.source, "look for large objects", err)
}

// columnOfType returns some column that holds a type or an array of it, or nil.
func (s *split) columnOfType(name string) *catalog.Column {
	hasType := func(c *catalog.Column) bool { return strings.TrimPrefix(c.Type, "_") == name }
	for _, t := range s.mapped(s.source) {
		if at := slices.IndexFunc(t.Columns, hasType); at >= 0 {
			return t.Columns[at]
		}
	}
	return nil
}
