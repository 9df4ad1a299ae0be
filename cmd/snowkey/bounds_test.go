package main

import (
	"testing"
	"time"
)

func TestBounds(t *testing.T) {
	for _, from := range []string{
		"2026-03-01", " 2026-3-1\r\n", "2026/03/01", "'2026-03-01 00:00'", "2026-03-01t00:00:00z", "2026-03-01 01:00:00+01",
		"2026-02-28T19:00:00.000-05:00", "2026-03-01 00:00:00 +0000 UTC", "2026-03-01 00:00:00.0004 UTC",
	} {
		snowkey(t, "", "bounds", from, "2026-03-02").
			expect(t, exitDone, "id BETWEEN 2027896597509046272 AND 2028258985374646271\n")
	}
	snowkey(t, "", "bounds", "1999-01-01", "2999-01-01", "--json").
		expect(t, exitDone, `{"first_id":"0","last_id":"9223372036854775807"}`, "auto-increment keys too")
	snowkey(t, "", "bounds", "2015-01-01", "2015-01-01T00:00:00.002Z", "--layout", "discord").
		expect(t, exitDone, "id BETWEEN 0 AND 8388607\n")

	snowkey(t, "", "bounds", "01/02/2026", "now").expect(t, exitUsage, "one meaning")
	snowkey(t, "", "bounds", "2026-03-01 09:00 CST", "now").expect(t, exitUsage, "one meaning")
	snowkey(t, "", "bounds", "2026-03-01", "2026-03-01").expect(t, exitUsage, "give the next as TO")
	snowkey(t, "", "bounds", "1999-01-01", "2000-01-01").expect(t, exitUsage, "before the layout's epoch")
	snowkey(t, "", "bounds", "2999-01-01", "3000-01-01").expect(t, exitUsage, "past the layout's end")
}

func FuzzParseTime(f *testing.F) {
	f.Add("2026-03-01 01:00:00.5+01")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseTime(text, time.Unix(0, 0))
		if err != nil || parsed.UTC().Year() < 0 || parsed.UTC().Year() > 9999 {
			return
		}
		if again, err := parseTime(parsed.UTC().Format(time.RFC3339Nano), time.Time{}); err != nil || !again.Equal(parsed) {
			t.Fatalf("%q is %s, which reads back as %s, %v", text, parsed, again, err)
		}
	})
}
