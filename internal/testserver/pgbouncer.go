package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/snowkey-go/snowkey/internal/dsn"
)

// PgBouncerProgram returns the connection pooler.
func PgBouncerProgram() Program {
	return Program{Name: "pgbouncer", Debian: []string{"pgbouncer"}, Binary: "pgbouncer", Version: "PgBouncer"}
}

// PgBouncer is a pooler in transaction mode in front of one PostgreSQL database.
type PgBouncer struct {
	// DSN reaches the database through the pooler, with every driver setting at its default.
	DSN dsn.DSN

	dir     string
	process *process
}

// With few server connections, taken in turn, a client's transactions seldom run on the same one.
const pgBouncerConfig = `[databases]
%s = host=%s port=%d user=%s %s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
min_pool_size = 3
server_round_robin = 1
max_client_conn = 200
ignore_startup_parameters = extra_float_digits
`

// StartPgBouncer runs a pooler for the database. The caller must call Remove.
func StartPgBouncer(ctx context.Context, installation Installation, database dsn.DSN) (*PgBouncer, error) {
	dir, err := os.MkdirTemp("", "snowkey-pgbouncer-")
	if err != nil {
		return nil, err
	}
	p := &PgBouncer{dir: dir}
	if err := p.start(ctx, installation, database); err != nil {
		return nil, errors.Join(fmt.Errorf("start PgBouncer: %w", err), os.RemoveAll(dir))
	}
	return p, nil
}

func (p *PgBouncer) start(ctx context.Context, installation Installation, database dsn.DSN) error {
	_, source := database.Native()
	server, err := pgx.ParseConfig(source)
	if err != nil {
		return err
	}
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	address := url.URL{
		Scheme: "postgres", User: url.User(server.User), Host: loopback(port), Path: server.Database,
		RawQuery: "sslmode=disable",
	}
	if p.DSN, err = dsn.Parse(address.String()); err != nil {
		return err
	}
	var password string
	if server.Password != "" {
		password = "password=" + database.Family().Literal(server.Password)
	}
	config := filepath.Join(p.dir, "pgbouncer.ini")
	content := fmt.Appendf(nil, pgBouncerConfig, server.Database, server.Host, server.Port, server.User, password, port)
	if err := os.WriteFile(config, content, 0o644); err != nil { // its directory is private
		return err
	}
	cmd := installation.Command(context.WithoutCancel(ctx), "pgbouncer", config)
	if err := unprivileged(cmd, p.dir); err != nil {
		return err
	}
	p.process, err = launch(ctx, cmd, filepath.Join(p.dir, "pgbouncer.log"), func(ctx context.Context) error {
		db, err := dsn.Open(ctx, p.DSN)
		if err != nil {
			return err
		}
		return db.Close()
	})
	return err
}

// Remove ends the pooler.
func (p *PgBouncer) Remove() error {
	p.process.end(syscall.SIGKILL)
	return os.RemoveAll(p.dir)
}
