package split

import (
	"context"
	"fmt"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

// sequence is one of the application's. Replication does not carry its value, so the target's would give the numbers
// that the copied rows have.
type sequence struct {
	name         string // quoted
	least, most  int64
	step         int64
	isAccessible bool
}

func (q *sequence) fields() []any { return []any{&q.name, &q.least, &q.most, &q.step, &q.isAccessible} }

func readSequences(ctx context.Context, m *placement.Member) (map[string]sequence, error) {
	const query = `
SELECT seqrelid::regclass::text, seqmin, seqmax, seqincrement,
       has_sequence_privilege(seqrelid, 'SELECT') AND has_sequence_privilege(seqrelid, 'UPDATE')
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
WHERE relpersistence <> 't' AND relnamespace <> 'snowkey'::regnamespace
  AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))`
	found := map[string]sequence{}
	err := dbconn.Each(ctx, dbconn.On(m.Session), query, (*sequence).fields, func(q sequence) { found[q.name] = q })
	return found, onShard(m, "read the sequences", err)
}

// checkSequences sets s.sequences to those of the target that could repeat a value of the source's.
func (s *split) checkSequences(ctx context.Context, problems *refusal.Problems) error {
	onSource, err := readSequences(ctx, s.source)
	if err != nil {
		return err
	}
	onTarget, err := readSequences(ctx, s.target)
	if err != nil {
		return err
	}
	s.sequences = nil
	for name, old := range onSource {
		q, exists := onTarget[name]
		switch {
		case !exists:
			return errSchemaChanged
		case q.least > old.most || q.most < old.least: // each shard has a range of its own
		case !q.isAccessible || !old.isAccessible:
			problems.Add("sequence "+name, "cannot be read and set", "grant SELECT and UPDATE on it, on both shards")
		case (q.step > 0) != (old.step > 0):
			problems.Add("sequence "+name, "rises on one shard and falls on the other", "make the two alike")
		default:
			s.sequences = append(s.sequences, q)
		}
	}
	return nil
}

// advanceSequences takes each of the target's sequences past the source's. It moves them by whole steps, so shards
// that interleave their values still do.
func (s *split) advanceSequences(ctx context.Context, on sessions) error {
	if len(s.sequences) == 0 {
		return nil
	}
	onSource, err := s.lastValues(ctx, on.source)
	if err != nil {
		return onShard(s.source, "read the sequences", err)
	}
	onTarget, err := s.lastValues(ctx, on.target)
	if err != nil {
		return onShard(s.target, "read the sequences", err)
	}
	var names []string
	var values []int64
	for i, q := range s.sequences {
		if steps := (onSource[i] - onTarget[i]) / q.step; steps > 0 {
			names = append(names, q.name)
			values = append(values, onTarget[i]+steps*q.step)
		}
	}
	const advance = "SELECT setval(name::regclass, last) FROM unnest($1::text[], $2::bigint[]) AS s (name, last)"
	_, err = on.target.ExecContext(ctx, advance, names, values)
	return onShard(s.target, "advance the sequences", err)
}

// lastValues returns, for each sequence, the value that is one step before its next.
func (s *split) lastValues(ctx context.Context, session *dbconn.Session) ([]int64, error) {
	reads := make([]string, len(s.sequences))
	for i, q := range s.sequences {
		reads[i] = fmt.Sprintf("(SELECT last_value - CASE WHEN is_called THEN 0 ELSE %d END FROM %s)", q.step, q.name)
	}
	return dbconn.Rows(ctx, dbconn.On(session), "SELECT unnest(ARRAY["+strings.Join(reads, ", ")+"])", dbconn.One[int64])
}
