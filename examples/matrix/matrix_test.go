package matrix

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
)

var gen *idgen.Generator

func TestMain(m *testing.M) {
	var err error
	if gen, err = idgen.New(1); err != nil {
		panic(err)
	}
	testdb.Main(m)
}

type note struct {
	ID       sqltypes.ID     `db:"id" json:"id" bun:",pk"`
	ParentID sqltypes.NullID `db:"parent_id" json:"parent_id"`
	Slug     string          `db:"slug" json:"slug"`
	Body     string          `db:"body" json:"body"`
}

// client is one way to reach the table of notes. Whatever creates a note sets its ID.
type client interface {
	create(ctx context.Context, n *note) error
	createMany(ctx context.Context, notes []note) error
	// upsert updates the body of the note with the same slug, if there is one.
	upsert(ctx context.Context, n *note) error
	lookUp(ctx context.Context, ids sqltypes.IDs) ([]note, error)
	page(ctx context.Context, after sqltypes.ID, limit int) ([]note, error)
}

// familyCreator is a client that saves associations by itself.
type familyCreator interface {
	createFamily(ctx context.Context, parent *note, children []note) error
}

// ownModel is a client whose rows have a generated type.
type ownModel interface {
	model(ctx context.Context, id sqltypes.ID) (any, error)
}

type clients map[string]client

func TestMatrix(t *testing.T) {
	schema, err := os.ReadFile("../sqlc/schema.sql")
	must(t, err)
	testdb.Each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		db.Must(t, string(schema))
		for _, open := range []func(*testing.T, *testdb.DB) clients{
			openDatabaseSQL, openPgx, openSqlx, openSqlc, openGORM, openBun, openEnt,
		} {
			for name, c := range open(t, db) {
				t.Run(name, func(t *testing.T) {
					db.Must(t, "UPDATE notes SET parent_id = NULL")
					db.Must(t, "DELETE FROM notes")
					s := scenario{client: c, db: db}
					_ = t.Run("create", s.testCreate) && t.Run("batch", s.testBatch) &&
						t.Run("family", s.testFamily) && t.Run("nullable", s.testNullable) &&
						t.Run("lookup", s.testLookUp) && t.Run("upsert", s.testUpsert) &&
						t.Run("page", s.testPage) && t.Run("JSON", s.testJSON)
				})
			}
		}
	})
}

// scenario is a run of steps, each of which builds on the rows of those before.
type scenario struct {
	client
	db     *testdb.DB
	memory []note // in order of ID
}

// neighbour is one of a run of IDs that a float64 cannot tell apart.
const neighbour = 1<<60 + 1

// remember adds notes to those in memory, and compares all of them with the table, read without this library.
func (s *scenario) remember(t *testing.T, notes ...note) {
	t.Helper()
	s.memory = append(s.memory, notes...)
	var want []string
	for _, n := range s.memory {
		want = append(want, fmt.Sprintf("%d %d %s %s", n.ID, n.ParentID.ID, n.Slug, n.Body))
		if n.ID < neighbour {
			t.Errorf("%q has the ID %d, which no generator made", n.Slug, n.ID)
		}
	}
	stored := testdb.Column[string](t, s.db,
		"SELECT concat_ws(' ', id, coalesce(parent_id, 0), slug, body) FROM notes ORDER BY id")
	if !slices.Equal(stored, want) {
		t.Fatalf("stored:    %q\nin memory: %q", stored, want)
	}
}

func (s *scenario) testCreate(t *testing.T) {
	notes := []note{{ID: neighbour, Slug: "given"}, {ID: neighbour + 1, Slug: "next door"}, {Slug: "new"}}
	for i := range notes {
		must(t, s.create(t.Context(), &notes[i]))
	}
	if s.remember(t, notes...); notes[0].ID != neighbour {
		t.Errorf("a given ID became %d", notes[0].ID)
	}
}

func (s *scenario) testBatch(t *testing.T) {
	given := next(t)
	notes := []note{{ID: given, Slug: "batch 1"}, {Slug: "batch 2"}, {Slug: "batch 3"}}
	must(t, s.createMany(t.Context(), notes))
	if s.remember(t, notes...); notes[0].ID != given {
		t.Errorf("a given ID became %d", notes[0].ID)
	}
}

func (s *scenario) testFamily(t *testing.T) {
	parent, children := note{Slug: "parent"}, []note{{Slug: "child 1"}, {Slug: "child 2"}, {Slug: "child 3"}}
	if orm, associates := s.client.(familyCreator); associates {
		must(t, orm.createFamily(t.Context(), &parent, children))
	} else {
		must(t, s.create(t.Context(), &parent))
		for i := range children {
			children[i].ParentID = refer(parent.ID)
		}
		must(t, s.createMany(t.Context(), children))
	}
	if s.remember(t, append([]note{parent}, children...)...); children[2].ParentID != refer(parent.ID) {
		t.Errorf("a child refers to %v", children[2].ParentID)
	}
}

func (s *scenario) testNullable(t *testing.T) {
	notes := []note{{Slug: "refers", ParentID: refer(neighbour + 1)}, {Slug: "does not"}}
	must(t, s.create(t.Context(), &notes[0]))
	must(t, s.create(t.Context(), &notes[1]))
	s.remember(t, notes...)
	s.wantFound(t, sqltypes.IDs{notes[0].ID, notes[1].ID}, notes...)
}

func (s *scenario) testLookUp(t *testing.T) {
	s.wantFound(t, sqltypes.IDs{s.memory[2].ID, neighbour + 1, neighbour + 2}, s.memory[1:3]...)
	s.wantFound(t, sqltypes.IDs{})
	s.wantFound(t, nil)
}

func (s *scenario) wantFound(t *testing.T, ids sqltypes.IDs, want ...note) {
	t.Helper()
	if got, err := s.lookUp(t.Context(), ids); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v: got %v, %v; want %v", ids, got, err, want)
	}
}

func (s *scenario) testUpsert(t *testing.T) {
	for i, body := range []string{"inserted", "updated", "updated"} {
		n := note{Slug: "upsert", Body: body}
		must(t, s.upsert(t.Context(), &n))
		if i > 0 {
			s.memory = s.memory[:len(s.memory)-1]
		}
		s.remember(t, n)
	}
}

func (s *scenario) testPage(t *testing.T) {
	for _, limit := range []int{1, 5} {
		var after sqltypes.ID
		for want := range slices.Chunk(s.memory, limit) {
			if got, err := s.page(t.Context(), after, limit); err != nil || !slices.Equal(got, want) {
				t.Fatalf("after %d: got %v, %v; want %v", after, got, err, want)
			}
			after = want[len(want)-1].ID
		}
	}
}

func (s *scenario) testJSON(t *testing.T) {
	for _, n := range s.memory {
		found, err := s.lookUp(t.Context(), sqltypes.IDs{n.ID})
		must(t, err)
		var model any = &found[0]
		if generated, has := s.client.(ownModel); has {
			model, err = generated.model(t.Context(), n.ID)
			must(t, err)
		}
		data, err := json.Marshal(model)
		must(t, err)

		var browser map[string]any // as JavaScript reads it: a number would be rounded
		must(t, json.Unmarshal(data, &browser))
		var wantParent any
		if n.ParentID.Valid {
			wantParent = n.ParentID.String()
		}
		if browser["id"] != n.ID.String() || browser["parent_id"] != wantParent {
			t.Errorf("%v became %s", n, data)
		}
		back := reflect.New(reflect.TypeOf(model).Elem()).Interface()
		must(t, json.Unmarshal(data, back))
		if again, err := json.Marshal(back); err != nil || string(again) != string(data) {
			t.Errorf("%s came back as %s, %v", data, again, err)
		}
	}
}
