package routing

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
)

// prepared keeps each table's insert and get for a shard on MySQL or MariaDB.
//
// Their driver prepares, runs and closes every statement that has arguments. An insert's test of the map makes the
// server open and plan a second table each time, which costs a fifth of the insert. A kept statement saves more than that.
type prepared struct {
	statements sync.Map // a *kept for each text

	adding sync.Mutex
	asked  bool // whether room is known
	room   int
}

type kept struct {
	*sql.Stmt
	// stale is set once the server has failed it for its age. It stays open, since other calls may be running it.
	stale atomic.Bool
}

// runner is a pool, or a [keeping] one.
type runner interface {
	ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error)
	dbconn.SQLQuerier
}

// keeping returns the shard's pool as one that keeps what it runs, where that helps. It is for statements of which a
// table has only one.
func (s *Shard) keeping(db *sql.DB) runner {
	if s.prepared == nil {
		return db
	}
	return keeping{s, db}
}

type keeping struct {
	shard *Shard
	db    *sql.DB
}

func (k keeping) ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error) {
	defer runtime.KeepAlive(k.shard) // whose end closes the statement
	if statement := k.shard.prepared.find(ctx, k.db, text); statement.isUsable() {
		result, err := statement.ExecContext(ctx, args...)
		if !mayBeStale(err) {
			return result, err
		}
		statement.stale.Store(true)
	}
	return k.db.ExecContext(ctx, text, args...)
}

func (k keeping) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	defer runtime.KeepAlive(k.shard)
	if statement := k.shard.prepared.find(ctx, k.db, text); statement.isUsable() {
		rows, err := statement.QueryContext(ctx, args...)
		if !mayBeStale(err) {
			return rows, err
		}
		statement.stale.Store(true)
	}
	return k.db.QueryContext(ctx, text, args...)
}

func (k *kept) isUsable() bool { return k != nil && !k.stale.Load() }

// mayBeStale reports whether a statement was rolled back for a reason that a new one would not have. MariaDB can miss
// that a table has gained a trigger (MDEV-26048), and then never finds the tables and functions which that uses.
func mayBeStale(err error) bool {
	const noSuchTable, noSuchFunction, needsPreparingAgain = 1146, 1305, 1615
	number := dialect.MySQLNumber(err)
	return number == noSuchTable || number == noSuchFunction || number == needsPreparingAgain
}

// find returns nil if the statement is not kept. It never waits for another caller, and leaves any error to be met
// again by the statement itself.
func (p *prepared) find(ctx context.Context, db *sql.DB, text string) *kept {
	if entry, found := p.statements.Load(text); found {
		statement, _ := entry.(*kept)
		return statement
	}
	if !p.adding.TryLock() {
		return nil
	}
	defer p.adding.Unlock()
	if !p.asked {
		p.room = roomOn(ctx, db)
		p.asked = ctx.Err() == nil
	}
	if _, justAdded := p.statements.Load(text); justAdded || p.room == 0 {
		return nil
	}
	stmt, err := db.PrepareContext(ctx, text)
	if err != nil {
		return nil
	}
	statement := &kept{Stmt: stmt}
	p.statements.Store(text, statement)
	p.room--
	return statement
}

// roomOn returns how many statements each connection may keep. The server has one limit for all its clients, and these
// take a quarter of it if every connection that it allows keeps so many.
func roomOn(ctx context.Context, db *sql.DB) (room int) {
	if !driverPrepares(ctx, db) {
		return 0
	}
	if db.QueryRowContext(ctx, "SELECT @@max_prepared_stmt_count DIV @@max_connections DIV 4").Scan(&room) != nil {
		return 0
	}
	return room
}

// driverPrepares is false for a driver that has been told to write arguments into the text, perhaps for a proxy's sake.
func driverPrepares(ctx context.Context, db *sql.DB) bool {
	conn, err := db.Conn(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	err = conn.Raw(func(raw any) error {
		direct, ok := raw.(driver.ExecerContext)
		if !ok {
			return driver.ErrSkip
		}
		_, err := direct.ExecContext(ctx, "DO ?", []driver.NamedValue{{Ordinal: 1, Value: int64(0)}})
		return err
	})
	return errors.Is(err, driver.ErrSkip)
}

func (p *prepared) close() {
	for _, entry := range p.statements.Range {
		if statement, ok := entry.(*kept); ok {
			_ = statement.Close() // a statement that cannot be closed goes with its connection
		}
	}
}
