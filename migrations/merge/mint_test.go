package merge

import (
	"testing"
	"time"
)

func TestTimesThatNoCalendarHolds(t *testing.T) {
	for text, want := range map[string]int64{
		"-infinity": farPast, "0044-03-15 00:00:00+00 BC": farPast, "0044-03-15 BC": farPast,
		"infinity": farAhead, "12024-01-01 00:00:00": farAhead,
		"0000-00-00 00:00:00.000": noTime, "2024-02-30": noTime, "1970-01-01 00:00:00.000001+00": 1,
	} {
		if got := parseTime([]byte(text), time.UTC); got != want {
			t.Errorf("%s gave %d, want %d", text, got, want)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	f.Add(int64(1704067200123456), "2024-01-01 00:00:00+00")
	f.Fuzz(func(t *testing.T, micros int64, junk string) {
		parseTime([]byte(junk), time.UTC)
		moment := time.UnixMicro(micros).UTC()
		if moment.Year() < 1 || moment.Year() > 9999 {
			t.Skip()
		}
		if text := moment.Format("2006-01-02 15:04:05.999999+00"); parseTime([]byte(text), time.UTC) != micros {
			t.Fatalf("%s is not %d", text, micros)
		}
	})
}
