package split

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

// The statement that makes a subscription has a password in it, and a server logs and keeps statements. So it travels
// as a parameter, and runs in a block that raises its errors again without their context. An account that may do so
// also keeps parameters and the context of warnings out of the log.
const (
	quietLog = `
SELECT set_config(name, value, true) FROM (VALUES ('log_parameter_max_length', '0'), ('log_error_verbosity', 'terse'),
    ('log_parameter_max_length_on_error', '0'), ('pg_stat_statements.track_utility', 'off')) AS wanted (name, value)
WHERE current_setting(name, true) IS NOT NULL AND has_parameter_privilege(name, 'SET')`
	passStatement = "SELECT FROM set_config('snowkey.statement', $1, true)"
	runStatement  = `
DO $$ BEGIN
    EXECUTE current_setting('snowkey.statement');
EXCEPTION WHEN OTHERS OR query_canceled THEN
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM;
END $$`
)

const thisSubscription = `(SELECT s.oid FROM pg_subscription s JOIN pg_database d ON d.oid = subdbid
    WHERE subname = $1 AND datname = current_database())`

// createSubscription makes the target's record, and a subscription that is not yet enabled.
func (s *split) createSubscription(ctx context.Context, tx *metadata.Tx) error {
	address, err := s.request.Address(s.source.Name)
	if err != nil {
		return err
	}
	if err := s.record.create(ctx, tx); err != nil {
		return err
	}
	// Made here, the slot could not be in a transaction, and would wait for ever if both databases are on one server.
	options := "create_slot = false, enabled = false, streaming = off"
	forcesRowSecurity := slices.ContainsFunc(s.tables, func(t table) bool { return t.ForcesRowSecurity })
	if forcesRowSecurity && s.target.Version.AtLeast(dialect.Version{16}) {
		// From 16, changes are applied as each table's owner, who would be subject to the policies.
		options += ", run_as_owner = true"
	}
	create := fmt.Sprintf("CREATE SUBSCRIPTION %s CONNECTION %s PUBLICATION %[1]s WITH (%[3]s)",
		quote(s.record.name), dialect.Postgres.Literal(address), options)
	if err := execute(ctx, tx, quietLog); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, passStatement, create); err != nil {
		return err
	}
	// The server ignores connect_timeout for its own connections.
	return execute(ctx, tx, "SET LOCAL statement_timeout = '30s'", runStatement)
}

// trySubscription subscribes in a transaction that it rolls back.
func (s *split) trySubscription(ctx context.Context) error {
	errRollBack := errors.New("roll back")
	var foundPublication bool
	err := inTx(ctx, s.target, func(tx *metadata.Tx) (err error) {
		if err := s.createSubscription(ctx, tx); err != nil {
			return err
		}
		foundPublication, err = value[bool](ctx, tx,
			"SELECT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = "+thisSubscription+")", s.record.name)
		if err != nil {
			return err
		}
		return errRollBack
	})
	server := "the server of shard " + s.target.Name
	mendAddress := "say how it reaches shard " + s.source.Name + " with " + option.SplitVia
	switch state := dialect.SQLState(err); {
	case errors.Is(err, errRollBack) && foundPublication:
		return nil
	case errors.Is(err, errRollBack):
		return refusal.Problem{Object: server, Cause: "finds another database at the address of shard " + s.source.Name, Remedy: mendAddress}
	case state == insufficientPrivilege:
		return refusal.Problem{
			Object: "account " + s.target.Catalog.Account + " on shard " + s.target.Name, Cause: "may not create a subscription",
			Remedy: "connect as a superuser or, from PostgreSQL 16, grant it pg_create_subscription",
		}
	case state != "" && ctx.Err() == nil:
		reason := strings.Join(strings.Fields(err.Error()), " ")
		return refusal.Problem{
			Object: server, Cause: fmt.Sprintf("cannot subscribe to shard %s (%s)", s.source.Name, reason),
			Remedy: mendAddress + ", and let it in by pg_hba.conf",
		}
	}
	return onShard(s.target, "try the subscription", err)
}

func (s *split) subscribe(ctx context.Context) error {
	if !s.subscribed {
		// Only now may a slot be made. One made under a subscription that has lost its own would skip changes.
		const createSlot = `SELECT pg_create_logical_replication_slot($1, 'pgoutput')
			WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1)`
		s.request.Progress(Copying, 0, 0)
		if _, err := s.source.Session.ExecContext(ctx, createSlot, s.record.name); err != nil {
			return onShard(s.source, "create the replication slot", err)
		}
		if err := inTx(ctx, s.target, func(tx *metadata.Tx) error { return s.createSubscription(ctx, tx) }); err != nil {
			return onShard(s.target, "subscribe", err)
		}
		s.subscribed = true
	}
	if err := s.recordCopySlots(ctx); err != nil {
		return err
	}
	return onShard(s.target, "enable the subscription", execute(ctx, s.target.Session, s.alterSubscription("ENABLE")))
}

// recordCopySlots lets the source find the copies' slots by itself, should the target be lost. They are named after
// the subscription, the table and the subscriber's system identifier, which is unsigned there.
func (s *split) recordCopySlots(ctx context.Context) error {
	const pattern = `SELECT 'pg\_' || ` + thisSubscription + ` || '\_sync\_%\_' ||
		(system_identifier + 18446744073709551616) % 18446744073709551616 FROM pg_control_system()`
	slots, err := value[*string](ctx, s.target.Session, pattern, s.record.name)
	if err != nil {
		return onShard(s.target, "read the subscription", err)
	}
	if slots == nil {
		return refusal.Problem{Object: "subscription " + s.record.name, Cause: "has been dropped", Remedy: startAgain}
	}
	s.record.copySlots = *slots
	_, err = s.source.Session.ExecContext(ctx, "UPDATE snowkey.split SET copy_slots = $1", *slots)
	return onShard(s.source, "record the subscription", err)
}

func (s *split) alterSubscription(action string) string {
	return "ALTER SUBSCRIPTION " + quote(s.record.name) + " " + action
}

// dropSubscription leaves the slot to the source, so that it works when the target can no longer reach that.
func (s *split) dropSubscription(ctx context.Context) error {
	exists, err := value[bool](ctx, s.target.Session, "SELECT "+thisSubscription+" IS NOT NULL", s.record.name)
	if exists {
		err = execute(ctx, s.target.Session, s.alterSubscription("DISABLE"), s.alterSubscription("SET (slot_name = NONE)"),
			"DROP SUBSCRIPTION "+quote(s.record.name))
	}
	return onShard(s.target, "drop the subscription", err)
}
