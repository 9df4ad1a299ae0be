package model

import (
	"slices"
	"strings"
	"unicode"
)

// Suspect is a narrow column that looks like a reference, though nothing declares one.
type Suspect struct {
	Column ColumnName
	// Parent is the table that its name suggests. It is zero for the ID of a polymorphic pair.
	Parent Name
}

// String describes the suspect with the flag that would declare it.
func (s Suspect) String() string {
	if s.Parent == (Name{}) {
		return s.Column.String() + " (beside a type column: --ref " + s.Column.String() + "=PARENT)"
	}
	return s.Column.String() + " (--ref " + s.Column.String() + "=" + s.Parent.String() + ")"
}

func (s Schema) suspects(families []Family, links links) []Suspect {
	if len(families) == 0 {
		return nil
	}
	parents := map[string]Name{} // by the name that a reference to each would have
	for _, family := range families {
		for _, name := range referenceNames(family.Key) {
			if _, taken := parents[name]; !taken {
				parents[name] = family.Key.Table
			}
		}
	}
	var suspects []Suspect
	for _, table := range s.Tables {
		for _, column := range table.Columns {
			name := ColumnName{table.Name, column.Name}
			isKey := slices.ContainsFunc(families, func(f Family) bool { return f.Key == name })
			if !column.Narrow || column.Source != NoSource || isKey || len(links.parents[name]) > 0 {
				continue
			}
			if parent, ok := table.suspectedParent(column.Name, parents); ok {
				suspects = append(suspects, Suspect{name, parent})
			}
		}
	}
	return suspects
}

func (t Table) suspectedParent(column string, parents map[string]Name) (Name, bool) {
	parts := words(column)
	for i := range parts { // billing_customer_id, then customer_id
		if parent, ok := parents[strings.TrimSuffix(strings.Join(parts[i:], ""), "s")]; ok {
			return parent, true
		}
	}
	stem, isID := strings.CutSuffix(strings.Join(parts, ""), "id")
	return Name{}, isID && stem != "" && slices.ContainsFunc(t.Columns, func(c Column) bool {
		return strings.Join(words(c.Name), "") == stem+"type"
	})
}

// referenceNames returns the likely names of a reference to key, in lower case and without separators.
func referenceNames(key ColumnName) []string {
	table := strings.Join(words(key.Table.Table), "")
	names := []string{table + "id"}
	for _, ending := range [][2]string{{"s", ""}, {"es", ""}, {"ies", "y"}, {"people", "person"}} {
		if stem, ok := strings.CutSuffix(table, ending[0]); ok && stem+ending[1] != "" {
			names = append(names, stem+ending[1]+"id")
		}
	}
	if column := strings.Join(words(key.Column), ""); column != "id" && column != "" {
		names = append(names, column)
	}
	return names
}

// words splits snake_case and CamelCase alike.
func words(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return r == '_' || r == ' ' })
}
