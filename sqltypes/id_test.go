package sqltypes_test

import (
	"database/sql"
	"encoding"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/sqltypes"
)

type reader interface {
	sql.Scanner
	encoding.TextUnmarshaler
	json.Unmarshaler
}

func TestFixturesOnEveryType(t *testing.T) {
	scanned := map[string]any{"nil": nil, "float64(5)": float64(5), "uint64(1<<63)": uint64(1 << 63)}
	readers := map[string]func(dst reader, input string) error{
		"json":  func(dst reader, input string) error { return json.Unmarshal([]byte(input), dst) },
		"parse": func(dst reader, input string) error { return dst.UnmarshalText([]byte(input)) },
		"scan": func(dst reader, input string) error {
			src, known := scanned[input]
			if !known {
				t.Fatalf("the test has no value for %s", input)
			}
			return dst.Scan(src)
		},
	}
	const before = 7
	checked := 0
	for _, row := range fixtureRows(t, "typed-ids.tsv") {
		read, input, result := readers[row[0]], row[1], row[2]
		if read == nil {
			continue
		}
		checked++
		id, typed := sqltypes.ID(before), sqltypes.IDOf[struct{}](before)
		null := sqltypes.NullID{ID: before, Valid: true}
		idErr, typedErr, nullErr := read(&id, input), read(&typed, input), read(&null, input)

		fails, want := strings.HasPrefix(result, "error"), result
		if fails || strings.HasPrefix(result, "ID is left") {
			want = "7"
		}
		if errors.Is(idErr, sqltypes.ErrInvalidID) != fails || id.String() != want {
			t.Errorf("%v: ID is %v, error %v", row, id, idErr)
		}
		if errors.Is(typedErr, sqltypes.ErrInvalidID) != fails || typed.String() != want {
			t.Errorf("%v: IDOf is %v, error %v", row, typed, typedErr)
		}
		if strings.Contains(result, "NullID becomes invalid") {
			fails, want = false, "NULL"
		}
		if errors.Is(nullErr, sqltypes.ErrInvalidID) != fails || null.String() != want {
			t.Errorf("%v: NullID is %v, error %v", row, null, nullErr)
		}
	}
	if checked < 12 {
		t.Errorf("checked only %d rows", checked)
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for input, cause := range map[string]string{
		"":                                     "empty",
		"-5":                                   "negative",
		"9223372036854775808":                  "too large",
		"1.54182E+18":                          "rounded by a spreadsheet",
		"1,541,815":                            "separators",
		"\u00a042\n":                           "space",
		"１２":                                   "digits 0 to 9",
		"f47ac10b-58cc-4372-a567-0e02b2c3d479": "UUID",
		strings.Repeat("1", 1<<20):             "too long",
	} {
		_, err := sqltypes.Parse(input)
		wantError(t, err, cause)
		if len(err.Error()) > 250 {
			t.Errorf("the message has %d bytes", len(err.Error()))
		}
	}
}

func TestScanTakesWhatDriversGive(t *testing.T) {
	want := sqltypes.ID(math.MaxInt64)
	for _, src := range []any{int64(want), uint64(want), want.String(), []byte("0" + want.String()), want, &want} {
		var id sqltypes.ID
		if err := id.Scan(src); err != nil || id != want {
			t.Errorf("%T: got %v, %v", src, id, err)
		}
	}
	for _, src := range []any{int64(-1), true, "5.0", (*sqltypes.ID)(nil), float32(1)} {
		if err := new(sqltypes.ID).Scan(src); !errors.Is(err, sqltypes.ErrInvalidID) {
			t.Errorf("%#v: got %v", src, err)
		}
	}
}

func TestJSONIsStrings(t *testing.T) {
	type plain int64
	type document struct {
		ID      sqltypes.ID
		Typed   sqltypes.IDOf[document]
		Some    sqltypes.Null[plain]
		None    sqltypes.NullID
		List    sqltypes.List[plain]
		Nothing sqltypes.IDs
		ByID    map[sqltypes.ID]bool
	}
	const want = `{"ID":"9223372036854775807","Typed":"2","Some":"3","None":null,"List":["4","5"],"Nothing":[],` +
		`"ByID":{"6":true}}`
	got, err := json.Marshal(document{
		ID: math.MaxInt64, Typed: 2, Some: sqltypes.Null[plain]{ID: 3, Valid: true},
		List: sqltypes.List[plain]{4, 5}, ByID: map[sqltypes.ID]bool{6: true},
	})
	if err != nil || string(got) != want {
		t.Fatalf("got %s, %v", got, err)
	}
	var read document
	must(t, json.Unmarshal(got, &read))
	if again, err := json.Marshal(read); err != nil || string(again) != want {
		t.Errorf("after a round trip: %s, %v", again, err)
	}
	must(t, json.Unmarshal([]byte(`"\u0034\u0032"`), &read.ID))
	if read.ID != 42 {
		t.Errorf("escaped digits gave %v", read.ID)
	}
	for _, negative := range []any{sqltypes.ID(-1), sqltypes.IDs{-1}, sqltypes.NullID{ID: -1, Valid: true}} {
		_, err := json.Marshal(negative)
		wantError(t, err, "negative")
	}
}

func TestListReads(t *testing.T) {
	for src, want := range map[string]sqltypes.IDs{"{}": {}, "{1,2}": {1, 2}, "[]": {}, `[1, "2"]`: {1, 2}} {
		list := sqltypes.IDs{9}
		if err := list.Scan([]byte(src)); err != nil || !slices.Equal(list, want) {
			t.Errorf("%s: got %v, %v", src, list, err)
		}
	}
	for _, src := range []string{"", "{", "1,2", "{1,NULL}", "{{1},{2}}", "{1,}", "[1,null]", "[1.5]", "[0:1]={1,2}"} {
		list := sqltypes.IDs{9}
		if err := list.Scan(src); !errors.Is(err, sqltypes.ErrInvalidID) || !slices.Equal(list, sqltypes.IDs{9}) {
			t.Errorf("%s: got %v, %v", src, list, err)
		}
	}
	var list sqltypes.IDs
	must(t, list.UnmarshalText([]byte("1, 2 ,3")))
	if text, err := list.MarshalText(); err != nil || string(text) != "1,2,3" {
		t.Errorf("got %s, %v", text, err)
	}
	must(t, list.Scan(nil))
	if value, err := list.Value(); err != nil || value != "{}" {
		t.Errorf("a nil list binds as %v, %v", value, err)
	}
}

func TestBase32Vectors(t *testing.T) {
	for _, row := range fixtureRows(t, "vectors.tsv") {
		id, err := sqltypes.Parse(row[1])
		must(t, err)
		back, err := sqltypes.ParseBase32(row[5])
		if id.Base32() != row[5] || back != id || err != nil {
			t.Errorf("%v: got %s, and back %v, %v", row, id.Base32(), back, err)
		}
	}
	for _, typed := range []string{"1asd13xh1f8oo", "IASD-l3XH-iF8O0"} {
		if id, err := sqltypes.ParseBase32(typed); err != nil || id != 1541815603606036480 {
			t.Errorf("%s: got %v, %v", typed, id, err)
		}
	}
	for input, cause := range map[string]string{
		"1ASD13XH1F80": "13", "8000000000000": "too large", "1ASD13XH1F80U": "'U'", "1ASD13XH1F8é": "'é'",
		"-1541815603606": "negative",
	} {
		_, err := sqltypes.ParseBase32(input)
		wantError(t, err, cause)
	}
}
