package pasted_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/cmd/snowkey/internal/pasted"
)

// summary writes each item as the ID, "header", or "error@LINE". A stands for a long ID.
func summary(text string) string {
	const id = "1541815603606036480"
	var words []string
	for item := range pasted.Read(strings.NewReader(strings.ReplaceAll(text, "<A>", id)), pasted.DecimalOrBase32) {
		switch {
		case item.Err != nil:
			words = append(words, fmt.Sprint("error@", item.Line))
		case item.Header:
			words = append(words, "header")
		default:
			words = append(words, strings.ReplaceAll(item.ID.String(), id, "A"))
		}
	}
	return strings.Join(words, " ")
}

var pastes = map[string]string{
	"[\n  \"<A>\",\n  42\n]":              "A 42",
	"(<A>, 7,<A>);":                       "A 7 A",
	"```csv\nsep=;\nid\n<A>\n```":         "header A",
	"<A>,123":                             "A 123",
	"   id   \n--------\n <A>\n(1 row)\n": "header A",
	"+--+\n| id |\n+--+\n| <A> |\n+--+\n1 row in set (0 sec)": "header A",
	"=\"<A>\"\r'<A>\r\u200b<A>\r":                             "A A A",
	"“<A>”":                                                   "A",
	"1 541 815 603 606 036 480":                               "A",
	"\"1.541.815.603.606.036.480\"":                           "A",
	"1_541_815_603_606_036_480, 5":                            "A 5",
	"175,928,847,299,117,063":                                 "error@1",
	"101,102":                                                 "error@1",
	"1.500":                                                   "error@1",
	"1,54182E+18":                                             "error@1",
	"<A>.0":                                                   "error@1",
	"1\r\n\r\nid\r\n2":                                        "1 error@3 2",
	"1\norganizations":                                        "1 error@2",
	"0000000000042":                                           "42",
}

func TestPastes(t *testing.T) {
	for text, want := range pastes {
		if got := summary(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
	if got := summary("1\n" + strings.Repeat("1", 17<<20)); got != "1 error@2" {
		t.Errorf("an endless line gave %q", got)
	}
}

func FuzzRead(f *testing.F) {
	for text := range pastes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line := 1
		for item := range pasted.Read(strings.NewReader(text), pasted.DecimalOrBase32) {
			if item.ID < 0 || item.Line < line {
				t.Fatalf("%q gave %+v after line %d", text, item, line)
			}
			line = item.Line
		}
	})
}
