package rowstore

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/keyset"
)

// Lookup returns the rows that have the IDs, in order of ID.
func (t *Table[R, K]) Lookup(ctx context.Context, ids []K) ([]R, error) {
	rows := []R{}
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), maxChunkRows) {
		condition, args := t.keyIn(chunk)
		condition += t.andInScope(&args)
		err := t.eachRow(ctx, t.selectPrefix, condition+" ORDER BY "+t.quotedKey(), args, 0,
			func(row *R, _ []keyset.Value) { rows = append(rows, *row) })
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (t *Table[R, K]) keyIn(ids []K) (condition string, args []any) {
	if !t.can.Arrays || len(ids) == 1 {
		for _, id := range ids {
			args = append(args, int64(id))
		}
		return t.quotedKey() + " IN (" + t.engine.Placeholder(1) + strings.Repeat(",?", len(ids)-1) + ")", args
	}
	// One statement for lists of any length, with the array as text, which every driver and mode can send.
	array := []byte{'{'}
	for _, id := range ids {
		array = append(strconv.AppendInt(array, int64(id), 10), ',')
	}
	array[len(array)-1] = '}'
	return t.quotedKey() + " = ANY($1::bigint[])", []any{string(array)}
}

// eachRow runs a query for the model's columns, followed by so many sort values. The query is in two parts, between
// which a condition can go. What it hands to each is valid only during the call.
func (t *Table[R, K]) eachRow(
	ctx context.Context, prefix, rest string, args []any, sortColumns int, each func(*R, []keyset.Value),
) error {
	var row, zero R
	dest := make([]any, len(t.model.all))
	for i, c := range t.model.all {
		pointer := reflect.ValueOf(&row).Elem().FieldByIndex(c.field.Index).Addr()
		if i == 0 {
			pointer = pointer.Convert(reflect.TypeFor[*int64]()) // which pgx fills without allocating
		}
		dest[i] = pointer.Interface()
	}
	values := make([]keyset.Value, sortColumns)
	for i := range values {
		dest = append(dest, &values[i])
	}
	read := func(scan dbconn.Scan) error {
		row = zero // or rows could share a map or a slice
		err := scan(dest...)
		each(&row, values)
		return err
	}
	if router, routes := t.session.(Router); routes {
		return t.fail("read", router.QueryHeld(ctx, prefix, rest, args, read))
	}
	return t.fail("read", t.session.Query(ctx, prefix+rest, args, read))
}
