package testserver

import (
	"os"
	"slices"
	"strings"
)

// SkipVariable names the environment variable that lists, with commas, what the tests may go without.
const SkipVariable = "SNOWKEY_TEST_SKIP"

// Excused reports whether the tests may go without a target or a program.
func Excused(name string) bool {
	return slices.Contains(strings.Split(os.Getenv(SkipVariable), ","), name)
}

// Tools lists the programs that tests need beside the database servers.
func Tools() []Program {
	return []Program{PgBouncerProgram(), ZooKeeperProgram(), ChromiumProgram(), SQLite.Program()}
}
