package readonly

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
)

// Query implements [dbconn.Querier].
func (s *Session) Query(ctx context.Context, query string, args []any, each func(dbconn.Scan) error) error {
	tx, release, err := s.isolate(ctx)
	if err != nil {
		return err
	}
	defer release()
	query = s.withHints(query)
	if s.Engine.Capabilities().Embedded { // no server keeps time for it
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	if s.Engine.Capabilities().CostlyPreparing && len(args) == 0 {
		return dbconn.On(tx).Query(ctx, query, nil, each)
	}
	// Left to itself pgx would keep the statement for the life of the connection, which wastes the server's
	// memory and fails behind PgBouncer.
	statement, err := tx.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	defer statement.Close()
	rows, err := statement.QueryContext(ctx, args...) //nolint:rowserrcheck // Drain does
	if err != nil {
		return err
	}
	return dbconn.Drain(rows, each)
}

// Probe is a SELECT about one table or index, which [Gather] runs together with others of the same shape.
type Probe[T any] struct {
	SQL   string
	Bytes int64 // about how much it reads, if that is more than a few pages
	// Done receives the probe's rows, or its own failure.
	Done func(rows []T, err error)
	// Stream, if set, is called at the start of each attempt. What it returns gets the rows in place of Done.
	Stream func() func(T)
}

// A batch stays under SQLite's 500 terms in a compound SELECT, takes few of PostgreSQL's shared lock
// slots, and reads little enough that a timeout meant for one table's scan suits it.
const (
	batchProbes = 200
	batchBytes  = DefaultScanLimit
)

// Gather runs probes in few statements. A table that is locked, forbidden or gone fails only its own
// probe; Gather itself fails only if the session does.
func Gather[T any](ctx context.Context, s *Session, probes []Probe[T], fields func(*T) []any) error {
	for len(probes) > 0 {
		size, bytes := 1, probes[0].Bytes
		for ; size < min(len(probes), batchProbes) && bytes+probes[size].Bytes <= batchBytes; size++ {
			bytes += probes[size].Bytes
		}
		if err := gatherBatch(ctx, s, probes[:size], fields); err != nil {
			return err
		}
		probes = probes[size:]
	}
	return nil
}

func gatherBatch[T any](ctx context.Context, s *Session, probes []Probe[T], fields func(*T) []any) error {
	type tagged struct {
		probe int
		row   T
	}
	terms := make([]string, len(probes))
	grouped, sinks := make([][]T, len(probes)), make([]func(T), len(probes))
	for i, probe := range probes {
		terms[i] = fmt.Sprintf("SELECT %d, probe.* FROM (%s) AS probe", i, probe.SQL)
		if sinks[i] = func(row T) { grouped[i] = append(grouped[i], row) }; probe.Stream != nil {
			sinks[i] = probe.Stream()
		}
	}
	query := strings.Join(terms, "\nUNION ALL ")
	if s.Engine.Capabilities().Embedded { // whose driver can interrupt a query only until its first row
		query = "WITH snowkey_batch AS MATERIALIZED (" + query + ") SELECT * FROM snowkey_batch"
	}
	err := dbconn.Each(ctx, s, query,
		func(t *tagged) []any { return append([]any{&t.probe}, fields(&t.row)...) },
		func(t tagged) { sinks[t.probe](t.row) })
	if err == nil {
		for i, probe := range probes {
			probe.Done(grouped[i], nil)
		}
		return nil
	}
	if err := s.Alive(ctx); err != nil {
		return err
	}
	if len(probes) == 1 {
		probes[0].Done(nil, err)
		return nil
	}
	// One at a time, rather than by halves: each halving would wait out the same timeout again.
	for i := range probes {
		if err := gatherBatch(ctx, s, probes[i:i+1], fields); err != nil {
			return err
		}
	}
	return nil
}

// Denied reports whether a statement failed for want of a privilege.
func Denied(err error) bool {
	switch dialect.MySQLNumber(err) {
	case 1044, 1142, 1143, 1227:
		return true
	}
	return dialect.SQLState(err) == "42501"
}

// Reason says in a few words why a probe failed, in the same words for every table where it can.
func Reason(err error) string {
	state, number := dialect.SQLState(err), dialect.MySQLNumber(err)
	switch {
	case state == "55P03" || number == 1205:
		return "another session holds a lock"
	case state == "57014" || number == 3024 || number == 1969 || errors.Is(err, context.DeadlineExceeded):
		return "the statement timed out"
	case Denied(err):
		return "permission was denied"
	}
	return err.Error()
}
