package merge

import (
	"context"
	"fmt"

	"github.com/snowkey-go/snowkey/migrations/merge/internal/engine"
)

// settle brings up to date what PostgreSQL derives from the rows, as a restore from a dump would.
func (r *run) settle(ctx context.Context) error {
	for _, t := range r.plan.Tables {
		for _, c := range t.Columns {
			if c.Sequence == "" || c.Rewritten() || c.Class != engine.Integer {
				continue
			}
			// Its next value must be above the values that were kept.
			_, err := r.control.ExecContext(ctx, fmt.Sprintf(`
				SELECT setval(seqrelid, highest) FROM pg_sequence, (SELECT max(%s) AS highest FROM %s) kept
				WHERE seqrelid = $1::text::regclass AND seqincrement > 0
				  AND highest >= coalesce(pg_sequence_last_value(seqrelid), seqstart)`,
				r.engine.Quote(c.Name), t.Def.SQL), c.Sequence)
			if err != nil {
				return fmt.Errorf("advance the sequence of %s.%s: %w", t.Name, c.Name, err)
			}
		}
	}
	views, err := r.sources[0].MaterializedViews(ctx)
	if err != nil {
		return fmt.Errorf("source 1: %w", err)
	}
	for _, view := range views {
		// The rows are right without it, and the view may be missing or have another owner.
		if err := r.control.Exec(ctx, "REFRESH MATERIALIZED VIEW "+view); err != nil {
			r.report.Notes = append(r.report.Notes,
				fmt.Sprintf("materialized view %s was not refreshed: %v", view, err))
		}
	}
	return nil
}
