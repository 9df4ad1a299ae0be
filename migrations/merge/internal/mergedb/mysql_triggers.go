package mergedb

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/rowcopy"
)

// Obstacles lists the insert triggers, which can only be dropped. Foreign keys are off for the session.
func (m *mysql) Obstacles(ctx context.Context, tables []*Table) ([]Obstacle, error) {
	type row struct{ table, name string }
	rows, err := dbconn.Rows(ctx, m.s, `
		SELECT event_object_table, trigger_name FROM information_schema.triggers
		WHERE event_object_schema = DATABASE() AND event_manipulation = 'INSERT'
		ORDER BY event_object_table, action_timing, action_order`,
		func(r *row) []any { return []any{&r.table, &r.name} })
	if err != nil {
		return nil, err
	}
	var obstacles []Obstacle
	for _, r := range rows {
		if !slices.ContainsFunc(tables, func(t *Table) bool { return t.Name.Table == r.table }) {
			continue
		}
		quoted, literal := m.s.Engine.Quote(r.name), m.s.Engine.Literal
		err := m.s.Stream(ctx, "SHOW CREATE TRIGGER "+quoted, func(shown rowcopy.Row) error {
			obstacles = append(obstacles, Obstacle{
				Kind: "trigger", Name: r.name, Suspend: "DROP TRIGGER IF EXISTS " + quoted, Restore: string(shown[2]),
				Session: fmt.Sprintf("SET sql_mode = %s, character_set_client = %s, collation_connection = %s",
					literal(string(shown[1])), literal(string(shown[3])), literal(string(shown[4]))),
			})
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("read trigger %s: %w", r.name, err)
		}
	}
	return obstacles, nil
}

var createDefiner = regexp.MustCompile("^CREATE( DEFINER=(`[^`]*`|\"[^\"]*\"|\\S)+)?")

// CheckRestorable tries an empty trigger with each definer on the journal. The rules about definers and the
// binary log differ by server and version, and only the server knows them all.
func (m *mysql) CheckRestorable(ctx context.Context, obstacles []Obstacle) error {
	const probe = "snowkey_merge_probe"
	tried := map[string]bool{}
	for _, o := range obstacles {
		create := createDefiner.FindString(o.Restore)
		if tried[create] {
			continue
		}
		tried[create] = true
		err := m.s.Exec(ctx, "DROP TRIGGER IF EXISTS "+probe,
			create+" TRIGGER "+probe+" BEFORE UPDATE ON snowkey_merge_journal FOR EACH ROW BEGIN END",
			"DROP TRIGGER "+probe)
		if err != nil {
			return fmt.Errorf("trigger %s must be dropped for the copy, and this account could not create it again; "+
				"connect as one that can: %w", o.Name, err)
		}
	}
	return nil
}
