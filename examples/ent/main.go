// This program saves a note and an answer to it through ent.
//
//	DATABASE_URL=postgres://localhost/scratch NODE=1 go run ./ent
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"

	"entgo.io/ent/dialect"
	_ "github.com/lib/pq"

	"github.com/snowkey-go/snowkey/examples/ent/store"
	"github.com/snowkey-go/snowkey/idgen"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	node, err := idgen.NodeFromEnv("NODE")
	if err != nil {
		return err
	}
	gen, err := idgen.New(node)
	if err != nil {
		return err
	}
	client, err := store.Open(dialect.Postgres, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer client.Close()
	client.Use(store.AssignIDs(gen))
	if err := client.Schema.Create(ctx); err != nil {
		return err
	}

	question, err := client.Note.Create().SetSlug(rand.Text()).SetBody("question").Save(ctx)
	if err != nil {
		return err
	}
	answer, err := client.Note.Create().SetSlug(rand.Text()).SetBody("answer").SetParent(question).Save(ctx)
	if err != nil {
		return err
	}
	fmt.Println(question.ID, question.Body)
	fmt.Println(answer.ID, answer.Body)
	return nil
}
