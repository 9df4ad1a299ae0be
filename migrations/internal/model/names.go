package model

import (
	"fmt"
	"slices"
	"strings"
)

// Ref is a reference that no foreign key declares, with its names as the user typed them. Child is
// [SCHEMA.]TABLE.COLUMN. Parent is a table, which stands for its key, or a column.
type Ref struct{ Child, Parent string }

// ParseRef reads CHILD.COLUMN=PARENT.
func ParseRef(text string) (Ref, error) {
	sides := splitOutsideQuotes(text, '=')
	if len(sides) != 2 || len(splitOutsideQuotes(sides[0], '.')) < 2 || sides[1] == "" {
		return Ref{}, fmt.Errorf("the reference %q is not of the form CHILD.COLUMN=PARENT, such as "+
			"audit.customer_id=customers", text)
	}
	return Ref{Child: sides[0], Parent: sides[1]}, nil
}

// FindTable resolves [SCHEMA.]TABLE. A part in double quotes or backticks is exact. Any other matches as
// typed, or else in lower case, or else in any case. The error is a [Problem].
func (s Schema) FindTable(typed string) (Table, error) {
	parts := splitOutsideQuotes(typed, '.')
	found := s.Tables
	if len(parts) == 2 {
		found = bestMatches(found, parts[0], func(t Table) string { return t.Name.Schema })
	}
	found = bestMatches(found, parts[len(parts)-1], func(t Table) string { return t.Name.Table })
	visible := slices.DeleteFunc(slices.Clone(found), func(t Table) bool { return !t.Visible })
	switch {
	case len(found) == 0 || len(parts) > 2:
		return Table{}, Problem{"table " + typed, "does not exist",
			"check the name and the database; for a partition, name the partitioned table"}
	case len(found) == 1:
		return found[0], nil
	case len(visible) == 1:
		return visible[0], nil
	}
	return Table{}, Problem{"table " + typed, fmt.Sprintf("could be %s or %s", found[0].Name, found[1].Name),
		"give its full name, in double quotes where case matters"}
}

// FindColumn resolves [SCHEMA.]TABLE.COLUMN, by the rules of [Schema.FindTable].
func (s Schema) FindColumn(typed string) (ColumnName, error) {
	parts := splitOutsideQuotes(typed, '.')
	last := len(parts) - 1
	if last == 0 {
		return ColumnName{}, Problem{"column " + typed, "has no table", "write it as TABLE.COLUMN"}
	}
	table, err := s.FindTable(strings.Join(parts[:last], "."))
	if err != nil {
		return ColumnName{}, err
	}
	found := bestMatches(table.Columns, parts[last], func(c Column) string { return c.Name })
	if len(found) != 1 {
		return ColumnName{}, Problem{"column " + typed, "is not a column of " + table.Name.String(),
			"check the name, in double quotes where case matters"}
	}
	return ColumnName{table.Name, found[0].Name}, nil
}

// Resolve returns the foreign key that a reference stands for. The error is a [Problem].
func (s Schema) Resolve(ref Ref) (ForeignKey, error) {
	child, err := s.FindColumn(ref.Child)
	if err != nil {
		return ForeignKey{}, err
	}
	parent, err := s.FindColumn(ref.Parent)
	if table, tableErr := s.FindTable(ref.Parent); tableErr == nil {
		parent, err = table.referencedColumn()
	} else if err != nil {
		err = tableErr
	}
	if err != nil {
		return ForeignKey{}, err
	}
	return ForeignKey{child.Table, parent.Table, []string{child.Column}, []string{parent.Column}}, nil
}

func (t Table) referencedColumn() (ColumnName, error) {
	if len(t.PrimaryKey) == 1 {
		return ColumnName{t.Name, t.PrimaryKey[0]}, nil
	}
	if generated := t.generatedKeys(); len(generated) == 1 {
		return ColumnName{t.Name, generated[0]}, nil
	}
	return ColumnName{}, Problem{"table " + t.Name.String(), "has no single key to refer to",
		"name the column, as in CHILD.COLUMN=PARENT.COLUMN"}
}

func bestMatches[T any](candidates []T, typed string, name func(T) string) []T {
	tests := []func(string) bool{
		func(n string) bool { return n == typed },
		func(n string) bool { return n == strings.ToLower(typed) },
		func(n string) bool { return strings.EqualFold(n, typed) },
	}
	if exact, ok := unquote(typed); ok {
		tests = []func(string) bool{func(n string) bool { return n == exact }}
	}
	for _, test := range tests {
		if found := slices.DeleteFunc(slices.Clone(candidates), func(c T) bool { return !test(name(c)) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

func unquote(part string) (string, bool) {
	for _, mark := range []string{`"`, "`"} {
		if len(part) >= 2 && strings.HasPrefix(part, mark) && strings.HasSuffix(part, mark) {
			return strings.ReplaceAll(part[1:len(part)-1], mark+mark, mark), true
		}
	}
	return part, false
}

// splitOutsideQuotes splits at each separator that is not quoted, and trims the parts.
func splitOutsideQuotes(text string, separator byte) []string {
	var parts []string
	var open byte
	start := 0
	for i := range len(text) {
		switch c := text[i]; {
		case open != 0 && c == open:
			open = 0
		case open == 0 && (c == '"' || c == '`'):
			open = c
		case open == 0 && c == separator:
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}
