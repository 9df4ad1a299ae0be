// Package sqltext reads and writes SQL as text, for every engine: one lexer, one way to mark parameters, and one way
// to render a template. Quoting is in package dialect.
//
// The lexer knows only where strings, names and comments end, which is all that an edit needs in order to leave a
// user's text alone. It does not know PostgreSQL's dollar quotes, so it sees the code inside them.
package sqltext

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// Syntax is the rules by which a server splits SQL into tokens.
type Syntax struct {
	Engine dialect.Engine
	// Mode is the sql_mode of MySQL or MariaDB, which decides what double quotes and backslashes mean.
	Mode string
}

// HasMode reports whether the sql_mode includes a mode, such as ANSI_QUOTES.
func (s Syntax) HasMode(mode string) bool { return strings.Contains(","+s.Mode+",", ","+mode+",") }

// Literal quotes text for a session that has this syntax.
func (s Syntax) Literal(text string) string {
	if s.HasMode("NO_BACKSLASH_ESCAPES") {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return s.Engine.Literal(text)
}

// InvisibleComment is an empty version comment, which MySQL leaves out of what it stores.
const InvisibleComment = "/*!*/"

// Lex splits SQL into tokens whose texts, joined, give it back. What a version comment of MySQL holds is code.
func (s Syntax) Lex(sql string) []Token {
	scan := s.scanStandard
	if s.Engine.IsMySQLFamily() {
		scan = s.scanMySQL
	}
	var tokens []Token
	for start := 0; start < len(sql); {
		kind, length := scan(sql[start:])
		tokens = append(tokens, Token{kind, sql[start : start+length], start})
		start += length
	}
	return tokens
}

// Code returns the tokens that mean something: all but spaces and comments.
func (s Syntax) Code(sql string) []Token {
	return slices.DeleteFunc(s.Lex(sql), func(t Token) bool {
		return t.Kind == Space || t.Kind == LineComment || t.Kind == BlockComment
	})
}

// scanStandard measures the first token of PostgreSQL's or SQLite's SQL.
func (s Syntax) scanStandard(sql string) (kind Kind, length int) {
	isSQLite := s.Engine == dialect.SQLite
	switch first := sql[0]; {
	case first == '"', first == '`' && isSQLite:
		return QuotedName, quotedLength(sql, false)
	case first == '\'':
		return String, quotedLength(sql, false)
	case !isSQLite && (strings.HasPrefix(sql, "E'") || strings.HasPrefix(sql, "e'")):
		return EscapeString, 1 + quotedLength(sql[1:], true)
	case strings.HasPrefix(sql, "--"):
		return LineComment, lineLength(sql)
	case first == '$' && len(sql) > 1 && isDigit(sql[1]), first == '?' && isSQLite:
		return Marker, 1 + runLength(sql[1:], isDigit)
	}
	return scanCommon(sql)
}

func (s Syntax) scanMySQL(sql string) (kind Kind, length int) {
	switch first := sql[0]; {
	case first == '`', first == '"' && s.HasMode("ANSI_QUOTES"):
		return QuotedName, quotedLength(sql, false)
	case first == '\'', first == '"':
		return String, quotedLength(sql, !s.HasMode("NO_BACKSLASH_ESCAPES"))
	case first == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || isSpace(sql[2])):
		return LineComment, lineLength(sql)
	case strings.HasPrefix(sql, InvisibleComment):
		return Space, len(InvisibleComment)
	case strings.HasPrefix(sql, "/*!"):
		return Space, 3 + runLength(sql[3:], isDigit)
	case first == '?':
		return Marker, 1
	}
	return scanCommon(sql)
}

func scanCommon(sql string) (kind Kind, length int) {
	switch {
	case strings.HasPrefix(sql, "/*"):
		if end := strings.Index(sql[2:], "*/"); end >= 0 {
			return BlockComment, end + 4
		}
		return BlockComment, len(sql)
	case isSpace(sql[0]):
		return Space, runLength(sql, isSpace)
	case isWordByte(sql[0]):
		return Word, runLength(sql, isWordByte)
	}
	return Symbol, 1
}

// quotedLength measures the quoted text at the start of sql, whose first byte is the quote mark.
func quotedLength(sql string, backslashEscapes bool) int {
	mark := sql[0]
	for i := 1; i < len(sql); i++ {
		switch {
		case backslashEscapes && sql[i] == '\\', sql[i] == mark && i+1 < len(sql) && sql[i+1] == mark:
			i++
		case sql[i] == mark:
			return i + 1
		}
	}
	return len(sql)
}

func lineLength(sql string) int { return runLength(sql, func(c byte) bool { return c != '\n' }) }

func runLength(sql string, belongs func(byte) bool) int {
	for i := range len(sql) {
		if !belongs(sql[i]) {
			return i
		}
	}
	return len(sql)
}

func isSpace(c byte) bool { return c <= ' ' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
