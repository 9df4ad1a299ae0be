package rowstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
)

// Upsert inserts a row or, if one is stored with the same values in the columns on, updates that one's columns
// other than keep. It sets the row's ID to the stored one.
func (t *Table[R, K]) Upsert(ctx context.Context, row *R, on, keep []string) error {
	return t.fail("upsert into", t.upsert(ctx, row, on, keep))
}

func (t *Table[R, K]) upsert(ctx context.Context, row *R, on, keep []string) error {
	if t.server.Foreign {
		return errors.New("it is a foreign table, or has one as a partition, and PostgreSQL cannot update those on a " +
			"conflict; upsert on the server that holds the rows, as Shards.For does")
	}
	update, err := t.columnsToUpdate(on, keep)
	if err != nil {
		return err
	}
	if err := t.checkOneShard(on); err != nil {
		return err
	}
	args, err := t.prepareRow(row)
	if err != nil {
		return err
	}
	stored := t.ID(row)
	if !t.can.ConflictTarget {
		err = t.upsertOnDuplicateKey(ctx, args, on, update, &stored)
	} else {
		err = t.upsertOnConflict(ctx, args, on, update, &stored)
	}
	if err == nil {
		t.keyField(row).SetInt(stored)
	}
	return err
}

// checkOneShard refuses columns by which vtgate could not find the stored row.
func (t *Table[R, K]) checkOneShard(on []string) error {
	key := t.model.all[0].name
	if t.hasParent() {
		return t.vindexes.CheckUpsert(on, key, t.model.bucket.name)
	}
	return t.vindexes.CheckUpsert(on, key, key)
}

func (t *Table[R, K]) columnsToUpdate(on, keep []string) ([]string, error) {
	if len(on) == 0 {
		return nil, errors.New("no column is named to find the stored row by; set Conflict.On")
	}
	written, named := names(t.model.written), slices.Concat(on, keep)
	for _, name := range named {
		if !slices.Contains(written, name) {
			return nil, fmt.Errorf("%q is not among the columns that a row writes: %s",
				name, strings.Join(written, ", "))
		}
	}
	if bucket := t.model.bucket.name; t.hasParent() && !slices.Contains(on, bucket) && !slices.Contains(keep, bucket) {
		return nil, fmt.Errorf("the stored row could be another tenant's, and a row cannot change its bucket; "+
			"find it by a unique index that includes %q, or name that column in Conflict.Keep", bucket)
	}
	return slices.DeleteFunc(written[1:], func(name string) bool { return slices.Contains(named, name) }), nil
}

func (t *Table[R, K]) upsertOnConflict(ctx context.Context, args []any, on, update []string, stored *int64) error {
	var assignments []string
	for _, name := range update {
		assignments = append(assignments, t.engine.Quote(name)+" = excluded."+t.engine.Quote(name))
	}
	if len(update) == 0 { // DO NOTHING would return no row
		assignments = []string{t.engine.Quote(on[0]) + " = " + t.engine.Quote(t.name, on[0])}
	}
	statement := t.insertStatement(1) + " ON CONFLICT (" + t.quoteList(on) + ") DO UPDATE SET " +
		strings.Join(assignments, ", ") + " RETURNING " + t.quotedKey()
	return dbconn.Row(ctx, t.session, statement, args, stored)
}

const mysqlSubqueryHasManyRows = 1242

// upsertOnDuplicateKey makes MySQL behave as ON CONFLICT does. Left alone, it would insert a second row if the
// columns have no unique index, and overwrite an unrelated row that collides on another index.
func (t *Table[R, K]) upsertOnDuplicateKey(ctx context.Context, args []any, on, update []string, stored *int64) error {
	isOn := func(index []string) bool {
		return len(index) == len(on) && !slices.ContainsFunc(index, func(indexed string) bool {
			return !slices.ContainsFunc(on, func(name string) bool { return t.sameColumn(name, indexed) })
		})
	}
	if !slices.ContainsFunc(t.server.UniqueKeys, isOn) {
		return fmt.Errorf("it had no unique index on exactly (%s) when it was opened", t.quoteList(on))
	}
	if t.countsOtherColumn() {
		return errors.New("a column other than the key is AUTO_INCREMENT, so the server cannot report the stored ID")
	}
	alias, proposed := " AS snowkey_new", "snowkey_new.%s"
	if !t.can.InsertAlias {
		alias, proposed = "", "VALUES(%s)"
	}
	pairs := func(columns []string) (list []string) {
		for _, name := range columns {
			list = append(list, t.engine.Quote(t.name, name)+" = "+fmt.Sprintf(proposed, t.engine.Quote(name)))
		}
		return list
	}
	guard, err := t.upsertGuard(strings.Join(pairs(on), " AND "))
	if err != nil {
		return err
	}
	statement := t.insertStatement(1) + alias + " ON DUPLICATE KEY UPDATE " +
		strings.Join(append([]string{guard}, pairs(update)...), ", ")

	result, err := t.session.Exec(ctx, statement, args...)
	if dialect.MySQLNumber(err) == mysqlSubqueryHasManyRows {
		return fmt.Errorf("the row is a duplicate of another on a unique index other than (%s)", t.quoteList(on))
	}
	if err != nil {
		return err
	}
	// The server reports LAST_INSERT_ID's argument after an update, and after an insert zero or the value of the
	// AUTO_INCREMENT column. The count cannot tell the two apart: with clientFoundRows, an unchanged row is 1 too.
	id, err := result.LastInsertId()
	if id != 0 {
		*stored = id
	}
	return err
}

// upsertGuard returns an assignment that changes nothing. It has the server report the stored key if matches is true of
// the stored row, and otherwise fails. A statement has no way to raise an error but to run into one: here, a subquery
// with two rows.
func (t *Table[R, K]) upsertGuard(matches string) (string, error) {
	key := t.engine.Quote(t.name, t.model.all[0].name)
	switch at := slices.IndexFunc(t.model.written, func(c column) bool { return !t.vindexes.Include(c.name) }); at {
	case 0:
		return fmt.Sprintf("%s = IF(%s, LAST_INSERT_ID(%[1]s), (SELECT 1 UNION ALL SELECT 2))", key, matches), nil
	case -1:
		return "", errors.New("every column is in a vindex, and vtgate lets an upsert assign to none of those; insert instead")
	default: // the NULLs leave the column's type as it is
		other := t.engine.Quote(t.name, t.model.written[at].name)
		return fmt.Sprintf("%s = IF(%s AND LAST_INSERT_ID(%s) = %[3]s, %[1]s, (SELECT NULL UNION ALL SELECT NULL))",
			other, matches, key), nil
	}
}
