package main

import (
	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/idgen"
)

// addLayoutFlag adds --layout. Its default is the value that layout already has.
func addLayoutFlag(cmd *cobra.Command, layout *idgen.Layout) {
	cmd.Flags().TextVar(layout, "layout", *layout, "the IDs' `LAYOUT`: a name, or one spelled out like "+
		"epoch=2020-01-01,unit=1ms,time=41,node=10,sequence=12")
	names := []string{"twitter", "discord", "instagram", "sonyflake", "tsid", "mastodon"}
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("layout", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}
