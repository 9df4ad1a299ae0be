package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ErrNoTable is matched by the error for a name that finds no table.
var ErrNoTable = errors.New("no such table")

const identifier = "(\"(?:[^\"]|\"\")+\"|`(?:[^`]|``)+`|[^.\"`]+)"

var qualifiedName = regexp.MustCompile(`^(?:` + identifier + `\.)?` + identifier + `$`)

// readings returns what a typed name may mean: SQL's reading of it, and the text as it stands, since a
// table's name may hold a dot or a quote.
func readings(text string) []Name {
	literal := Name{Table: text}
	match := qualifiedName.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return []Name{literal}
	}
	return []Name{{unquote(match[1]), unquote(match[2])}, literal}
}

func unquote(part string) string {
	if part == "" || part[0] != '"' && part[0] != '`' {
		return part
	}
	mark := part[:1]
	return strings.ReplaceAll(part[1:len(part)-1], mark+mark, mark)
}

func schemasIn(names []string) []string {
	var schemas []string
	for _, text := range names {
		if schema := readings(text)[0].Schema; schema != "" && !slices.Contains(schemas, schema) {
			schemas = append(schemas, schema)
		}
	}
	return schemas
}

// Find returns the table that a person means by name or schema.name, quoted or not. Case matters only
// where it tells two tables apart.
func (inv *Inventory) Find(text string) (*Table, error) {
	names := readings(text)
	found := inv.matching(text, names, func(a, b string) bool { return a == b })
	if len(found) == 0 {
		found = inv.matching(text, names, strings.EqualFold)
	}
	nearest := slices.DeleteFunc(slices.Clone(found), func(t *Table) bool { return !t.unqualified })
	if len(nearest) == 1 {
		found = nearest
	}
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("%w: %q; check its spelling, and that this account may see it", ErrNoTable, text)
	case len(found) > 1:
		return nil, fmt.Errorf("%q could be %s or %s; write one of those", text, found[0].Quoted, found[1].Quoted)
	case found[0].partitionOf != "":
		return nil, fmt.Errorf("%s is a partition; name %s, which covers it", found[0].Label, found[0].partitionOf)
	}
	return found[0], nil
}

func (inv *Inventory) matching(text string, names []Name, equal func(a, b string) bool) []*Table {
	var found []*Table
	for _, table := range inv.All {
		if equal(table.Label, text) || slices.ContainsFunc(names, func(name Name) bool {
			return equal(table.Table, name.Table) && (name.Schema == "" || equal(table.Schema, name.Schema))
		}) {
			found = append(found, table)
		}
	}
	return found
}
