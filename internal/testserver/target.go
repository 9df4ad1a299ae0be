package testserver

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// Target is one version of one engine that the tests run against, with one profile of settings.
type Target string

// The targets of `make test`. SQLite needs no server.
const (
	Postgres18 Target = "postgres18"
	MySQL      Target = "mysql"
	MariaDB    Target = "mariadb"
	SQLite     Target = "sqlite"
)

// The further targets of `make test-matrix`. hostile.go has the settings of the last three.
const (
	Postgres14      Target = "postgres14"
	Postgres15      Target = "postgres15"
	Postgres16      Target = "postgres16"
	Postgres17      Target = "postgres17"
	MySQL80         Target = "mysql80"
	MySQL96         Target = "mysql96"
	HostilePostgres Target = "hostile_postgres"
	HostileMySQL    Target = "hostile_mysql"
	HostileMariaDB  Target = "hostile_mariadb"
)

type build struct {
	engine  dialect.Engine
	release string
}

var builds = map[Target]build{
	Postgres14: {dialect.Postgres, "14"}, Postgres15: {dialect.Postgres, "15"}, Postgres16: {dialect.Postgres, "16"},
	Postgres17: {dialect.Postgres, "17"}, Postgres18: {dialect.Postgres, "18"},
	MySQL80: {dialect.MySQL, "8.0"}, MySQL: {dialect.MySQL, "8.4"}, MySQL96: {dialect.MySQL, "9.6"},
	MariaDB: {dialect.MariaDB, "10.11"}, SQLite: {dialect.SQLite, "3"},
}

// OnlyVariable names the environment variable that may hold one target, which then stands in for every other of its
// engine. Tests of the other engines are skipped.
const OnlyVariable = "SNOWKEY_TEST_ONLY"

// Servers lists the targets that need a server.
func Servers() []Target {
	only := Target(os.Getenv(OnlyVariable))
	switch {
	case only == "":
		return []Target{Postgres18, MySQL, MariaDB}
	case only.Engine() == "":
		panic(fmt.Sprintf("%s is %q, which is no target; the Makefile's MATRIX lists them", OnlyVariable, only))
	}
	return []Target{only}
}

// Resolve returns the target that stands in for t, and reports whether there is one.
func (t Target) Resolve() (Target, bool) {
	if os.Getenv(OnlyVariable) == "" || t == SQLite {
		return t, true
	}
	only := Servers()[0]
	return only, only.Engine() == t.Engine()
}

// base returns the target that has t's programs, and default settings.
func (t Target) base() Target {
	if profile, found := hostile[t]; found {
		return profile.base
	}
	return t
}

// Engine returns the target's engine.
func (t Target) Engine() dialect.Engine { return builds[t.base()].engine }

// Major returns the first number of the target's version.
func (t Target) Major() int {
	first, _, _ := strings.Cut(builds[t.base()].release, ".")
	major, _ := strconv.Atoi(first) // the table above holds only numbers
	return major
}

// Variable names the environment variable that may hold an administrator's DSN for the target.
func (t Target) Variable() string { return "SNOWKEY_TEST_" + strings.ToUpper(string(t)) }

// Program returns the target's server and client programs.
func (t Target) Program() Program {
	p, release := Program{Name: string(t.base())}, builds[t.base()].release
	switch t.Engine() {
	case dialect.Postgres:
		p.Binary, p.Version = "postgres", "(PostgreSQL) "+release+"."
		p.Conda = []string{"postgresql=" + release}
		p.Debian = []string{"postgresql-" + release, "postgresql-client-" + release}
	case dialect.MySQL:
		p.Binary, p.Version = "mysqld", "Ver "+release+"."
		p.Conda = []string{"mysql-server=" + release, "mysql-client=" + release}
	case dialect.MariaDB:
		p.Binary, p.Version = "mariadbd", "-MariaDB"
		p.Debian = []string{"mariadb-server-core", "mariadb-client", "mariadb-client-core"}
	case dialect.SQLite: // only its shell; the engine is linked in
		p.Name, p.Binary, p.Version = "sqlite3", "sqlite3", "3."
		p.Conda, p.Debian = []string{"sqlite"}, []string{"sqlite3"}
	}
	return p
}
