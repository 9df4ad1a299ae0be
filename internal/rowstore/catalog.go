package rowstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/vitess"
)

// describe asks the server about the table, and requires that it fits the model.
func (t *Table[R, K]) describe(ctx context.Context) (err error) {
	if t.name == "" {
		return errors.New("the table's name is empty")
	}
	t.server, err = catalog.LoadTarget(ctx, t.session, t.engine, catalog.Name{Schema: t.schema, Table: t.name})
	if err != nil {
		return err
	}
	if err := t.checkColumns(t.server.Columns); err != nil || !t.can.Keyspaces {
		return err
	}
	t.vindexes, err = vitess.ReadVindexes(ctx, t.session, t.quoted())
	return err
}

func (t *Table[R, K]) checkColumns(found []catalog.TargetColumn) error {
	if len(found) == 0 {
		return errors.New("there is no such table, or this account may not use it; " +
			"the name is taken exactly as written, and a schema goes in WithSchema")
	}
	for i, c := range t.model.all {
		at := slices.IndexFunc(found, func(f catalog.TargetColumn) bool { return t.sameColumn(f.Name, c.name) })
		if at < 0 {
			return fmt.Errorf("it has no column %q for the field %s; tag the field `db:\"name\"`, or `db:\"-\"` to "+
				"leave it out", c.name, c.field.Name)
		}
		// A narrower key overflows, and MySQL compares a text one with an integer as floating-point numbers.
		dataType := found[at].Type
		if i == 0 && !found[at].HoldsIDs {
			return fmt.Errorf("its key %q has the type %s, and IDs need a bigint; "+
				"`snowkey migrate` can widen an integer key", c.name, dataType)
		}
	}
	return nil
}

func (t *Table[R, K]) sameColumn(a, b string) bool {
	return a == b || t.can.FoldsColumnNames && strings.EqualFold(a, b)
}

// countsOtherColumn reports whether AUTO_INCREMENT is on a column that is not the key.
func (t *Table[R, K]) countsOtherColumn() bool {
	return slices.ContainsFunc(t.server.Columns, func(c catalog.TargetColumn) bool {
		return c.AutoIncrement && !t.sameColumn(c.Name, t.model.all[0].name)
	})
}
