package testdb

import (
	"net"
	"os/exec"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// Client prepares the server's own command-line client, to run a script from standard input and stop at an error.
func (db *DB) Client(tb testing.TB) *exec.Cmd {
	tb.Helper()
	if db.Engine.IsMySQLFamily() {
		return db.program(tb, "mysql")
	}
	return db.program(tb, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1")
}

// Dump prepares the server's own program that writes the database to a file, as a script.
func (db *DB) Dump(tb testing.TB, path string, flags ...string) *exec.Cmd {
	tb.Helper()
	if db.Engine == dialect.MySQL { // where GTIDs are on, as in 9.6, a dump would restore the server's own
		flags = append(flags, "--set-gtid-purged=OFF")
	}
	if db.Engine.IsMySQLFamily() {
		return db.program(tb, "mysqldump", append(flags, "--single-transaction", "--result-file="+path)...)
	}
	return db.program(tb, "pg_dump", append(flags, "--file", path)...)
}

func (db *DB) program(tb testing.TB, name string, args ...string) *exec.Cmd {
	tb.Helper()
	programs := Require(tb, db.Target.Program())
	if !db.Engine.IsMySQLFamily() {
		return programs.Command(tb.Context(), name, append(args, "--dbname", db.URL())...)
	}
	config, err := mysql.ParseDSN(db.URL())
	if err != nil {
		tb.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(config.Addr) // the driver has added any missing port
	account := []string{"--no-defaults", "--host=" + host, "--port=" + port, "--user=" + config.User, "--password=" + config.Passwd}
	return programs.Command(tb.Context(), name, append(append(account, args...), config.DBName)...)
}
