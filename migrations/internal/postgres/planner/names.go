package planner

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
)

// The names in this file are part of the stored format: the runner finds a migration by them.

// Control returns the name of a migration's control table, which is also the prefix of its other objects.
func Control(id string) string { return "snowkey.migration_" + id }

// RunnerLock is the advisory lock that lets one migration at a time run in a database.
const RunnerLock = "1936617335, 16"

// OwnLock returns the advisory lock that tells which migration has the runner's lock.
func OwnLock(id string) string {
	n, _ := strconv.ParseUint(id, 16, 32) // an ID is eight hexadecimal digits
	return fmt.Sprintf("1936617336, %d", n>>1)
}

// WaitingPrefix begins the application_name of a runner that is waiting.
const WaitingPrefix = "snowkey waits for "

// SessionSettings are what the files set in their session. They leave the time zone and the styles of dates alone:
// checks and materialized views must be evaluated as they are for the application.
func SessionSettings() dbconn.Settings {
	return dbconn.Postgres().With(dbconn.Set("default_tablespace", "''"))
}

// copyingSetting is on in the copy's transactions.
const copyingSetting = "snowkey.copying"

// tag is in the name of everything that a migration adds outside schema snowkey.
func tag(id string) string { return "snowkey_" + id }

var (
	ownName = regexp.MustCompile(`^snowkey_([0-9a-f]{8})(_\d|$)`)
	awkward = regexp.MustCompile(`[^a-z0-9]+`)
)

// shadowName returns a name that needs no quotes. The number makes it unique, and the rest readable.
func shadowName(id string, n int, original string) string {
	const longest = 63
	name := fmt.Sprintf("%s_%d_%s", tag(id), n, strings.Trim(awkward.ReplaceAllString(strings.ToLower(original), "_"), "_"))
	return name[:min(len(name), longest)]
}

// renumbered returns the name of the table that maps Snowflakes to the keys that replaced them. It outlives the migration.
func renumbered(id string) string { return "snowkey.renumbered_" + id }
