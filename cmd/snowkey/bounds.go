package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func boundsCommand() *cobra.Command {
	var (
		layout idgen.Layout
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "bounds FROM TO",
		Short: "Print the ID range for a time range",
		Long: `Print the range of IDs made from FROM up to, but not including, TO.

A time is a date, a date and time, or "now". One without an offset is in UTC. Keys from before a
migration carry no time, so a range does not find them.`,
		Example: `  snowkey bounds 2026-03-01 2026-04-01
  snowkey bounds "2026-03-01 09:00+01:00" now --json`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			now := time.Now()
			from, fromErr := parseTime(args[0], now)
			to, toErr := parseTime(args[1], now)
			if err := errors.Join(fromErr, toErr); err != nil {
				return wrongUsage(err)
			}
			if !from.Before(to) {
				return usagef("FROM must be before TO, which is not included; for one day, give the next as TO")
			}
			if from.Before(layout.Epoch()) && to.After(layout.Epoch()) {
				from = layout.Epoch()
				fmt.Fprintf(cmd.ErrOrStderr(), "snowkey: note: the layout begins at %s, so the range starts at 0 "+
					"and takes in auto-increment keys too\n", from.Format(timeFormat))
			}
			if to.After(layout.End()) {
				to = layout.End()
			}
			first, err := layout.FirstID(from)
			if err != nil {
				return wrongUsage(err)
			}
			last, err := layout.LastID(to.Add(-time.Nanosecond))
			if err != nil {
				return wrongUsage(err)
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
					First sqltypes.ID `json:"first_id"`
					Last  sqltypes.ID `json:"last_id"`
				}{sqltypes.ID(first), sqltypes.ID(last)})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "id BETWEEN %d AND %d\n", first, last)
			return err
		},
	}
	addLayoutFlag(cmd, &layout)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print first_id and last_id, both included, as JSON")
	return cmd
}

// parseTime reads the ISO 8601 forms that people, psql and Go print. It takes no zone name but UTC, and
// no other order of day and month, since those are ambiguous.
func parseTime(text string, now time.Time) (time.Time, error) {
	clean := strings.ToUpper(strings.Join(strings.Fields(strings.Trim(strings.TrimSpace(text), `"'`)), " "))
	if clean == "NOW" {
		return now, nil
	}
	clean = strings.TrimSuffix(clean, " UTC")
	for _, clock := range []string{"", "T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07"} {
			for _, date := range []string{"2006-1-2", "2006/1/2"} {
				if t, err := time.Parse(date+clock+zone, clean); err == nil {
					return t, nil
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.60q is not a time in a form that has one meaning; write 2026-03-01, "+
		"\"2026-03-01 14:30\", 2026-03-01T14:30:00+01:00 or now", text)
}
