package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// rekeying is an ALTER TABLE that adds foreign keys, one of which is named Added.
type rekeying struct {
	Table, Quoted, Added string
	Clauses              []string
	Drops                []string // for a plain ALTER, which drops the keys in a statement of its own
}

// oldKeys holds the ALTER TABLE clauses for the foreign keys of an old table that is kept.
type oldKeys struct {
	Pins       string   // see [pinIndexes]
	Loose, Own []string // while it is kept, and when it is put back
}

// addKey returns the clause that adds k under a name, pointing at a quoted table.
func (b *builder) addKey(k foreignKey, name, parent string) string {
	clause := fmt.Sprintf("ADD CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s)",
		quote(name), quoteAll(k.columns), parent, quoteAll(k.parentColumns))
	// Spelling out the rule that a server reports by default would change what it reports.
	unspoken := "NO ACTION"
	if b.database.product == dialect.MariaDB {
		unspoken = "RESTRICT"
	}
	if k.onDelete != unspoken {
		clause += " ON DELETE " + k.onDelete
	}
	if k.onUpdate != unspoken {
		clause += " ON UPDATE " + k.onUpdate
	}
	return clause
}

func dropKey(name string) string { return "DROP FOREIGN KEY " + quote(name) }

// link plans the shadows' foreign keys. Each passes through three forms: loose while the copy runs, exact under
// a name of ours until the original is gone, and then under its own.
func (b *builder) link(shadows []*shadow) {
	var names []string
	for _, s := range shadows {
		for _, k := range s.table.foreignKeys {
			names = append(names, k.name)
		}
	}
	// InnoDB applies a table's foreign keys in the order of their names, and the outcome can depend on it.
	slices.Sort(names)

	for _, s := range shadows {
		if len(s.table.foreignKeys) == 0 {
			continue
		}
		s.Tighten = rekeying{Table: s.Shadow, Quoted: s.Shadow}
		s.Restore = rekeying{Table: s.Name, Quoted: s.Original}
		s.OldKeys = &oldKeys{Pins: strings.Join(pinIndexes(s.table), ", ")}
		for _, k := range s.table.foreignKeys {
			b.linkKey(s, k, slices.Index(names, k.name)+1, shadows)
		}
		const online = "ALGORITHM = INPLACE, LOCK = NONE"
		s.Tighten.Clauses = append(s.Tighten.Clauses, online)
		s.Restore.Clauses = append(s.Restore.Clauses, online)
	}
}

// linkKey plans one foreign key of a shadow, which has a rank among those of all the shadows.
func (b *builder) linkKey(s *shadow, k foreignKey, rank int, shadows []*shadow) {
	number := fmt.Sprintf("%04d_%d", rank, s.Number)
	looseName, exactName := b.own("loose")+number, b.own("key")+number
	finalParent := quote(k.database, k.parent)
	parent := finalParent
	if i := slices.IndexFunc(shadows, func(p *shadow) bool { return k.database == "" && p.Name == k.parent }); i >= 0 {
		parent = shadows[i].Shadow
	} else {
		s.pointsOutside = true
		// These must keep their place among the keys of tables that are not copied.
		if name := k.name; len(name) <= 64-len("_k")-len(b.id) {
			if b.Reversible() { // or the server would rename it with its table. ^ sorts next to _.
				name = strings.Replace(name, foreignKeyInfix, "_ibfk^", 1)
			}
			looseName, exactName = name+"_l"+b.id, name+"_k"+b.id
		}
	}

	if k.acts() {
		yielding := k // a row that missed a cascade must not hold on to its parent
		if !acting(k.onDelete) {
			yielding.onDelete = "CASCADE"
		}
		loose := k
		if s.Cyclic {
			loose = yielding
		}
		s.LooseKeys = append(s.LooseKeys, b.addKey(loose, looseName, parent))
		s.Tighten.Clauses = append(s.Tighten.Clauses, dropKey(looseName))
		s.OldKeys.Loose = append(s.OldKeys.Loose, b.addKey(yielding, looseName, parent))
	}
	s.Tighten.Added, s.Restore.Added = exactName, k.name
	s.Tighten.Clauses = append(s.Tighten.Clauses, b.addKey(k, exactName, parent))
	s.Restore.Clauses = append(s.Restore.Clauses, dropKey(exactName), b.addKey(k, k.name, finalParent))
	s.OldKeys.Own = append(s.OldKeys.Own, b.addKey(k, k.name, parent))
}
