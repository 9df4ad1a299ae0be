// Package sqltext edits the SQL that PostgreSQL prints for its own objects. That SQL is regular in ways that
// the edits rely on: it has no comments or dollar quotes, keywords are in upper case, and names are in lower
// case or quoted.
package sqltext

import "strings"

type kind int

const (
	word       kind = iota // a keyword, a bare name or a number
	quotedName             // "name"
	literal                // 'text'
	escaped                // E'text'
	space
	symbol // one byte of anything else
)

type token struct {
	kind kind
	text string
}

// lex splits sql into tokens whose texts, joined, are sql again.
func lex(sql string) []token {
	var tokens []token
	for sql != "" {
		t := token{kind: symbol}
		length := 1
		switch c := sql[0]; {
		case c == '"':
			t.kind, length = quotedName, quotedLength(sql, false)
		case c == '\'':
			t.kind, length = literal, quotedLength(sql, false)
		case strings.HasPrefix(sql, "E'"):
			t.kind, length = escaped, 1+quotedLength(sql[1:], true)
		case isWordByte(c):
			t.kind, length = word, runLength(sql, isWordByte)
		case isSpace(c):
			t.kind, length = space, runLength(sql, isSpace)
		}
		t.text, sql = sql[:length], sql[length:]
		tokens = append(tokens, t)
	}
	return tokens
}

// quotedLength measures the quoted text at the start of sql, whose first byte is the quote mark.
func quotedLength(sql string, backslashEscapes bool) int {
	for i := 1; i < len(sql); i++ {
		switch {
		case backslashEscapes && sql[i] == '\\', sql[i] == sql[0] && i+1 < len(sql) && sql[i+1] == sql[0]:
			i++
		case sql[i] == sql[0]:
			return i + 1
		}
	}
	return len(sql)
}

func runLength(sql string, belongs func(byte) bool) int {
	n := 0
	for n < len(sql) && belongs(sql[n]) {
		n++
	}
	return n
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func (t token) isName() bool {
	return t.kind == quotedName || t.kind == word && (t.text[0] == '_' || 'a' <= t.text[0] && t.text[0] <= 'z')
}

func join(tokens []token) string {
	var out strings.Builder
	for _, t := range tokens {
		out.WriteString(t.text)
	}
	return out.String()
}

// at returns the token at i, or an empty symbol beyond either end.
func at(tokens []token, i int) token {
	if i < 0 || i >= len(tokens) {
		return token{kind: symbol}
	}
	return tokens[i]
}

// before returns the index of the nearest token before i that is not a space.
func before(tokens []token, i int) int {
	if at(tokens, i-1).kind == space {
		return i - 2
	}
	return i - 1
}
