package testserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/dsn"
)

// StartMySQL runs a server that a tablet can be put in front of. It is removed with the cluster.
func (v *Vitess) StartMySQL(ctx context.Context) (*Server, error) {
	// A tablet reads tables' sizes and replication's state from performance_schema.
	settings := []string{"gtid-mode=ON", "enforce-gtid-consistency=ON", "performance-schema=ON"}
	server, err := Start(ctx, MySQL, Options{Settings: settings})
	if err != nil {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.servers = append(v.servers, server)
	return server, nil
}

// AddShards starts empty shards, named like -80, in a keyspace that is made if need be. It returns the DSN of each
// one's own database, which goes round Vitess.
func (v *Vitess) AddShards(ctx context.Context, keyspace string, shards ...string) ([]string, error) {
	if _, err := v.Control(ctx, "CreateKeyspace", "--force", keyspace); err != nil {
		return nil, err
	}
	database := "vt_" + keyspace
	urls := make([]string, len(shards))
	var group errgroup.Group
	for i, shard := range shards {
		group.Go(func() error {
			server, err := v.StartMySQL(ctx)
			if err != nil {
				return err
			}
			urls[i] = server.URL + database
			if err := execAsAdmin(ctx, server, "CREATE DATABASE "+dialect.MySQL.Quote(database)); err != nil {
				return err
			}
			return v.AddTablet(ctx, keyspace, shard, server, database)
		})
	}
	return urls, group.Wait()
}

// AddTablet makes a database of a running server the primary of a shard. The tablet is unmanaged: it leaves the
// server's life and replication alone.
func (v *Vitess) AddTablet(ctx context.Context, keyspace, shard string, server *Server, database string) error {
	const user, account = "vitess", "'vitess'@'127.0.0.1'"
	password := rand.Text()
	err := execAsAdmin(ctx, server,
		"CREATE USER "+account+" IDENTIFIED BY "+dialect.MySQL.Literal(password), "GRANT ALL ON *.* TO "+account)
	if err != nil {
		return err
	}
	alias := fmt.Sprintf("%s-%d", vitessCell, server.Port)
	args := []string{
		"--service-map=grpc-queryservice,grpc-tabletmanager", "--tablet-path=" + alias, "--tablet-hostname=127.0.0.1",
		"--init-keyspace=" + keyspace, "--init-shard=" + shard, "--init-tablet-type=replica",
		"--unmanaged", "--init-db-name-override=" + database, "--db-host=127.0.0.1", "--db-port=" + strconv.Itoa(server.Port),
		"--health-check-interval=1s",
	}
	for _, role := range []string{"app", "appdebug", "allprivs", "dba", "filtered", "repl"} {
		args = append(args, "--db-"+role+"-user="+user, "--db-"+role+"-password="+password)
	}
	if _, err := v.serve(ctx, alias, "vttablet", args...); err != nil {
		return err
	}
	_, err = v.Control(ctx, "TabletExternallyReparented", alias)
	return err
}

func execAsAdmin(ctx context.Context, server *Server, statements ...string) error {
	admin, err := dsn.Parse(server.URL)
	if err != nil {
		return err
	}
	db, err := dsn.Open(ctx, admin)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
