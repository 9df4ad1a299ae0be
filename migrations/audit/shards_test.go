package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations/audit"
)

func TestDuplicatesAcrossShards(t *testing.T) {
	t.Parallel()
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		shards, copied := []*testdb.DB{db, testdb.New(t, db.Target), testdb.New(t, db.Target)}, uuid.New()
		for i, shard := range shards {
			number := func(count int, f func(n int) int64) string {
				return values(count, func(n int) string { return fmt.Sprint(f(n)) })
			}
			script(t, shard, `CREATE TABLE autos (id {serial}); CREATE TABLE offsets (id {serial});
				CREATE TABLE ranges (id {serial}); CREATE TABLE flakes (id {int64} PRIMARY KEY);
				CREATE TABLE uuids (id {uuid} PRIMARY KEY); CREATE TABLE countries (id {serial});
				CREATE TABLE profiles (id {int64} PRIMARY KEY, FOREIGN KEY (id) REFERENCES autos (id));
				INSERT INTO autos`+number(1500+500*i, func(n int) int64 { return int64(n) })+`
				INSERT INTO offsets`+number(700, func(n int) int64 { return int64(3*n + i) })+`
				INSERT INTO ranges`+number(10, func(n int) int64 { return int64(100*i + n) })+`
				INSERT INTO flakes`+number(700, func(n int) int64 { return snowflake(n) + int64(i*min(700-n, 1)) })+`
				INSERT INTO uuids VALUES (`+uuidLiteral(db, uuid.New())+`), (`+uuidLiteral(db, copied)+`);
				INSERT INTO countries VALUES (1); INSERT INTO profiles VALUES (1)`)
		}
		options := audit.Options{Shared: []string{"countries"}}
		want := []string{"danger duplicate_ids autos", "danger duplicate_ids flakes", "danger duplicate_ids uuids"}
		found := expect(t, run(t, options, shards...), want...)
		for i, phrase := range []string{
			"2,000 IDs of ", fmt.Sprint("one shard: ", snowflake(700)), fmt.Sprintf("one shard: %x", copied[:]),
		} {
			problem := found[i].Problem
			if !strings.Contains(problem, phrase) || strings.Contains(problem, "At least") {
				t.Errorf("%q lacks %q", problem, phrase)
			}
		}

		options.ScanLimit = 1
		report := run(t, options, shards...)
		if problem := expect(t, report, want...)[0].Problem; !strings.HasPrefix(problem, "At least 1,000 IDs") ||
			len(report.Notes) != 3 {
			t.Errorf("above the limit: %s\n%+v", problem, report.Notes)
		}

		if db.Target == testserver.SQLite {
			mend(t, db, found[:2]...)
			expect(t, run(t, audit.Options{Shared: []string{"countries", "uuids"}}, shards...))
			if got := testdb.Value[string](t, shards[2],
				"SELECT (SELECT count(*) FROM autos) || ' ' || count(*) FROM profiles JOIN autos USING "+
					"(id)"); got != "2500 1" {
				t.Errorf("rows, and profiles that still have theirs: %s", got)
			}
		}
	})
}
