package dialect

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/refusal"
)

// RowQuerier is the part of a *sql.DB, *sql.Conn or *sql.Tx that [Describe] needs.
type RowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Server is what a connection leads to.
type Server struct {
	Engine  Engine
	Version Version // zero for SQLite
	// Lookalike names a product that speaks the engine's protocol and is another, such as TiDB.
	Lookalike string
}

// Version is a release's major, minor and patch numbers.
type Version [3]int

// AtLeast reports whether v is the given release or a later one.
func (v Version) AtLeast(other Version) bool { return slices.Compare(v[:], other[:]) >= 0 }

// String leaves out the zeros at the end.
func (v Version) String() string {
	return strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]), ".0"), ".0")
}

// lookalikes are told by a mark in what version() returns.
var lookalikes = []struct{ mark, product, remedy string }{
	{"-TiDB-", "TiDB", generateInGo},
	{"-Vitess", vtgate, "run it on a MySQL server instead, before MoveTables brings the tables into Vitess"},
	{"-OceanBase", "OceanBase", generateInGo},
	{"CockroachDB", "CockroachDB", generateInGo},
	{"-YB-", "YugabyteDB", generateInGo},
	{"Redshift", "Redshift", generateInGo},
	{"Greenplum", "Greenplum", generateInGo},
}

const vtgate = "Vitess's vtgate"

const generateInGo = "make the IDs in Go, with leases kept in PostgreSQL, MySQL or ZooKeeper"

var (
	versionNumber = regexp.MustCompile(`(\d+)(?:\.(\d+))?(?:\.(\d+))?`)
	vtgateComment = regexp.MustCompile(`^Version: .*\(Git revision `)
)

// Describe asks the server what it is. It is safe inside a transaction: the one statement that may fail does so
// only on SQLite, where a failure does not abort the transaction.
func Describe(ctx context.Context, db RowQuerier) (Server, error) {
	var banner string
	err := db.QueryRowContext(ctx, "SELECT version()").Scan(&banner)
	if err != nil && strings.Contains(err.Error(), "no such function") {
		return Server{Engine: SQLite}, nil
	}
	if err != nil {
		return Server{}, fmt.Errorf("ask the database for its version: %w", err)
	}
	server, err := parseBanner(banner)
	if err != nil || server.Engine != MySQL || server.Lookalike != "" {
		return server, err
	}
	// vtgate can be told to give any version, and in a session that names a shard it leaves version() to that shard's
	// MySQL. It always gives its own comment.
	var comment string
	if err := db.QueryRowContext(ctx, "SELECT @@version_comment").Scan(&comment); err != nil {
		return Server{}, fmt.Errorf("ask the database for its version: %w", err)
	}
	if vtgateComment.MatchString(comment) {
		server.Lookalike = vtgate
	}
	return server, nil
}

// Detect is [Describe] for those that need only the engine.
func Detect(ctx context.Context, db RowQuerier) (Engine, error) {
	server, err := Describe(ctx, db)
	return server.Engine, err
}

func parseBanner(banner string) (Server, error) {
	var s Server
	for _, lookalike := range lookalikes {
		if strings.Contains(banner, lookalike.mark) {
			s.Lookalike = lookalike.product
		}
	}
	if numbers := versionNumber.FindStringSubmatch(banner); numbers != nil {
		for i := range s.Version {
			s.Version[i], _ = strconv.Atoi(numbers[i+1]) // an absent part is 0
		}
	}
	switch {
	case strings.HasPrefix(banner, "PostgreSQL"):
		s.Engine = Postgres
	case strings.Contains(banner, "MariaDB"):
		s.Engine = MariaDB
	case banner != "" && banner[0] >= '0' && banner[0] <= '9':
		s.Engine = MySQL
	case s.Lookalike != "":
		return Server{}, s.RefuseLookalike("snowkey")
	default:
		return Server{}, refusal.Problem{
			Object: "the database", Cause: fmt.Sprintf("calls itself %q", banner),
			Remedy: "snowkey supports PostgreSQL, MySQL, MariaDB and SQLite",
		}
	}
	return s, nil
}

// RefuseLookalike refuses a job that depends on the engine's own catalog, storage or stored routines, such as
// "a migration", unless the server is the engine itself.
func (s Server) RefuseLookalike(job string) error {
	for _, lookalike := range lookalikes {
		if lookalike.product == s.Lookalike {
			return refusal.Problem{
				Object: "the server", Cause: fmt.Sprintf("is %s, on which %s does not work", s.Lookalike, job),
				Remedy: lookalike.remedy,
			}
		}
	}
	return nil
}

// RefuseRoutines refuses a job that creates stored routines and triggers, on a server that cannot run snowkey's.
// They need PostgreSQL's SQL-standard function bodies, MySQL's CREATE TRIGGER IF NOT EXISTS, and a catalog that
// knows of MariaDB's ignored indexes.
func (s Server) RefuseRoutines(job string) error {
	if err := s.RefuseLookalike(job); err != nil {
		return err
	}
	oldest := map[Engine]Version{Postgres: {14}, MySQL: {8, 0, 29}, MariaDB: {10, 6}}[s.Engine]
	if s.Version.AtLeast(oldest) {
		return nil
	}
	return refusal.Problem{
		Object: s.Engine.Product() + " " + s.Version.String(), Cause: "is too old for " + job,
		Remedy: "upgrade to " + oldest.String() + " or later",
	}
}
