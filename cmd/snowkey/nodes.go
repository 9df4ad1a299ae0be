package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
)

func nodesCommand() *cobra.Command {
	var dsn string
	var all, asJSON bool
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "Show a database's nodes, and who holds them",
		Long: `Show a database's layout and range, and each node that has been used. It only reads.

A node's state is one of:
  held      a generator's lease is live
  expired   its holder stopped renewing without releasing it; it may be leased again
  free      released, or never used
  database  kept for the generator inside the database
  retired   was the database's under an earlier range, and is never leased
  outside   no longer in the range`,
		Example: `  snowkey nodes --dsn postgres://app@localhost/shop
  snowkey nodes --json | jq '.nodes[] | select(.state == "held") | .holder'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			db, err := connect(cmd.Context(), dsn)
			if err != nil {
				return err
			}
			defer db.Close()
			state, err := readMetadata(cmd.Context(), db)
			if err != nil {
				return err
			}
			if asJSON {
				return state.writeJSON(cmd.OutOrStdout())
			}
			state.summarize(cmd.OutOrStdout())
			return state.writeTable(cmd.OutOrStdout(), all)
		},
	}
	addDSNFlag(cmd, &dsn)
	cmd.Flags().BoolVar(&all, "all", false, "list every node on a line of its own, used or not")
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON, with every node")
	return cmd
}

// databaseState is what init and nodes report.
type databaseState struct {
	sqllease.NodeTable
	engine       dialect.Engine
	can          *dialect.Capabilities
	hasGenerator bool
}

func readMetadata(ctx context.Context, db *sql.DB) (s databaseState, err error) {
	server, err := metadata.Describe(ctx, db)
	if err != nil {
		return s, err
	}
	s.engine = server.Engine
	s.can = server.Capabilities()
	// A keyspace may have the generator's record from before it was moved, and never has the generator.
	if s.NodeTable, err = sqllease.New(db).Nodes(ctx); err != nil || s.can.Keyspaces {
		return s, err
	}
	err = metadata.InTx(ctx, db, s.engine, func(tx *metadata.Tx) (err error) {
		s.hasGenerator, err = metadata.Applied(ctx, tx, s.engine, metadata.GeneratorVersion)
		return err
	})
	return s, err
}

func (s databaseState) summarize(w io.Writer) {
	fmt.Fprintf(w, "Layout:     %s, until %s\n", s.Layout, s.Layout.End().Format(time.DateOnly))
	fmt.Fprintf(w, "Nodes:      %d-%d\n", s.First, s.Last)
	switch {
	case s.hasGenerator:
		fmt.Fprintf(w, "Generator:  %s() on node %d\n", metadata.Table(s.engine, "next_id"), s.First)
	case s.can.Keyspaces:
		fmt.Fprintln(w, "Generator:  none, since Vitess cannot run one; make IDs in the application")
	case s.can.Routines:
		fmt.Fprintf(w, "Generator:  not installed; node %d is kept for it\n", s.First)
	}
	count := map[sqllease.NodeState]int{}
	for _, n := range s.Nodes {
		count[n.State]++
	}
	if held, free := count[sqllease.Held], count[sqllease.Free]+count[sqllease.Expired]; held+free > 0 {
		fmt.Fprintf(w, "Leases:     %d held, %d free\n", held, free)
	} else {
		fmt.Fprintln(w, "Leases:     no node is left for them; widen the range to generate IDs in Go")
	}
}

const reservationFormat = "2006-01-02T15:04:05.000Z"

func (s databaseState) writeTable(w io.Writer, all bool) error {
	listed := slices.DeleteFunc(slices.Clone(s.Nodes), func(n sqllease.Node) bool {
		return !all && n.Version == 0 && (n.State == sqllease.Free || n.State == sqllease.Outside)
	})
	var rows strings.Builder
	for len(listed) > 0 {
		first, count := listed[0], 1
		// A merge moves every free node's reservation to the same time.
		for !all && count < len(listed) && first.State == sqllease.Free &&
			listed[count].Node == first.Node+int64(count) && describeNode(listed[count]) == describeNode(first) {
			count++
		}
		name := strconv.FormatInt(first.Node, 10)
		if count > 1 {
			name += fmt.Sprintf("-%d", listed[count-1].Node)
		}
		fmt.Fprintf(&rows, "%s\t%s\n", name, describeNode(first))
		listed = listed[count:]
	}
	if rows.Len() == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nNODE\tSTATE\tHOLDER\tRESERVED THROUGH\n", rows.String())
	return table.Flush()
}

func describeNode(n sqllease.Node) string {
	holder, through := "-", "-"
	if n.Holder != "" {
		quoted := strconv.Quote(n.Holder) // so that no holder's name can steer the terminal
		holder = quoted[1 : len(quoted)-1]
	}
	if n.Version > 0 {
		through = n.ReservedThrough.Format(reservationFormat)
	}
	return fmt.Sprintf("%s\t%s\t%s", n.State, holder, through)
}

func (s databaseState) writeJSON(w io.Writer) error {
	type node struct {
		Node            int64  `json:"node"`
		State           string `json:"state"`
		Holder          string `json:"holder"`
		Version         int64  `json:"version"`
		ReservedThrough string `json:"reserved_through"`
	}
	nodes := make([]node, len(s.Nodes))
	for i, n := range s.Nodes {
		nodes[i] = node{n.Node, string(n.State), n.Holder, n.Version, n.ReservedThrough.Format(reservationFormat)}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		Layout    string `json:"layout"`
		FirstNode int64  `json:"first_node"`
		LastNode  int64  `json:"last_node"`
		Generator bool   `json:"generator"`
		Now       string `json:"now"`
		Nodes     []node `json:"nodes"`
	}{s.Layout.String(), s.First, s.Last, s.hasGenerator, s.Now.Format(reservationFormat), nodes})
}
