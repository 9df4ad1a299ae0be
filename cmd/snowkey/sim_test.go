package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/snowkey-go/snowkey/internal/ptr"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/shardsim"
)

func assertFitsTerminal(t *testing.T, output string) {
	t.Helper()
	for line := range strings.Lines(output) {
		if width := utf8.RuneCountInString(strings.TrimSuffix(line, "\n")); width > 100 {
			t.Errorf("a line is %d columns wide: %s", width, line)
		}
	}
}

func TestSimUsesSQLiteAndNeverTheDSNVariable(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv(dsnVariable, "not a DSN")
	out := snowkey(t, "", "sim", "--rows", "200", "--repeat", "2", "--shards", "2").
		expect(t, exitDone, "SQLite", "auto is not unique", "Leaf fill", "OFFSET", "timed 2 times")
	assertFitsTerminal(t, out.stdout)
	if strings.Contains(out.stdout, "Running") || !strings.Contains(out.stderr, "Running compare") {
		t.Errorf("progress belongs on standard error alone, which has %q", out.stderr)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}

func TestSimJSONKeepsItsKeys(t *testing.T) {
	db := testdb.New(t, testserver.Postgres18).Admin() // who may install the extensions that read pages
	out := snowkey(t, "", "sim", "--dsn", db.URL(), "--keys", " Snowflake, auto,snowflake,", "--rows", "400",
		"--shards", "2", "--repeat", "1", "--keep", "--json").expect(t, exitDone)
	var report struct {
		Results []struct {
			Key             string   `json:"key"`
			Rows            int      `json:"rows"`
			DuplicateIDs    int      `json:"duplicate_ids"`
			RowsPerSecond   float64  `json:"rows_per_second"`
			IndexBytes      int      `json:"index_bytes"`
			LeafPages       int      `json:"leaf_pages"`
			LeafFillPercent float64  `json:"leaf_fill_percent"`
			Tables          []string `json:"tables"`
		} `json:"results"`
	}
	if err := json.Unmarshal([]byte(out.stdout), &report); err != nil || len(report.Results) != 2 {
		t.Fatalf("%v\n%s", err, out.stdout)
	}
	r := report.Results[1]
	if r.Key != "auto" || r.Rows != 400 || r.DuplicateIDs < 150 || r.RowsPerSecond <= 0 || len(r.Tables) != 2 {
		t.Fatalf("%+v", r)
	}
	db.Must(t, "CREATE EXTENSION pgstattuple") // which also shows that sim did not leave it installed
	sum := func(column string) float64 {
		return testdb.Value[float64](t, db, "SELECT sum("+column+")::float8 FROM unnest($1::text[]) name, "+
			"pgstatindex(name || '_pkey')", r.Tables)
	}
	if float64(r.IndexBytes) != sum("index_size") || float64(r.LeafPages) != sum("leaf_pages") ||
		int(r.LeafFillPercent) != int(sum("avg_leaf_density * leaf_pages")/sum("leaf_pages")) {
		t.Errorf("%+v disagrees with pgstatindex", r)
	}
}

func TestSimShowsEveryScenarioInBothOutputs(t *testing.T) {
	db := testdb.New(t, testserver.Postgres18).Admin() // who may install the extensions that read pages
	file := filepath.Join(t.TempDir(), "report.html")
	titles := []string{
		"Adding shard 2", "steps back 50 ms", "Listing the newest 100", "Secondary indexes", "Row width",
		"UUIDs as text", "Number of writers", "Clock skew", "Cache misses",
	}
	out := snowkey(t, "", "sim", "--dsn", db.URL(), "--scenario", "all", "--keys", "uuidtext", "--rows", "100",
		"--shards", "1", "--repeat", "1", "--html", file).expect(t, exitDone, append(titles, "n/a marks")...)
	assertFitsTerminal(t, out.stdout)
	page, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	outcome{stdout: string(page)}.expect(t, exitDone, append(titles, "<svg", "lowest keys at the top left")...)
}

func TestSimPrintsLargeAndAbsentFiguresWithinTheWidth(t *testing.T) {
	slow := shardsim.Timing{Median: 12e9, Min: 11e9, Max: 13e9}
	large := shardsim.Result{
		Key: shardsim.Snowflake, DuplicateIDs: 750e6, RowsPerSecond: 2e6, RowsPerSecondMin: 1e6, RowsPerSecondMax: 3e6,
		IndexBytes: ptr.To(int64(999 << 20)), LeafPages: ptr.To(int64(30e6)), LeafFillPercent: ptr.To(62.7),
		Paging: &shardsim.Paging{OutOfOrder: 999e6, WorstDisorder: 5e13, Keyset: slow, Offset: slow},
	}
	var out strings.Builder
	result := &shardsim.Report{Setup: shardsim.Setup{Indexes: 1}, Results: []shardsim.Result{large}}
	if err := printSimulation(&out, result); err != nil {
		t.Fatal(err)
	}
	assertFitsTerminal(t, out.String())
	outcome{stdout: out.String()}.expect(t, exitDone, "~62.7%", "~ marks", " n/a\n", "750,000,000")
}

func TestSimPutsSQLiteFilesBesideAFileThatItLeavesAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "mine.db")
	if err := os.WriteFile(file, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	snowkey(t, "", "sim", "--dsn", "sqlite:"+file, "--rows", "10", "--keys", "auto", "--repeat", "1", "--keep").
		expect(t, exitDone, "yours to remove", filepath.Dir(file)+"/snowkey_sim_")
	if content, _ := os.ReadFile(file); string(content) != "mine" {
		t.Errorf("the file now holds %q", content)
	}
}

func TestSimRefusesWrongUsageBeforeItConnects(t *testing.T) {
	file := "sqlite:" + t.TempDir()
	for phrase, args := range map[string][]string{
		"--rows must be at least 1":       {"--rows", "0"},
		"nodes must be from 1 to 1024":    {"--nodes", "2000"},
		"choose from auto, offset":        {"--keys", "ulid"},
		"choose from compare, grow":       {"--scenario", "cliff"},
		"missing unit":                    {"--skew", "5"},
		"none of the others":              {"--dsn", file, "--container", "mysql"},
		"takes postgres, mysql":           {"--container", "oracle"},
		"--keep cannot go with":           {"--container", "mysql", "--keep"},
		"--image needs --container":       {"--image", "postgres:17"},
		"2 servers for 1 shards":          {"--dsn", file, "--dsn", file, "--shards", "1"},
		"cannot go with another --dsn":    {"--dsn", file, "--dsn", file},
		"there is no directory":           {"--html", t.TempDir() + "/missing/report.html"},
		"the DSN is empty":                {"--dsn", ""},
		"only the tables of the compare ": {"--keep", "--scenario", "grow"},
	} {
		snowkey(t, "", append([]string{"sim"}, args...)...).expect(t, exitUsage, phrase)
	}
}

func TestSimRemovesItsSchemasOnInterrupt(t *testing.T) {
	db := testdb.New(t, testserver.Postgres18)
	schemas := func() int {
		return testdb.Value[int](t, db, "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'snowkey_sim%'")
	}
	cmd := snowkeyProcess(t.Context(), "sim", "--dsn", db.URL(), "--rows", "1000000000")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); schemas() < 4; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the schemas never appeared")
		}
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait() // the status is checked below
	outcome{stderr: stderr.String(), status: exitStatus(cmd.ProcessState.ExitCode())}.expect(t, exitFailed, "interrupted")
	if left := schemas(); left != 0 {
		t.Errorf("%d schemas were left behind", left)
	}
}

func TestSimComparesLayouts(t *testing.T) {
	const spelled = "epoch=2020-01-01,unit=10ms,time=39,node=8,sequence=16"
	small := []string{"sim", "--keys", "snowflake", "--rows", "200", "--repeat", "1", "--shards", "1"}
	out := snowkey(t, "", append(small, "--layout", "JS, dense", "--layout", "js", "--layout", spelled, "--json")...).
		expect(t, exitDone)
	var report shardsim.Report
	if err := json.Unmarshal([]byte(out.stdout), &report); err != nil || len(report.Results) != 3 ||
		report.Results[0].Layout != "js" || report.Results[1].Layout != "dense" || report.Results[2].Layout != spelled {
		t.Errorf("%v\n%s", err, out.stdout)
	}
	assertFitsTerminal(t, snowkey(t, "", append(small, "--layout", "twitter,dense")...).
		expect(t, exitDone, "snowflake/twitter", "snowflake/dense").stdout)
	snowkey(t, "", append(small, "--layout", "dence")...).expect(t, exitUsage, "--layout", "dense")
	snowkey(t, "", append(small, "--layout", "")...).expect(t, exitUsage, "--layout")
}
