package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/vitess/vschema"
)

func vschemaCommand() *cobra.Command {
	var dsnText string
	var request vschema.Request
	cmd := &cobra.Command{
		Use:   "vschema --by TABLE.COLUMN...",
		Short: "Print the VSchema that keeps related rows on one shard of Vitess",
		Long: `Print a Vitess VSchema for a database's tables, and for snowkey's own. The database is a keyspace behind vtgate,
or the MySQL database that is to move into one. Its layout must have buckets.

Every table must be named, with --by or --shared. A sharded table is routed by its key, so that a query by ID reaches
one shard. If it has keys from before a migration, which have no bucket, it is routed by the column of --by instead.

It changes nothing. It reads each sharded table in full, and refuses with exit status 3 what would go wrong on
shards: a counter, a trigger, or a foreign key or unique index that would have to span them.`,
		Example: `  snowkey vschema --dsn mysql://app@vtgate:15306/shop --by customers.id --by orders.customer_id --shared countries > shop.json
  vtctldclient --server "$VTCTLD" ApplyVSchema --vschema-file shop.json shop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(request.By) == 0 {
				return usagef("no table is sharded; pass --by TABLE.COLUMN for each")
			}
			d, err := parseDSN(dsnText)
			if err != nil {
				return err
			}
			routes, err := readRoutes(cmd.Context(), d, request)
			if err != nil {
				return err
			}
			if err := vschema.Write(cmd.OutOrStdout(), routes); err != nil {
				return err
			}
			return printRoutes(cmd.ErrOrStderr(), routes)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	addDSNFlag(cmd, &dsnText)
	flags.StringArrayVar(&request.By, "by", nil,
		"the column that gives a table's rows their bucket, as `TABLE.COLUMN`; repeatable")
	flags.StringArrayVar(&request.Shared, "shared", nil, "a `TABLE` that every shard has a copy of; repeatable")
	flags.StringArrayVar(&request.UniquePerShard, "unique-per-shard", nil,
		"a `TABLE` whose unique indexes need hold only within each shard; repeatable")
	return cmd
}

func readRoutes(ctx context.Context, d dsn.DSN, request vschema.Request) ([]*vschema.Route, error) {
	if d.Family() != dialect.MySQL {
		return nil, refusal.Problem{
			Object: "the database", Cause: "is " + d.Family().Product() + ", and Vitess runs on MySQL",
			Remedy: "shard it with snowkey shards",
		}
	}
	db, err := dsn.Open(ctx, d)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	target, err := readTarget(ctx, db)
	if err != nil {
		return nil, err
	}
	if err := target.RefusePart("a VSchema must suit the rows of all"); err != nil {
		return nil, err
	}
	if request.Layout, err = vschemaLayout(ctx, db); err != nil {
		return nil, err
	}
	shards, err := openKeyspace(ctx, d, db)
	if err != nil {
		return nil, err
	}
	defer shards.close()
	if len(shards) == 0 {
		return vschema.Build(ctx, []vschema.Source{{DB: db}}, request)
	}
	var sources []vschema.Source
	for _, shard := range shards {
		sources = append(sources, vschema.Source{DB: shard.db, Shard: &shard.Shard})
	}
	return vschema.Build(ctx, sources, request)
}

// vschemaLayout assumes the sharded one where none is recorded: a new keyspace needs its VSchema before init can run.
func vschemaLayout(ctx context.Context, db *sql.DB) (idgen.Layout, error) {
	sharded, err := idgen.ParseLayout("sharded")
	if err != nil {
		return idgen.Layout{}, err
	}
	return recordedLayoutOr(ctx, db, sharded)
}

func printRoutes(out io.Writer, routes []*vschema.Route) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "TABLE\tROUTED")
	for _, route := range routes {
		fmt.Fprintf(w, "%s\t%s\n", route.Table, describeRoute(route))
	}
	return w.Flush()
}

func describeRoute(route *vschema.Route) string {
	column := route.Column()
	if column == nil {
		return "to any shard, since each has a copy"
	}
	text := "by " + catalog.Typed(column.Name)
	switch {
	case route.OldKeys:
		text += ", since older keys have no bucket"
	case column != route.By:
		text += ", which must be made in the bucket of " + catalog.Typed(route.By.Name)
	}
	return text
}
