package shardsim_test

import (
	"context"
	"database/sql"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/shardsim"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// on puts a run on the test's server or, for SQLite, in a directory of its own. Unless told, it loads once.
func on(t *testing.T, db *testdb.DB, config shardsim.Config) shardsim.Config {
	t.Helper()
	config.Repeat = max(config.Repeat, 1)
	if db.Engine == dialect.SQLite {
		config.Dir = t.TempDir()
	} else {
		config.Servers = []*sql.DB{db.DB}
	}
	return config
}

func run(t *testing.T, config shardsim.Config) *shardsim.Report {
	t.Helper()
	report, err := shardsim.Run(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func runScenario(t *testing.T, scenario shardsim.Scenario, config shardsim.Config) shardsim.Outcome {
	t.Helper()
	config.Scenarios = []shardsim.Scenario{scenario}
	report := run(t, config)
	if len(report.Results) != 0 || len(report.Scenarios) != 1 || report.Scenarios[0].Scenario != scenario {
		t.Fatalf("the report holds more or less than %s: %+v", scenario, report)
	}
	return report.Scenarios[0]
}

func find(t *testing.T, results []shardsim.Result, key shardsim.Key, variant string) shardsim.Result {
	t.Helper()
	at := slices.IndexFunc(results, func(r shardsim.Result) bool { return r.Key == key && r.Variant == variant })
	if at < 0 {
		t.Fatalf("there is no result for %s %q", key, variant)
	}
	return results[at]
}

func within[N ~int64 | ~float64](t *testing.T, what string, got, least, most N) {
	t.Helper()
	if inRange := got >= least && got <= most; !inRange {
		t.Errorf("%s is %v, want %v to %v", what, got, least, most)
	}
}

func says(t *testing.T, sentences []string, phrase string) {
	t.Helper()
	if !strings.Contains(strings.Join(sentences, "\n"), phrase) {
		t.Errorf("no sentence says %q:\n%s", phrase, strings.Join(sentences, "\n"))
	}
}

// simulatorSpaces lists what any run has made. On MySQL, that includes the runs of other test binaries.
func simulatorSpaces(t *testing.T, db *testdb.DB, config shardsim.Config) []string {
	t.Helper()
	if db.Engine != dialect.SQLite {
		return testdb.Column[string](t, db,
			"SELECT schema_name FROM information_schema.schemata WHERE schema_name LIKE 'snowkey_sim%'")
	}
	entries, err := os.ReadDir(config.Dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// dropKept removes the schemas of kept tables when the test ends.
func dropKept(t *testing.T, db *testdb.DB, report *shardsim.Report) {
	t.Helper()
	if !db.Engine.IsMySQLFamily() {
		return // they go with the test's database or directory
	}
	t.Cleanup(func() {
		for _, table := range report.Results[0].Tables {
			schema, _, _ := strings.Cut(table, ".")
			if _, err := db.ExecContext(context.WithoutCancel(t.Context()), "DROP SCHEMA "+schema); err != nil {
				t.Error(err)
			}
		}
	})
}
