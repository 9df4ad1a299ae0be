package sqltypes_test

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/sqltypes"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"0", "007", "9223372036854775807", "9223372036854775808", "+1", "-0", "1e3", "1_0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := sqltypes.Parse(text)
		want, isNumber := new(big.Int).SetString(text, 10)
		valid := isNumber && want.IsInt64() && !strings.ContainsAny(text, "+-") && len(text) <= 80
		if valid != (err == nil) || valid && int64(id) != want.Int64() {
			t.Errorf("got %v, %v; math/big reads %v", id, err, want)
		}
	})
}

func FuzzParseBase32(f *testing.F) {
	for _, seed := range []string{"7ZZZZZZZZZZZZ", "1asd-13xh-1f8oo", "8000000000000", "é00000000000"} {
		f.Add(seed)
	}
	canonical := strings.NewReplacer("-", "", "O", "0", "I", "1", "L", "1")
	f.Fuzz(func(t *testing.T, text string) {
		id, err := sqltypes.ParseBase32(text)
		if err == nil && (id < 0 || id.Base32() != canonical.Replace(strings.ToUpper(text))) {
			t.Errorf("read as %d, which is %s", id, id.Base32())
		}
	})
}

func FuzzBase32SortsLikeTheNumber(f *testing.F) {
	f.Add(int64(31), int64(32))
	f.Add(int64(math.MaxInt64), int64(0))
	f.Add(int64(9), int64(10))
	f.Fuzz(func(t *testing.T, x, y int64) {
		a, b := sqltypes.ID(x&math.MaxInt64), sqltypes.ID(y&math.MaxInt64)
		if cmp.Compare(a, b) != cmp.Compare(a.Base32(), b.Base32()) {
			t.Errorf("%d and %d are %s and %s", a, b, a.Base32(), b.Base32())
		}
		if back, err := sqltypes.ParseBase32(a.Base32()); err != nil || back != a {
			t.Errorf("%d came back as %d, %v", a, back, err)
		}
	})
}

func FuzzUnmarshalJSON(f *testing.F) {
	for _, seed := range []string{`"1"`, `1`, `"\u0031"`, `1.0`, `"`, `null`, `"null"`, `[1]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var id sqltypes.NullID
		if id.UnmarshalJSON(data) != nil || !id.Valid {
			return
		}
		text := string(data)
		_ = json.Unmarshal(data, &text) // a number stays as it is
		if want, err := sqltypes.Parse(text); err != nil || id.ID != want {
			t.Errorf("read as %v, but Parse gives %v, %v", id, want, err)
		}
	})
}

func FuzzListScan(f *testing.F) {
	for _, seed := range []string{"{}", "{1,2}", `["1", 2]`, "{NULL}", "{", "[null]"} {
		f.Add(seed)
	}
	f.Add("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x14\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x0812345678")
	f.Fuzz(func(t *testing.T, text string) {
		var list, again sqltypes.IDs
		if list.Scan(text) != nil {
			return
		}
		value, err := list.Value()
		must(t, err)
		must(t, again.Scan(value))
		if !slices.Equal(list, again) {
			t.Errorf("%v came back as %v", list, again)
		}
	})
}
