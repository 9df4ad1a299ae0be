package plan

import (
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/migrations/internal/model"
	"github.com/snowkey-go/snowkey/migrations/merge/internal/engine"
)

// maxRewritten keeps the final check within the 61 tables that MySQL can join.
const maxRewritten = 60

// link says that one column holds values of another.
type link struct{ child, parent model.ColumnName }

func linksOf(t *engine.Table) []link {
	var links []link
	for _, key := range t.ForeignKeys {
		for i, column := range key.Columns {
			l := link{
				child:  model.ColumnName{Table: model.Name(t.Name), Column: column},
				parent: model.ColumnName{Table: model.Name(key.Parent), Column: key.ParentColumns[i]},
			}
			if l.child != l.parent { // as the shared half of a composite self-reference is
				links = append(links, l)
			}
		}
	}
	return links
}

func display(name model.ColumnName) string {
	return engine.Name(name.Table).String() + "." + name.Column
}

// column returns nil for one that is not copied.
func (b *builder) column(name model.ColumnName) *Column {
	if t := b.tables[engine.Name(name.Table)]; t != nil {
		return t.Column(name.Column)
	}
	return nil
}

func (b *builder) parentOf(name model.ColumnName) *Table {
	if c := b.column(name); c != nil {
		return c.Parent
	}
	return nil
}

// link gathers the references. The target's own have no say, since an earlier attempt may have dropped them.
func (b *builder) link() {
	seen := map[link]bool{}
	for _, t := range b.plan.Tables {
		for _, source := range b.sources {
			for _, l := range linksOf(source[t.Def.Name]) {
				if !seen[l] {
					seen[l], b.links = true, append(b.links, l)
				}
			}
		}
	}
	for _, ref := range b.Refs {
		if ref.TypeColumn == "" {
			if l, ok := b.resolve(ref); ok {
				b.links = append(b.links, l)
			}
		}
	}
}

func (b *builder) resolve(ref Ref) (link, bool) {
	child, err := b.outline.FindColumn(ref.Child)
	if !b.ok(err) {
		return link{}, false
	}
	if b.column(child) == nil {
		b.problems.Add(display(child), "is declared as a reference, but is not copied", "leave that declaration out")
		return link{}, false
	}
	if ref.Parent == "" && ref.TypeColumn != "" {
		return link{child: child}, true
	}
	key, err := b.outline.Resolve(model.Ref{Child: ref.Child, Parent: ref.Parent})
	if !b.ok(err) {
		return link{}, false
	}
	return link{child, model.ColumnName{Table: key.Parent, Column: key.ParentColumns[0]}}, true
}

// chooseKeys finds the keys that get new values: those that a counter filled. Any other may be a natural
// key, such as a year, and changes only on request.
func (b *builder) chooseKeys() {
	rekey, keep := b.find(b.Rekey...), b.find(b.KeepKeys...)
	for _, t := range b.plan.Tables {
		forced := rekey[t.Def.Name]
		if t.Shared || keep[t.Def.Name] {
			if forced {
				b.problems.Add(t.Name, "is named by --rekey, and by --shared or --keep-keys", "choose one")
			}
			continue
		}
		keys := slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool { return !b.isKey(t, c, forced) })
		switch {
		case len(keys) == 1:
			t.Key, keys[0].Parent = keys[0], t
		case len(keys) > 1:
			b.problems.Add(t.Name, "has several auto-increment columns that could be its key",
				"make one of them its primary key, or pass --keep-keys")
		case forced:
			b.problems.Add(t.Name, "has no integer key of one column", "leave it out of --rekey")
		}
	}
}

func (b *builder) isKey(t *Table, c *Column, forced bool) bool {
	primary := t.PrimaryKey
	if c.Class != engine.Integer || len(primary) > 0 && !slices.Contains(primary, c.Name) {
		return false
	}
	if forced && len(primary) == 1 {
		return true
	}
	name := model.ColumnName{Table: model.Name(t.Def.Name), Column: c.Name}
	return (c.Counter || b.counted(name)) && !b.linked(name)
}

// linked reports whether the column refers to another.
func (b *builder) linked(name model.ColumnName) bool {
	return slices.ContainsFunc(b.links, func(l link) bool { return l.child == name })
}

// counted reports whether a counter fills the column on any source.
func (b *builder) counted(name model.ColumnName) bool {
	return slices.ContainsFunc(b.sources, func(source catalog) bool {
		t := source[engine.Name(name.Table)]
		if t == nil {
			return false
		}
		c, _ := t.Column(name.Column)
		return c.Counter
	})
}

// addKept records a reference for testing, if its parent's keys stay.
func (b *builder) addKept(l link, typeColumn *Column, typeValue string) {
	t, parent := b.tables[engine.Name(l.child.Table)], b.tables[engine.Name(l.parent.Table)]
	ref := KeptRef{b.column(l.child), typeColumn, typeValue, parent, b.column(l.parent)}
	switch {
	case parent == nil && len(b.sources) > 1 && b.counted(l.parent):
		b.problems.Add(display(l.child), "refers to "+display(l.parent)+", which is skipped, and whose keys may stand "+
			"for other rows on each source",
			"merge that table, with --shared if it is the same everywhere, or skip both")
	case ref.Column != nil && ref.ParentColumn != nil && !ref.ParentColumn.Rewritten() &&
		!slices.Contains(t.KeptRefs, ref):
		t.KeptRefs = append(t.KeptRefs, ref)
	}
}

// follow carries each new key along the references to it, however many steps away.
func (b *builder) follow() {
	for spreading := true; spreading; {
		spreading = false
		for _, l := range b.links {
			child, parent := b.column(l.child), b.parentOf(l.parent)
			if child != nil && child.Parent == nil && parent != nil {
				child.Parent, spreading = parent, true
			}
		}
	}
	for _, ref := range b.Refs {
		if ref.TypeColumn != "" {
			b.addPolymorphic(ref)
		} else if l, ok := b.resolve(ref); ok {
			b.addKept(l, nil, "")
		}
	}
	for _, l := range b.links {
		// With --keep-keys, a row that dangles on one source could meet a parent from another.
		if b.counted(l.parent) && (b.column(l.parent) == nil || !b.tables[engine.Name(l.parent.Table)].Shared) {
			b.addKept(l, nil, "")
		}
	}
	for _, sentinel := range b.Sentinels {
		b.addSentinel(sentinel)
	}
	for _, l := range b.links {
		b.requireAgreement(l)
	}
	for _, t := range b.plan.Tables {
		for _, l := range linksOf(t.Def) {
			b.requireAgreement(l)
		}
		b.requireRewritable(t)
	}
}

// requireAgreement requires that both ends of a reference change in the same way.
func (b *builder) requireAgreement(l link) {
	child, parent := b.column(l.child), b.column(l.parent)
	switch {
	case child != nil && child.TypeColumn != nil || parent != nil && parent.TypeColumn != nil:
		b.problems.Add(display(l.child), "refers to "+display(l.parent)+", and one of them is also polymorphic",
			"declare each column in one way only")
	case b.parentOf(l.child) == b.parentOf(l.parent):
	case child == nil:
		b.problems.Add(display(l.child), "is generated, and refers to keys that will change",
			"make it an ordinary column, or name its parent with --keep-keys")
	default:
		b.problems.Add(display(l.child), fmt.Sprintf("would get %s, but refers to %s, which would get %s",
			describeKeys(child.Parent), display(l.parent), describeKeys(b.parentOf(l.parent))),
			"declare the missing reference with --ref, or name the tables with --keep-keys")
	}
}

func describeKeys(parent *Table) string {
	if parent == nil {
		return "no new values"
	}
	return "the new keys of " + parent.Name
}

func (b *builder) requireRewritable(t *Table) {
	rewritten := 0
	for _, c := range t.Columns {
		if !c.Rewritten() {
			continue
		}
		rewritten++
		if c.Class != engine.Integer && c.Class != engine.Text {
			b.problems.Add(t.Name+"."+c.Name, "has type "+c.Type+", and a reference must be an integer or text",
				"change its type in the sources and the target")
		}
		if t.Shared && len(b.sources) > 1 {
			b.problems.Add(t.Name+"."+c.Name, "is in a shared table, but refers to rows that differ by source",
				"share its parent too, or do not share "+t.Name)
		}
	}
	if rewritten > maxRewritten {
		b.problems.Add(t.Name, fmt.Sprintf("has %d columns to rewrite, and the limit is %d", rewritten, maxRewritten),
			"name some of their parents with --shared or --keep-keys")
	}
}

func (b *builder) addPolymorphic(ref Ref) {
	l, ok := b.resolve(ref)
	if !ok {
		return
	}
	typeName, err := b.outline.FindColumn(l.child.Table.String() + "." + ref.TypeColumn)
	if !b.ok(err) {
		return
	}
	c, typeColumn, parent := b.column(l.child), b.column(typeName), b.parentOf(l.parent)
	earlier, repeated := c.Parents[ref.TypeValue]
	switch {
	case typeColumn == nil || typeColumn == c || typeColumn.Rewritten():
		b.problems.Add(display(typeName), "is generated or is itself rewritten, so it cannot be a type column",
			"name another; if it refers to a table of types, name that table with --shared")
	case c.Parent != nil || c.TypeColumn != nil && c.TypeColumn != typeColumn || repeated && earlier != parent:
		b.problems.Add(display(l.child), "is declared in ways that contradict each other",
			"give it one type column, and each type one parent")
	case c.TypeColumn == nil:
		c.TypeColumn, c.Parents = typeColumn, map[string]*Table{ref.TypeValue: parent}
	default:
		c.Parents[ref.TypeValue] = parent
	}
	b.addKept(l, typeColumn, ref.TypeValue)
}

func (b *builder) addSentinel(sentinel Sentinel) {
	name, err := b.outline.FindColumn(sentinel.Column)
	if !b.ok(err) {
		return
	}
	c, t := b.column(name), b.tables[engine.Name(name.Table)]
	if c == nil || c == t.Key ||
		!c.Rewritten() && !slices.ContainsFunc(t.KeptRefs, func(ref KeptRef) bool { return ref.Column == c }) {
		b.problems.Add(display(name), "has a sentinel, but is not a reference",
			"declare it with --ref, or leave the sentinel out")
		return
	}
	if at, found := slices.BinarySearch(c.Sentinels, sentinel.Value); !found {
		c.Sentinels = slices.Insert(c.Sentinels, at, sentinel.Value)
	}
}

func (b *builder) findSuspects() {
	var defs []*engine.Table
	var keyed []string
	for _, t := range b.plan.Tables {
		defs = append(defs, b.sources[0][t.Def.Name])
		if t.Key != nil {
			keyed = append(keyed, model.Name(t.Def.Name).String())
		}
	}
	if len(keyed) == 0 {
		return
	}
	outline := Outline(defs)
	for _, l := range b.links {
		if b.column(l.child) != nil && b.column(l.child).Class == engine.Integer {
			outline.ForeignKeys = append(outline.ForeignKeys, model.ForeignKey{
				Child: l.child.Table, ChildColumns: []string{l.child.Column},
				Parent: l.parent.Table, ParentColumns: []string{l.parent.Column},
			})
		}
	}
	selection, _ := outline.Select(keyed, nil) // its objections are to a migration, not to a merge
	for _, suspect := range selection.Suspects {
		if c := b.column(suspect.Column); c != nil && !c.Rewritten() && !b.linked(suspect.Column) {
			flag := "--ref " + display(suspect.Column) + "=" + engine.Name(suspect.Parent).String()
			if suspect.Parent == (model.Name{}) {
				flag = "--poly"
			}
			b.plan.Notes = append(b.plan.Notes,
				display(suspect.Column)+" looks like a reference, but keeps its old values; if it is one, pass "+flag)
		}
	}
}
