package rowstore

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/keyset"
)

// Source returns a reader of the rows that meet a condition, which may be empty.
func (t *Table[R, K]) Source(where string, args []any) keyset.Source[R] {
	key, n := t.quotedKey(), len(args)
	prefix := t.selectPrefix
	if strings.TrimSpace(where) != "" {
		prefix += "(" + where + "\n) AND " // the line break ends a trailing comment
	}
	// Both bounds are always there: an optional one would make PostgreSQL's generic plan scan the table.
	prefix += key + " >= " + t.engine.Placeholder(n+1) + " AND " + key + " <= " + t.engine.Placeholder(n+2) +
		" ORDER BY " + key
	argsErr := t.checkArguments(where, n)
	return func(ctx context.Context, span keyset.Span) ([]R, error) {
		if argsErr != nil {
			return nil, t.fail("read", argsErr)
		}
		query := prefix
		if span.Descending {
			query += " DESC"
		}
		// With the limit as a parameter, a generic plan would expect to read a tenth of the table.
		query += " LIMIT " + strconv.Itoa(span.Limit)
		return t.appendRows(ctx, nil, query, append(slices.Clip(args), span.Min, span.Max))
	}
}

// markerOrText matches a parameter's marker, or else text in which one would mean nothing.
var markerOrText = regexp.MustCompile("(?s)'[^']*'|\"[^\"]*\"|`[^`]*`|--[^\n]*|/\\*.*?\\*/|\\w[\\w$]*|[$?]\\d*")

// checkArguments keeps a condition from taking a bound for one of its own arguments, or the reverse. The
// servers of the MySQL family count for themselves.
func (t *Table[R, K]) checkArguments(where string, given int) error {
	if t.engine.IsMySQLFamily() {
		return nil
	}
	used := 0
	for _, token := range markerOrText.FindAllString(where, -1) {
		number, err := strconv.Atoi(token[1:])
		switch isMarker := token[0] == '$' || token[0] == '?' && t.engine == dialect.SQLite; {
		case isMarker && err == nil:
			used = max(used, number)
		case isMarker && token == "?":
			used++
		}
	}
	if used != given {
		return fmt.Errorf("the condition has markers for %d arguments, and was given %d; %s writes the first as %s",
			used, given, t.engine.Product(), t.engine.Placeholder(1))
	}
	return nil
}

// Lookup returns the rows that have the IDs, in order of ID.
func (t *Table[R, K]) Lookup(ctx context.Context, ids []K) ([]R, error) {
	rows := []R{}
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), maxChunkRows) {
		condition, args := t.keyIn(chunk)
		var err error
		if rows, err = t.appendRows(ctx, rows, t.selectPrefix+condition+" ORDER BY "+t.quotedKey(), args); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (t *Table[R, K]) keyIn(ids []K) (condition string, args []any) {
	if t.engine != dialect.Postgres || len(ids) == 1 {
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

func (t *Table[R, K]) appendRows(ctx context.Context, rows []R, query string, args []any) ([]R, error) {
	var row, zero R
	dest := make([]any, len(t.model.all))
	for i, c := range t.model.all {
		pointer := reflect.ValueOf(&row).Elem().FieldByIndex(c.field.Index).Addr()
		if i == 0 {
			pointer = pointer.Convert(reflect.TypeFor[*int64]()) // which pgx fills without allocating
		}
		dest[i] = pointer.Interface()
	}
	err := t.session.Query(ctx, query, args, func(scan Scan) error {
		row = zero // or rows could share a map or a slice
		err := scan(dest...)
		rows = append(rows, row)
		return err
	})
	if err != nil {
		return nil, t.fail("read", err)
	}
	return rows, nil
}
