package shard

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// schemas gives each shard a schema of its own on a server. To MySQL, a schema is a database.
type schemas struct {
	dialect dialect.Engine
	servers []*sql.DB
	run     string
	// tables counts the tables in each schema that this run has made, by shard.
	tables map[int]int
}

func (s *schemas) locate(shard int) (server *sql.DB, schema string) {
	return s.servers[shard%len(s.servers)], fmt.Sprintf("%s_%d", s.run, shard+1)
}

func (s *schemas) place(ctx context.Context, t *Table) error {
	t.db, t.schema = s.locate(t.shard)
	if _, made := s.tables[t.shard]; !made {
		// With no IF NOT EXISTS, success proves that the schema is this run's to remove.
		if _, err := t.db.ExecContext(ctx, "CREATE SCHEMA "+s.dialect.Quote(t.schema)); err != nil {
			return fmt.Errorf("create schema %s: %w%s", t.schema, err, grantFor(err))
		}
	}
	if s.tables == nil {
		s.tables = map[int]int{}
	}
	s.tables[t.shard]++
	return nil
}

func grantFor(err error) string {
	const postgresDenied, mysqlDenied = "42501", 1044
	switch {
	case dialect.SQLState(err) == postgresDenied:
		return "; the account needs GRANT CREATE ON DATABASE"
	case dialect.MySQLNumber(err) == mysqlDenied:
		return "; the account needs GRANT ALL ON `snowkey\\_sim\\_%`.*"
	}
	return ""
}

func (s *schemas) drop(ctx context.Context, t *Table) error {
	_, err := t.db.ExecContext(ctx, "DROP TABLE IF EXISTS "+t.quoted())
	if err == nil {
		s.tables[t.shard]--
	}
	return err
}

func (s *schemas) close(ctx context.Context) error {
	var failures []error
	for shard, tables := range s.tables {
		if tables > 0 {
			continue
		}
		server, schema := s.locate(shard)
		if _, err := server.ExecContext(ctx, "DROP SCHEMA "+s.dialect.Quote(schema)); err != nil {
			failures = append(failures, fmt.Errorf("remove schema %s: %w", schema, err))
		}
	}
	return errors.Join(failures...)
}
