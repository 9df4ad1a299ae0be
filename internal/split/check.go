package split

import (
	"context"
	"fmt"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

// checker adds what it finds wrong to problems. Its error says that it could not look.
type checker func(ctx context.Context, problems *refusal.Problems) error

// runChecks refuses with all that the checkers find.
func runChecks(ctx context.Context, checkers ...checker) error {
	var problems refusal.Problems
	for _, check := range checkers {
		if err := check(ctx, &problems); err != nil && !problems.Collect(err) {
			return err
		}
	}
	return problems.Err()
}

// check changes nothing. Each group of checks relies on those before it.
func (s *split) check(ctx context.Context) error {
	s.request.Progress(Checking, 0, 0)
	if err := runChecks(ctx, s.checkVersions); err != nil {
		return err
	}
	if err := runChecks(ctx, s.checkServers, s.checkCapacity, s.checkOtherSlots, s.checkStandbys); err != nil {
		return err
	}
	return s.checkContents(ctx)
}

func (s *split) checkContents(ctx context.Context) error {
	if err := s.cluster.CheckTables(s.cluster.Current); err != nil {
		return err
	}
	if err := runChecks(ctx, s.compareSchemas); err != nil {
		return err
	}
	return runChecks(ctx, s.checkTables, s.checkParsing, s.checkLargeObjects, s.checkSequences, s.checkReferences)
}

func (s *split) checkVersions(_ context.Context, problems *refusal.Problems) error {
	// An older subscriber would ignore the filters in its first copy.
	for _, m := range []*placement.Member{s.source, s.target} {
		if !m.Version.AtLeast(dialect.Version{15}) {
			problems.Add("shard "+m.Name, fmt.Sprintf("is on PostgreSQL %s, whose replication has no row filters", m.Version),
				"upgrade it to 15 or later")
		}
	}
	return nil
}

func (s *split) checkServers(ctx context.Context, problems *refusal.Problems) error {
	for _, m := range []*placement.Member{s.source, s.target} {
		if err := s.checkServer(ctx, m, problems); err != nil {
			return onShard(m, "check the server", err)
		}
	}
	return nil
}

func (s *split) checkServer(ctx context.Context, m *placement.Member, problems *refusal.Problems) error {
	const query = `
SELECT current_setting('wal_level'), current_setting('transaction_read_only')::boolean, quote_ident(current_database()),
       has_database_privilege(current_database(), 'CREATE'),
       has_schema_privilege('snowkey', 'CREATE') AND pg_has_role(relowner, 'USAGE'), relowner::regrole::text
FROM pg_class WHERE oid = 'snowkey.shard_map'::regclass`
	var walLevel, database, owner string
	var readOnly, mayCreate, ownsMap bool
	err := m.Session.QueryRowContext(ctx, query).Scan(&walLevel, &readOnly, &database, &mayCreate, &ownsMap, &owner)
	if err != nil {
		return err
	}
	shard := "shard " + m.Name
	if readOnly {
		problems.Add(shard, "is a standby, or its session is read-only", "connect to its primary, with an account that may write")
	}
	if m == s.source && walLevel != "logical" {
		problems.Add(shard, "has wal_level "+walLevel, "run ALTER SYSTEM SET wal_level = logical, and restart its server")
	}

	account := m.Catalog.Account
	lacks := func(right, grant string) {
		problems.Add("account "+account+" on "+shard, "may not "+right, "have a superuser run "+grant)
	}
	if !mayCreate {
		lacks("create a publication or a subscription", "GRANT CREATE ON DATABASE "+database+" TO "+account)
	}
	if !ownsMap {
		lacks("act as the owner of snowkey's tables", "GRANT "+owner+" TO "+account)
	}
	if isDenied(ctx, m, "SELECT set_config('session_replication_role', 'replica', true)") {
		lacks("delete copies without firing triggers", "GRANT SET ON PARAMETER session_replication_role TO "+account)
	}
	if m == s.source && isDenied(ctx, m, "SELECT pg_drop_replication_slot('snowkey_no_such_slot')") {
		lacks("make a replication slot", "ALTER ROLE "+account+" REPLICATION")
	}
	return metadata.RefusePublished(ctx, m.Session, dialect.Postgres, "snowkey")
}

// isDenied tries a statement that has no lasting effect. Hosted servers grant these rights in ways of their own, which
// the catalog does not show.
func isDenied(ctx context.Context, m *placement.Member, statement string) bool {
	return dialect.SQLState(execute(ctx, m.Session, statement)) == insufficientPrivilege
}

// checkCapacity counts what the subscription will take: one of each for itself, and one for each table that it is copying.
func (s *split) checkCapacity(ctx context.Context, problems *refusal.Problems) error {
	if s.begun {
		return nil // it has some of them already
	}
	copiers, err := value[int](ctx, s.target.Session, "SELECT current_setting('max_sync_workers_per_subscription')::int")
	if err != nil {
		return onShard(s.target, "read the settings", err)
	}
	origins := "max_replication_slots"
	if s.target.Version.AtLeast(dialect.Version{18}) {
		origins = "max_active_replication_origins"
	}
	const workers = "(SELECT count(pid) FROM pg_stat_subscription)"
	for _, limit := range []struct {
		on            *placement.Member
		setting, used string
		needed        int
	}{
		{s.source, "max_replication_slots", "(SELECT count(*) FROM pg_replication_slots)", 1 + copiers},
		{s.source, "max_wal_senders", "(SELECT count(*) FROM pg_stat_replication)", 1 + copiers},
		{s.target, origins, "(SELECT count(*) FROM pg_replication_origin)", 1 + copiers},
		{s.target, "max_sync_workers_per_subscription", "0", 1},
		{s.target, "max_logical_replication_workers", workers, 2}, // with fewer copiers it is only slower
		{s.target, "max_worker_processes", workers, 3},            // one more is the launcher
	} {
		var allowed, used int
		err := limit.on.Session.QueryRowContext(ctx, "SELECT current_setting($1)::int, "+limit.used, limit.setting).
			Scan(&allowed, &used)
		if err != nil {
			return onShard(limit.on, "read "+limit.setting, err)
		}
		if used+limit.needed > allowed {
			problems.Add("shard "+limit.on.Name, fmt.Sprintf("has %s %d, with %d in use", limit.setting, allowed, used),
				fmt.Sprintf("raise it to %d or more, and restart the server", used+limit.needed))
		}
	}
	return nil
}

// checkOtherSlots finds the readers of changes that need no publication. Those that do are found by table.
func (s *split) checkOtherSlots(ctx context.Context, problems *refusal.Problems) error {
	const query = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND plugin <> 'pgoutput'"
	slots, err := dbconn.Rows(ctx, dbconn.On(s.source.Session), query, dbconn.One[string])
	for _, slot := range slots {
		problems.Add("replication slot "+slot+" on shard "+s.source.Name, "would report the moved rows as deleted",
			"drop it for the time of the split")
	}
	return onShard(s.source, "read the replication slots", err)
}

func (s *split) checkStandbys(ctx context.Context, problems *refusal.Problems) error {
	names, err := value[string](ctx, s.source.Session, "SHOW synchronous_standby_names")
	if strings.Contains(names, "*") {
		problems.Add("shard "+s.source.Name, "has a * in synchronous_standby_names, so the subscription would count as a standby",
			"list the standbys by name")
	}
	return onShard(s.source, "read synchronous_standby_names", err)
}

func (s *split) checkReferences(ctx context.Context, problems *refusal.Problems) error {
	return s.source.CheckReferences(ctx, s.cluster.Current, problems)
}
