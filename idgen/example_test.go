package idgen_test

import (
	"fmt"
	"log"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
)

func ExampleNew() {
	gen, err := idgen.New(7)
	if err != nil {
		log.Fatal(err)
	}
	first, err := gen.Next()
	if err != nil {
		log.Fatal(err)
	}
	batch := make([]int64, 10_000)
	if err := gen.Fill(batch); err != nil {
		log.Fatal(err)
	}
	fmt.Println(first < batch[0] && batch[0] < batch[9_999])
	// Output: true
}

func ExampleLayout_Decode() {
	var twitter idgen.Layout
	parts, err := twitter.Decode(1541815603606036480)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(parts.Time, parts.Node, parts.Sequence)
	// Output: 2022-06-28 16:07:40.105 +0000 UTC 378 0
}

func ExampleLayout_FirstID() {
	var layout idgen.Layout
	day := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	from, _ := layout.FirstID(day)
	until, _ := layout.FirstID(day.AddDate(0, 0, 1))
	fmt.Printf("WHERE id >= %d AND id < %d\n", from, until)
	// Output: WHERE id >= 2027896597509046272 AND id < 2028258985374646272
}

func ExampleParseLayout() {
	// 53 bits, so that JavaScript can hold these IDs as numbers.
	layout, err := idgen.ParseLayout("epoch=2026-01-01,time=41,node=5,sequence=7")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(layout.MaxNode()+1, "nodes until", layout.End().Format(time.DateOnly))
	// Output: 32 nodes until 2095-09-07
}

func ExampleNodeFromOrdinal() {
	node, err := idgen.NodeFromOrdinal("orders-3", "orders", 100) // in a pod, pass os.Getenv("HOSTNAME")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(node)
	// Output: 103
}
