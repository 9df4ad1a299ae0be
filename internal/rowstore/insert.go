package rowstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

const (
	// Larger statements are no faster.
	maxChunkRows  = 1000
	maxChunkBytes = 4 << 20
)

// AssignID gives a row an ID, unless it has one.
func (t *Table[R, K]) AssignID(row *R) error {
	if row == nil {
		return errors.New("the row is nil")
	}
	return t.assignIDs(1, func(int) *R { return row })
}

// assignChunk gives IDs to the first rows. A generator makes only so many in a tick, so taking them a chunk at a
// time, while the server works, spares the wait that taking all of them at once would cause.
func (t *Table[R, K]) assignChunk(rows []R) error {
	return t.assignIDs(min(len(rows), maxChunkRows), func(i int) *R { return &rows[i] })
}

func (t *Table[R, K]) assignIDs(count int, row func(int) *R) error {
	missing := 0
	for i := range count {
		if err := t.checkBucket(row(i)); err != nil {
			return err
		}
		if t.ID(row(i)) == 0 {
			missing++
		}
	}
	if missing == 0 {
		return nil
	}
	if t.gen == nil {
		return errors.New("a row has no ID, and the table was opened without a generator")
	}
	ids := make([]int64, missing)
	if err := t.gen.Fill(ids); err != nil {
		return fmt.Errorf("make IDs: %w", err)
	}
	for i := range count {
		if key := t.keyField(row(i)); key.Int() == 0 {
			key.SetInt(t.inBucket(ids[0], row(i)))
			ids = ids[1:]
		}
	}
	return nil
}

// Insert stores one row.
func (t *Table[R, K]) Insert(ctx context.Context, row *R) error {
	args, err := t.prepareRow(row)
	if err != nil {
		return t.fail("insert into", err)
	}
	if router, routes := t.session.(Router); routes {
		err = router.InsertHeld(ctx, t.insertSelect, args)
	} else {
		_, err = t.session.Exec(ctx, t.insertStatement(1), args...)
	}
	return t.fail("insert into", err)
}

func (t *Table[R, K]) prepareRow(row *R) ([]any, error) {
	if err := t.AssignID(row); err != nil {
		return nil, err
	}
	args := t.appendValues(make([]any, 0, len(t.model.written)), row)
	return args, t.checkSize(sizeOfAll(args))
}

// InsertMany stores all of the rows or none.
func (t *Table[R, K]) InsertMany(ctx context.Context, rows []R) error {
	return t.fail("insert into", t.insertMany(ctx, rows))
}

func (t *Table[R, K]) insertMany(ctx context.Context, rows []R) error {
	if len(rows) == 0 {
		return nil
	}
	if !t.server.Transactional {
		return errors.New("its storage engine has no transactions, so a failure would keep some rows; use InnoDB")
	}
	if copier, copies := t.session.(Copier); copies && t.server.TakesCopy {
		return t.copyRows(ctx, copier, rows)
	}
	args, count, err := t.nextChunk(nil, rows)
	if err != nil {
		return err
	}
	statement, statementRows := t.insertStatement(count), count
	if count == len(rows) { // one statement is atomic by itself
		_, err := t.session.Exec(ctx, statement, args...)
		return err
	}
	return t.session.Atomically(ctx, func(tx Session) error {
		for count > 0 {
			if count != statementRows {
				statement, statementRows = t.insertStatement(count), count
			}
			if _, err := tx.Exec(ctx, statement, args...); err != nil {
				return err
			}
			rows = rows[count:]
			if args, count, err = t.nextChunk(args, rows); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *Table[R, K]) copyRows(ctx context.Context, copier Copier, rows []R) error {
	table := []string{t.name}
	if t.schema != "" {
		table = []string{t.schema, t.name}
	}
	var (
		values []any
		idErr  error
	)
	err := copier.Copy(ctx, table, names(t.model.written), len(rows), func(i int) ([]any, error) {
		if i%maxChunkRows == 0 {
			idErr = t.assignChunk(rows[i:])
		}
		values = t.appendValues(values[:0], &rows[i])
		return values, idErr
	})
	return cmp.Or(idErr, err) // the server's echo of idErr would not match errors.Is
}

// nextChunk returns the values of as many of the first rows as one statement may hold, in buffer's storage.
func (t *Table[R, K]) nextChunk(buffer []any, rows []R) (args []any, count int, err error) {
	width, parameters := len(t.model.written), t.can.MaxParameters
	rows = rows[:min(len(rows), maxChunkRows, parameters/width)]
	if err := t.assignChunk(rows); err != nil {
		return nil, 0, err
	}
	// A driver that writes values into the statement may double their size by escaping.
	room := min(maxChunkBytes, t.server.MaxPacket/2-packetOverhead)
	args = slices.Grow(buffer[:0], len(rows)*width)
	for ; count < len(rows); count++ {
		args = t.appendValues(args, &rows[count])
		size := sizeOfAll(args[count*width:])
		if err := t.checkSize(size); err != nil {
			return nil, 0, fmt.Errorf("ID %d: %w", t.ID(&rows[count]), err)
		}
		if room -= size; room < 0 && count > 0 {
			break
		}
	}
	return args[:count*width], count, nil
}

// checkSize refuses a row that MySQL would answer by closing the connection, and the transaction with it.
func (t *Table[R, K]) checkSize(size int) error {
	if size > t.server.MaxPacket-packetOverhead {
		return fmt.Errorf("the row holds about %d bytes, and the server takes %d at once; raise max_allowed_packet",
			size, t.server.MaxPacket)
	}
	return nil
}

func (t *Table[R, K]) appendValues(args []any, row *R) []any {
	value := reflect.ValueOf(row).Elem()
	// Every driver has a fast path for int64, and none for a type defined on it.
	args = append(args, value.FieldByIndex(t.model.written[0].field.Index).Int())
	for i := 1; i < len(t.model.written); i++ {
		args = append(args, value.FieldByIndex(t.model.written[i].field.Index).Interface())
	}
	return args
}

func (t *Table[R, K]) insertStatement(rows int) string {
	width := len(t.model.written)
	text := []byte(t.insertPrefix + "VALUES (")
	for n := range rows * width {
		switch {
		case n%width > 0:
			text = append(text, ',')
		case n > 0:
			text = append(text, "),("...)
		}
		text = append(text, t.engine.Placeholder(n+1)...)
	}
	return string(append(text, ')'))
}
