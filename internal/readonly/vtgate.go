package readonly

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/vitess"
)

// openShard is [Open] for Vitess's vtgate. It needs a DSN that names one shard: otherwise the catalog and the statistics
// would be those of any one shard, and pass for the whole keyspace's.
func openShard(ctx context.Context, db *sql.DB, server dialect.Server, timeout time.Duration) (*Session, error) {
	target, err := vitess.ReadTarget(ctx, dbconn.On(db))
	if err != nil {
		return nil, err
	}
	if target.Shard == "" {
		return nil, refusal.Problem{
			Object: "the server", Cause: "is " + server.Lookalike + ", which would give one shard's catalog for the keyspace's",
			Remedy: "name a shard in the DSN, as " + target.Keyspace + ":SHARD; snowkey inspect does that for each",
		}
	}
	conn, err := dbconn.Open(ctx, db, server.Engine, dbconn.Settings{
		dbconn.Set("workload", "'olap'"), // or a result may have only 10,000 rows
		dbconn.Set("information_schema_stats_expiry", "0"),
		dbconn.Set("time_zone", "'+00:00'"),
	})
	if err != nil {
		return nil, err
	}
	// vtgate accepts these two as settings, and ignores them.
	hints := fmt.Sprintf("/*+ SET_VAR(lock_wait_timeout = %.0f) MAX_EXECUTION_TIME(%d) */",
		lockWait.Seconds(), timeout.Milliseconds())
	return &Session{Engine: server.Engine, conn: conn, timeout: timeout, hints: hints}, nil
}

// withHints returns a query that carries the session's limits, if it must.
func (s *Session) withHints(query string) string {
	rest, selects := strings.CutPrefix(strings.TrimSpace(query), "SELECT ")
	if !selects || s.hints == "" {
		return query
	}
	return "SELECT " + s.hints + " " + rest
}
