package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/migrations"
)

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Move live tables from auto-increment to Snowflake keys",
		Long: `Move tables from auto-increment to Snowflake keys while the application keeps writing.

A key moves together with every column that refers to it. Existing rows keep their IDs, and new rows get
Snowflakes. "plan" writes the migration as goose SQL files; "up", or the stock goose command, runs them.`,
		Example: `  snowkey init --nodes 0-63
  snowkey migrate plan --table orders --out migrations/orders
  snowkey migrate up --dir migrations/orders`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(migratePlanCommand(), migrateUpCommand(), migrateDownCommand(), migrateFinishCommand(),
		migrateStatusCommand(), migrateExportCommand())
	return cmd
}

// migrationError gives a refusal its exit status, and a list of problems a heading.
func migrationError(err error) error {
	if !errors.Is(err, migrations.ErrRefused) {
		return err
	}
	var refusal *migrations.RefusedError
	if errors.As(err, &refusal) && len(refusal.Problems) > 1 {
		err = errors.New("refused, for these reasons:\n  " + strings.ReplaceAll(err.Error(), "\n", "\n  "))
	}
	return refused(err)
}
