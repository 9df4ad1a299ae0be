package sqllease_test

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

// These make the test binary an application that leases a node and writes each ID on a line.
const (
	workerVariable = "SNOWKEY_TEST_LEASE_WORKER" // its DSN
	lagVariable    = "SNOWKEY_TEST_LEASE_LAG"    // how far its clock is behind
)

const (
	window = 600 * time.Millisecond
	lapsed = "lapsed"
)

// With two IDs to a tick, any two processes that share a node and a tick make the same ID.
var crowded, _ = idgen.ParseLayout("epoch=2020-01-01,time=45,node=4,sequence=1")

type laggingClock struct {
	lag    time.Duration
	origin time.Time
}

func (c laggingClock) Now() time.Time         { return time.Now().Add(-c.lag).Round(0) }
func (c laggingClock) Elapsed() time.Duration { return time.Since(c.origin) }
func (laggingClock) Sleep(d time.Duration)    { time.Sleep(d) }

// work runs until it is killed, or its parent is.
func work(source string) {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	d, parseErr := dsn.Parse(source)
	lag, lagErr := time.ParseDuration(os.Getenv(lagVariable))
	if err := errors.Join(parseErr, lagErr); err != nil {
		log.Fatal(err)
	}
	db, err := sql.Open(d.Native())
	if err != nil {
		log.Fatal(err)
	}
	var gen *idgen.Generator
	for gen == nil {
		gen, _ = idgen.Lease(context.Background(), sqllease.New(db),
			idgen.WithWindow(window), idgen.WithClock(laggingClock{lag, time.Now()}))
		time.Sleep(20 * time.Millisecond)
	}
	for {
		switch id, err := gen.Next(); {
		case errors.Is(err, idgen.ErrLeaseLapsed):
			fmt.Println(lapsed)
			time.Sleep(10 * time.Millisecond)
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println(id)
		}
	}
}

// fleet is the workers of one test. It fails the test if an ID repeats, or a worker's IDs do not rise.
type fleet struct {
	t  *testing.T
	db *testdb.DB

	mu        sync.Mutex
	issuer    map[int64]*worker
	allLapses int
}

type worker struct {
	*fleet
	cmd *exec.Cmd

	ids, lapses int // these and last are guarded by the fleet's mutex
	last        int64
}

func newFleet(t *testing.T, db *testdb.DB, nodes int64) *fleet {
	t.Helper()
	install(t, db, 1, nodes, schema.WithLayout(crowded))
	return &fleet{t: t, db: db, issuer: map[int64]*worker{}}
}

func (f *fleet) start(lag time.Duration) *worker {
	w := &worker{fleet: f, cmd: exec.CommandContext(f.t.Context(), os.Args[0])}
	w.cmd.Env = append(os.Environ(), workerVariable+"="+f.db.URL(), lagVariable+"="+lag.String())
	_, stdinErr := w.cmd.StdinPipe()
	stdout, stdoutErr := w.cmd.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, w.cmd.Start()); err != nil {
		f.t.Fatal(err)
	}
	var reader sync.WaitGroup
	reader.Go(func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			w.record(lines.Text())
		}
	})
	f.t.Cleanup(func() {
		reader.Wait()
		_ = w.cmd.Wait() // it was killed
	})
	return w
}

func (w *worker) record(line string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if line == lapsed {
		w.lapses++
		w.allLapses++
		return
	}
	id, err := strconv.ParseInt(line, 10, 64)
	if (err != nil || id <= w.last || w.issuer[id] != nil) && !w.t.Failed() {
		w.t.Errorf("a worker wrote %q after %d; a repeat: %t", line, w.last, w.issuer[id] != nil)
	}
	w.issuer[id], w.last = w, id
	w.ids++
}

func (w *worker) signal(signal syscall.Signal) {
	if err := w.cmd.Process.Signal(signal); err != nil {
		w.t.Fatal(err)
	}
}

// await waits for one of the counts to rise by n.
func (w *worker) await(count *int, n int) {
	w.t.Helper()
	read := func() int {
		w.mu.Lock()
		defer w.mu.Unlock()
		return *count
	}
	goal := read() + n
	for deadline := time.Now().Add(time.Minute); read() < goal; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("a worker's count stopped at %d, short of %d", read(), goal)
		}
	}
}

func (w *worker) awaitIDs()   { w.await(&w.ids, 300) }
func (w *worker) awaitLapse() { w.await(&w.lapses, 1) }

// Each successor's clock is further behind, so that it would repeat its forerunner's IDs if it trusted it.
func TestKilledProcesses(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		f := newFleet(t, db, 1)
		w := f.start(0)
		w.await(&w.ids, 2000)
		for _, lag := range []time.Duration{window * 3 / 2, 3 * window} {
			w.signal(syscall.SIGKILL)
			w = f.start(lag)
			w.await(&w.ids, 1000)
		}
	})
}

func TestAProcessPausedPastItsLease(t *testing.T) {
	// Not SQLite, where a process that is paused in a write holds the file's lock, and stops all the others.
	testdb.Each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		f := newFleet(t, db, 1)
		sleeper := f.start(0)
		sleeper.awaitIDs()
		sleeper.signal(syscall.SIGSTOP)

		usurper := f.start(0)
		usurper.awaitIDs()
		sleeper.signal(syscall.SIGCONT)
		// Both now run, with one node between them. On a busy machine it may be either that goes without.
		sleeper.await(&f.allLapses, 50)

		usurper.signal(syscall.SIGKILL)
		sleeper.awaitIDs()
	})
}

func TestAServerRestart(t *testing.T) {
	for _, target := range []testdb.Target{testserver.Postgres18, testserver.MySQL, testserver.MariaDB} {
		t.Run(string(target), func(t *testing.T) {
			t.Parallel()
			db, server := testdb.Private(t, target, testserver.Options{Durable: true})
			f := newFleet(t, db, 2)
			workers := []*worker{f.start(0), f.start(window)}
			for _, w := range workers {
				w.awaitIDs()
			}
			for _, end := range []func(){server.Crash, server.Stop} {
				end()
				for _, w := range workers {
					w.awaitLapse()
				}
				if err := server.Resume(t.Context()); err != nil {
					t.Fatal(err)
				}
				for _, w := range workers {
					w.awaitIDs()
				}
			}
		})
	}
}
