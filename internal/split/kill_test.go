package split_test

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/split"
)

// killer cuts all of a run's connections as soon as it has committed a change that no earlier run made. To the servers,
// that is a killed process. So a series of runs stops in every state that a split can leave.
type killer struct {
	mu      sync.Mutex
	seen    map[string]bool
	pending map[*pgx.Conn]string // each connection's changes since its last commit
	sockets []net.Conn
	dead    bool
}

var changing = regexp.MustCompile(`^\s*(CREATE|ALTER|DROP|UPDATE|DELETE|TRUNCATE)|pg_create_logical|pg_drop_replication_slot\(slot`)

func (k *killer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	k.mu.Lock()
	defer k.mu.Unlock()
	if changing.MatchString(data.SQL) {
		k.pending[conn] += data.SQL
	} else if strings.EqualFold(data.SQL, "rollback") {
		delete(k.pending, conn)
	}
	return ctx
}

func (k *killer) TraceQueryEnd(_ context.Context, conn *pgx.Conn, _ pgx.TraceQueryEndData) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.dead || k.pending[conn] == "" || conn.PgConn().TxStatus() != 'I' {
		return
	}
	change := conn.Config().Database + k.pending[conn]
	delete(k.pending, conn)
	if !k.seen[change] {
		k.seen[change] = true
		k.dead = true
		for _, socket := range k.sockets {
			_ = socket.Close()
		}
	}
}

func (k *killer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.dead {
		return nil, errors.New("killed")
	}
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		k.sockets = append(k.sockets, socket)
	}
	return socket, err
}

// killRepeatedly runs work until it gets through unharmed, and returns how often it was killed.
func killRepeatedly(t *testing.T, f *fixture, afterKill func(), work func(*placement.Cluster) error) (kills int) {
	t.Helper()
	seen := map[string]bool{}
	for ; ; kills++ {
		k := &killer{seen: seen, pending: map[*pgx.Conn]string{}}
		var pools []*sql.DB
		for _, db := range f.Shards {
			config, err := pgx.ParseConfig(db.URL())
			expect.NoError(t, err)
			config.Tracer = k
			config.DialFunc = k.dial
			pools = append(pools, stdlib.OpenDB(*config))
		}
		err := withCluster(t, pools, work)
		for _, pool := range pools {
			_ = pool.Close()
		}
		if !k.dead {
			expect.NoError(t, err)
			return kills
		}
		afterKill()
	}
}

func TestASplitThatIsKilledAfterEveryChangeLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newest, oldest, "")
	writers := startWriters(t, f)
	killedBetweenCommits := false
	afterKill := func() {
		onSource, err := placement.Read(t.Context(), f.a.DB)
		expect.NoError(t, err)
		if _, err := placement.Read(t.Context(), f.b.DB); err == nil || onSource.Map.Version == 1 {
			return
		}
		killedBetweenCommits = true
		_, err = abandon(t, f.a, f.b)
		expectRefusal(t, err, "too late")
		f.b.Must(t, "UPDATE snowkey.split_mark SET mark = mark - 1")
		_, err = f.split(t)
		expectRefusal(t, err, "lacks changes that it had")
		f.b.Must(t, "UPDATE snowkey.split_mark SET mark = mark + 1")
	}
	kills := killRepeatedly(t, f, afterKill, func(cluster *placement.Cluster) error {
		_, err := split.Run(t.Context(), cluster, f.request)
		return err
	})
	if kills < 25 || !killedBetweenCommits {
		t.Errorf("it was killed only %d times; between the two maps: %t", kills, killedBetweenCommits)
	}
	writers.audit(t, f)
	f.expectNoTraces(t)
}

func TestAbandoningSurvivesKillsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, oldest, newest, "")
	f.copyOnly(t)
	expect.Same(t, "copied", [2]int{10, 5}, f.counts(t, "customers"))
	expectRefusal(t, f.Shards[:1].Set(t.Context(), placement.Request{}), "in a split")

	afterKill := func() {
		if traces(t, f.a) != nil {
			_, err := f.split(t)
			expectRefusal(t, err, "half abandoned")
		}
	}
	kills := killRepeatedly(t, f, afterKill, func(cluster *placement.Cluster) error {
		_, err := split.Abandon(t.Context(), cluster)
		return err
	})
	if kills < 10 {
		t.Errorf("it was killed only %d times", kills)
	}
	f.expectNoTraces(t)
	expect.Same(t, "customers", [2]int{10, 0}, f.counts(t, "customers"))
	f.mustSplit(t)
	expect.Same(t, "customers", [2]int{5, 5}, f.counts(t, "customers"))
}

// hang stops a run as soon as it has the map's lock, for as long as a function takes.
type hang func()

func (hang) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (h hang) TraceQueryEnd(_ context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	if data.CommandTag.String() == "LOCK TABLE" {
		h()
	}
}

func TestTheServerEndsThePauseOfARunThatHangs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, oldest, newest, "")
	f.copyOnly(t)
	f.request.MaxPause = split.MinPause
	config, err := pgx.ParseConfig(f.a.URL())
	expect.NoError(t, err)
	writeErr := errors.New("the run never took the lock")
	config.Tracer = hang(func() {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, writeErr = f.a.ExecContext(ctx, "UPDATE customers SET name = 'later' WHERE id = 600")
	})
	hanging := stdlib.OpenDB(*config)
	defer hanging.Close()
	expect.Error(t, withCluster(t, []*sql.DB{hanging, f.b.DB}, func(cluster *placement.Cluster) error {
		_, err := split.Run(t.Context(), cluster, f.request)
		return err
	}), "unfinished")
	expect.NoError(t, writeErr)
}
