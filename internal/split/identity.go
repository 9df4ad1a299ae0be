package split

import (
	"slices"
	"strings"
)

// identity is a replica identity: the columns of its old row that an UPDATE or a DELETE leaves in the WAL.
type identity string

const (
	primaryKey identity = "DEFAULT"
	noColumns  identity = "NOTHING"
	allColumns identity = "FULL"
	// usingIndex is followed by the index's name, unquoted.
	usingIndex = "USING INDEX "
)

// set returns the statement that gives a table the identity. It is safe for any text, since identities are stored.
func (i identity) set(table string) string {
	clause := string(i)
	if i != primaryKey && i != noColumns && i != allColumns {
		clause = usingIndex + quote(strings.TrimPrefix(clause, usingIndex))
	}
	return "ALTER TABLE ONLY " + table + " REPLICA IDENTITY " + clause
}

func (t table) currentIdentity() identity {
	if at := slices.IndexFunc(t.Keys, func(k key) bool { return k.Identity }); at >= 0 {
		return identity(usingIndex + t.Keys[at].Name)
	}
	switch t.IdentityKind {
	case "d":
		return primaryKey
	case "f":
		return allColumns
	}
	return noColumns // which is also how an identity behaves once its index has been dropped
}

// lookupKey returns the columns by which a subscriber finds a row of the table, or none if it compares them all.
func (t table) lookupKey() (columns []string) {
	for _, k := range t.Keys {
		if k.Identity {
			return k.Columns
		}
		if k.Primary {
			columns = k.Columns
		}
	}
	return columns
}

// neededColumns returns what the source's identity must have: the target's key, and the row filter's column. Without
// the latter, the server fails every UPDATE and DELETE of the table.
func (t table) neededColumns(onTarget table) []string {
	needed := onTarget.lookupKey()
	if needed == nil {
		return t.Columns
	}
	if t.shared() || slices.Contains(needed, t.By) {
		return needed
	}
	return append(slices.Clone(needed), t.By)
}

// chooseIdentity prefers an index, with which a change takes less WAL than with all columns.
func (t table) chooseIdentity(onTarget table) identity {
	if onTarget.lookupKey() == nil {
		return allColumns
	}
	needed := t.neededColumns(onTarget)
	for _, k := range t.Keys {
		lacksColumn := slices.ContainsFunc(needed, func(column string) bool { return !slices.Contains(k.Columns, column) })
		switch {
		case lacksColumn || slices.ContainsFunc(k.Columns, t.isGenerated):
		case k.Primary && t.currentIdentity() == primaryKey:
			return primaryKey
		default:
			return identity(usingIndex + k.Name)
		}
	}
	return allColumns
}

func (t table) isGenerated(column string) bool { return slices.Contains(t.Generated, column) }
