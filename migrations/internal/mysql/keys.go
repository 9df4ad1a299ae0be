package mysql

import (
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// rekeying is an ALTER TABLE that adds foreign keys, one of which is named Added.
type rekeying struct {
	Table, Quoted, Added string
	Clauses              []string
	Drops                []string // for a plain ALTER, which drops the keys in a statement of its own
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
		s.Tighten = rekeying{Table: s.Shadow, Quoted: s.Shadow}
		s.Restore = rekeying{Table: s.Name, Quoted: s.Original}
		for _, k := range s.table.foreignKeys {
			number := fmt.Sprintf("%04d_%d", slices.Index(names, k.name)+1, s.Number)
			looseName, exactName := b.own("loose")+number, b.own("key")+number
			finalParent := quote(k.database, k.parent)
			parent := finalParent
			isParent := func(p *shadow) bool { return k.database == "" && p.Name == k.parent }
			if i := slices.IndexFunc(shadows, isParent); i >= 0 {
				parent = shadows[i].Shadow
			} else {
				s.pointsOutside = true
				// These must keep their place among the keys of tables that are not copied.
				if len(k.name) <= 64-len("_k")-len(b.id) {
					looseName, exactName = k.name+"_l"+b.id, k.name+"_k"+b.id
				}
			}

			if loose := k; k.acts() {
				if s.Cyclic && !acting(k.onDelete) { // a row that missed a cascade must not hold on to its parent
					loose.onDelete = "CASCADE"
				}
				s.LooseKeys = append(s.LooseKeys, b.addKey(loose, looseName, parent))
				s.Tighten.Clauses = append(s.Tighten.Clauses, dropKey(looseName))
			}
			s.Tighten.Added, s.Restore.Added = exactName, k.name
			s.Tighten.Clauses = append(s.Tighten.Clauses, b.addKey(k, exactName, parent))
			s.Restore.Clauses = append(s.Restore.Clauses, dropKey(exactName), b.addKey(k, k.name, finalParent))
		}
		if len(s.table.foreignKeys) > 0 {
			const online = "ALGORITHM = INPLACE, LOCK = NONE"
			s.Tighten.Clauses, s.Restore.Clauses = append(s.Tighten.Clauses, online), append(s.Restore.Clauses, online)
		}
	}
}
