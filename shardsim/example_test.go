package shardsim_test

import (
	"context"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/snowkey-go/snowkey/shardsim"
)

func ExampleRun() {
	report, err := shardsim.Run(context.Background(), shardsim.Config{
		Keys: []shardsim.Key{shardsim.Auto, shardsim.UUIDv4, shardsim.Snowflake},
		Rows: 1000, Repeat: 1,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range report.Results {
		fmt.Printf("%-9s %3d duplicates, up to %v out of order\n", r.Key, r.DuplicateIDs, r.Paging.WorstDisorder)
	}
	// Output:
	// auto      735 duplicates, up to 6.8ms out of order
	// uuidv4      0 duplicates, up to 49.95ms out of order
	// snowflake   0 duplicates, up to 950µs out of order
}
