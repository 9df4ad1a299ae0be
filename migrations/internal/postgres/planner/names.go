package planner

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The names in this file are part of format 1: the runner finds a migration by them.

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

// SessionSettings are the names and values that the files set in their session, if the server has them.
func SessionSettings() [][2]string {
	return [][2]string{
		{"statement_timeout", "0"}, {"lock_timeout", "0"}, {"transaction_timeout", "0"}, {"default_tablespace", ""},
		{"default_transaction_isolation", "read committed"}, {"standard_conforming_strings", "on"},
	}
}

// copyingSetting is on in the copy's transactions.
const copyingSetting = "snowkey.copying"

// tag is in the name of everything that a migration adds outside schema snowkey.
func tag(id string) string { return "snowkey_" + id }

var (
	shadowColumnName = regexp.MustCompile(`^snowkey_([0-9a-f]{8})_\d`)
	awkward          = regexp.MustCompile(`[^a-z0-9]+`)
)

// shadowName returns a name that needs no quotes. The number makes it unique, and the rest readable.
func shadowName(id string, n int, original string) string {
	const longest = 63
	name := fmt.Sprintf("%s_%d_%s", tag(id), n, strings.Trim(awkward.ReplaceAllString(strings.ToLower(original), "_"), "_"))
	return name[:min(len(name), longest)]
}
