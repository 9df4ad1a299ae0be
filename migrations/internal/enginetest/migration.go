package enginetest

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

// Strategies lists each strategy, with the servers that have it.
var Strategies = map[migrations.Strategy][]testdb.Target{
	migrations.Blocking:      testdb.Servers,
	migrations.ShadowTable:   testdb.Servers,
	migrations.ShadowColumns: testdb.Postgres,
}

// Install gives a database snowkey's schema, with nodes that no other shard has.
func Install(t *testing.T, db *testdb.DB, shard int64) {
	t.Helper()
	expect.NoError(t, schema.Install(t.Context(), db.DB, schema.NodeRange(16*shard, 16*shard+15)))
}

// Testdata returns a file from the testdata directory of the package under test.
func Testdata(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	expect.NoError(t, err)
	return string(content)
}

// Migration is a plan with its files written.
type Migration struct {
	*migrations.Plan
	Path string
	Dir  fs.FS
}

// Write plans a migration, and accepts its hazards. Unless told otherwise, it lets a swap take as long as a loaded
// machine may need.
func Write(t *testing.T, db *testdb.DB, options migrations.PlanOptions) Migration {
	t.Helper()
	options.MaxSwap = cmp.Or(options.MaxSwap, time.Minute)
	p, err := migrations.NewPlan(t.Context(), db.DB, options)
	expect.NoError(t, err)
	path := t.TempDir()
	expect.NoError(t, p.Write(path, migrations.AllHazards))
	return Migration{p, path, os.DirFS(path)}
}

// Try runs the migration up to a phase, or to its end if that is empty.
func (m Migration) Try(t *testing.T, db *testdb.DB, to migrations.Phase) error {
	t.Helper()
	return migrations.Up(t.Context(), db.DB, m.Dir, migrations.RunOptions{To: to})
}

// Up is [Migration.Try] for a run that must pass.
func (m Migration) Up(t *testing.T, db *testdb.DB, to migrations.Phase) {
	t.Helper()
	if err := m.Try(t, db, to); err != nil {
		t.Fatalf("up: %v", err)
	}
}

// TryDown undoes the phases after one, or all of them if that is empty.
func (m Migration) TryDown(t *testing.T, db *testdb.DB, to migrations.Phase) error {
	t.Helper()
	return migrations.Down(t.Context(), db.DB, m.Dir, migrations.RunOptions{To: to})
}

// Down is [Migration.TryDown] for a run that must pass.
func (m Migration) Down(t *testing.T, db *testdb.DB, to migrations.Phase) {
	t.Helper()
	if err := m.TryDown(t, db, to); err != nil {
		t.Fatalf("down: %v", err)
	}
}

// TryRenumber undoes the switch, and gives small keys to the rows that got Snowflakes.
func (m Migration) TryRenumber(t *testing.T, db *testdb.DB) error {
	t.Helper()
	return migrations.Down(t.Context(), db.DB, m.Dir, migrations.RunOptions{To: migrations.Validate, Renumber: true})
}

// Start runs the migration in the background. The test must receive its result.
func (m Migration) Start(t *testing.T, db *testdb.DB, options migrations.RunOptions) <-chan error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- migrations.Up(t.Context(), db.DB, m.Dir, options) }()
	return result
}

// Status says where the migration stands.
func (m Migration) Status(t *testing.T, db *testdb.DB) migrations.Status {
	t.Helper()
	status, err := migrations.ReadStatus(t.Context(), db.DB, m.Dir)
	expect.NoError(t, err)
	return status
}

// Goose prepares the stock command, as the plan says to run it.
func (m Migration) Goose(t *testing.T, d dsn.DSN, args ...string) *exec.Cmd {
	t.Helper()
	testdb.SkipIfExcused(t, "goose")
	path, err := testserver.Goose(t.Context())
	expect.NoError(t, err)
	_, source := testdb.ForGoose(d).Native()
	args = append([]string{"-env", "none", "-dir", m.Path, "-table", m.GooseTable, m.GooseDriver, source}, args...)
	return exec.CommandContext(t.Context(), path, args...)
}

// MustRun fails with the end of a command's output, unless it exits 0.
func MustRun(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out[max(0, len(out)-600):])
	}
}

// Refused fails unless the error is a refusal, with all the phrases in its text.
func Refused(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, migrations.ErrRefused) {
		t.Fatalf("got %v, want a refusal", err)
	}
	expect.Error(t, err, phrases...)
}
