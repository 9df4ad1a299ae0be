package merge

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/snowkey-go/snowkey/migrations/merge/internal/engine"
	"github.com/snowkey-go/snowkey/migrations/merge/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/merge/internal/spill"
)

// rewriter reads some columns of one source's table, and puts new IDs in place of old ones.
type rewriter struct {
	source  *source
	cache   *spill.Cache
	table   *plan.Table
	columns []*plan.Column // with the type column of each polymorphic one
	// unmapped is told of each reference that has no new ID.
	unmapped func(detail string)

	out    engine.Row
	digits []byte
}

func (w *rewriter) query() string {
	reads := make([]string, len(w.columns))
	for i, c := range w.columns {
		reads[i] = w.source.Read(c.Column)
	}
	return "SELECT " + strings.Join(reads, ", ") + " FROM " + w.table.Def.SQL + " t"
}

// rewrite returns nil if a reference cannot be mapped. Its result is valid until the next call.
func (w *rewriter) rewrite(row engine.Row) (engine.Row, error) {
	w.out, w.digits = append(w.out[:0], row...), w.digits[:0]
	whole := true
	for i, c := range w.columns {
		if !c.Rewritten() || row[i] == nil {
			continue
		}
		id, objection, err := w.newID(c, row[i], row)
		switch {
		case err != nil:
			return nil, err
		case objection != "":
			whole = false
			w.unmapped(fmt.Sprintf("%s has %s=%s, %s", w.name(row), c.Name, show(row[i]), objection))
		case id != unchanged:
			from := len(w.digits)
			w.digits = strconv.AppendInt(w.digits, id, 10)
			w.out[i] = w.digits[from:]
		}
	}
	if !whole {
		return nil, nil
	}
	return w.out, nil
}

// unchanged is no new ID: those are above every old key, and above zero.
const unchanged = 0

func (w *rewriter) newID(c *plan.Column, value []byte, row engine.Row) (id int64, objection string, err error) {
	old, notNumber := strconv.ParseInt(string(value), 10, 64)
	// Text such as 007 would not come back from the map as it was.
	isNumber := notNumber == nil && (c.Class == engine.Integer || strconv.FormatInt(old, 10) == string(value))
	isSentinel := isNumber && slices.Contains(c.Sentinels, old)

	parent := c.Parent
	if c.TypeColumn != nil {
		typeValue, declared := row[slices.Index(w.columns, c.TypeColumn)], false
		if typeValue != nil {
			parent, declared = c.Parents[strings.TrimRight(string(typeValue), " ")]
		}
		if !declared && !isSentinel {
			return 0, fmt.Sprintf("but no parent is declared for %s=%s", c.TypeColumn.Name, show(typeValue)), nil
		}
	}
	if parent == nil {
		return unchanged, "", nil
	}
	if !isNumber {
		return 0, "which is not a key of " + parent.Name, nil
	}
	id, found, err := w.cache.Find(w.source.maps[parent], old)
	switch {
	case isSentinel && found:
		return 0, "which is declared a sentinel but is also a key of " + parent.Name, err
	case isSentinel:
		return unchanged, "", err
	case !found:
		return 0, "and " + parent.Name + " has no such row there", err
	}
	return id, "", err
}

func (w *rewriter) name(row engine.Row) string {
	return nameRow(w.source.number, w.table, func(c *plan.Column) []byte { return row[slices.Index(w.columns, c)] })
}

// nameRow names a row for a message. A source of zero is unknown.
func nameRow(source int, t *plan.Table, value func(*plan.Column) []byte) string {
	var pairs []string
	for _, c := range t.Naming() {
		pairs = append(pairs, c.Name+"="+show(value(c)))
	}
	name := "row (" + strings.Join(pairs, ", ") + ")"
	if source > 0 {
		name = "source " + strconv.Itoa(source) + " " + name
	}
	return name
}

// show prints a value on one line, and cuts a long one short.
func show(value []byte) string {
	const limit = 100
	switch _, err := strconv.ParseInt(string(value), 10, 64); {
	case value == nil:
		return "NULL"
	case err == nil:
		return string(value)
	case !utf8.Valid(value):
		return "0x" + hex.EncodeToString(value[:min(len(value), limit/2)])
	case utf8.RuneCount(value) > limit:
		return fmt.Sprintf("%.*q…", limit, value)
	}
	return strconv.Quote(string(value))
}

func definitions(columns []*plan.Column) []engine.Column {
	defs := make([]engine.Column, len(columns))
	for i, c := range columns {
		defs[i] = c.Column
	}
	return defs
}
