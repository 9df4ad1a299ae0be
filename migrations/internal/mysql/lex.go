package mysql

import "strings"

type tokenKind int

const (
	word       tokenKind = iota
	quotedName           // in backticks
	text                 // in single or double quotes
	lineComment
	blockComment
	space
	symbol
)

// invisibleComment is an empty version comment, which the server leaves out of what it stores.
const invisibleComment = "/*!*/"

// token is a piece of SQL. The tokens of any input, joined, give it back.
type token struct {
	kind  tokenKind
	raw   string
	start int
}

func (t token) end() int { return t.start + len(t.raw) }

// is reports whether t is the keyword or the symbol.
func (t token) is(s string) bool {
	return (t.kind == word || t.kind == symbol) && strings.EqualFold(t.raw, s)
}

// name returns the identifier that t would stand for.
func (t token) name() string {
	if t.kind == quotedName && len(t.raw) >= 2 {
		return strings.ReplaceAll(t.raw[1:len(t.raw)-1], "``", "`")
	}
	return t.raw
}

// lex splits SQL that the server has accepted under sqlMode. What a version comment holds is code.
func lex(sql, sqlMode string) []token {
	var tokens []token
	for start := 0; start < len(sql); {
		kind, length := scan(sql[start:], sqlMode)
		tokens = append(tokens, token{kind, sql[start : start+length], start})
		start += length
	}
	return tokens
}

// code returns the tokens that mean something.
func code(sql, sqlMode string) []token {
	var tokens []token
	for _, t := range lex(sql, sqlMode) {
		if t.kind != space && t.kind != lineComment && t.kind != blockComment {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func scan(s, sqlMode string) (kind tokenKind, length int) {
	switch c := s[0]; {
	case c == '`', c == '"' && hasMode(sqlMode, "ANSI_QUOTES"):
		return quotedName, quotedLength(s, false)
	case c == '\'', c == '"':
		return text, quotedLength(s, !hasMode(sqlMode, "NO_BACKSLASH_ESCAPES"))
	case c == '#', strings.HasPrefix(s, "--") && (len(s) == 2 || s[2] <= ' '):
		return lineComment, runLength(s, func(c byte) bool { return c != '\n' })
	case strings.HasPrefix(s, invisibleComment):
		return space, len(invisibleComment)
	case strings.HasPrefix(s, "/*!"):
		return space, 3 + runLength(s[3:], func(c byte) bool { return '0' <= c && c <= '9' })
	case strings.HasPrefix(s, "/*"):
		if end := strings.Index(s[2:], "*/"); end >= 0 {
			return blockComment, end + 4
		}
		return blockComment, len(s)
	case c <= ' ':
		return space, runLength(s, func(c byte) bool { return c <= ' ' })
	case isWordByte(c):
		return word, runLength(s, isWordByte)
	}
	return symbol, 1
}

func quotedLength(s string, escapes bool) int {
	for i := 1; i < len(s); i++ {
		switch {
		case escapes && s[i] == '\\', s[i] == s[0] && i+1 < len(s) && s[i+1] == s[0]:
			i++
		case s[i] == s[0]:
			return i + 1
		}
	}
	return len(s)
}

func runLength(s string, belongs func(byte) bool) int {
	for i := range len(s) {
		if !belongs(s[i]) {
			return i
		}
	}
	return len(s)
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func hasMode(sqlMode, mode string) bool { return strings.Contains(","+sqlMode+",", ","+mode+",") }

// forGoose returns SQL of the same meaning that goose passes on whole. goose knows nothing of quotes: it
// drops a carriage return at the end of any line, and takes some lines that begin with "--" for its own.
func forGoose(sql, sqlMode string) string {
	var out strings.Builder
	for _, t := range lex(sql, sqlMode) {
		for i := t.start; i < t.end(); i++ {
			endsLine := sql[i] == '\r' && strings.HasPrefix(strings.TrimLeft(sql[i:], "\r"), "\n")
			beginsAnnotation := sql[i] == '\n' && isAnnotation(sql[i+1:])
			if endsLine && t.kind != text && t.kind != quotedName {
				continue
			}
			out.WriteByte(sql[i])
			switch {
			case !endsLine && !beginsAnnotation, t.kind == quotedName: // a name has no escape, and is refused
			case t.kind == text: // adjacent strings are one string
				out.WriteString(t.raw[:1] + " " + t.raw[:1])
			case t.kind == blockComment:
				out.WriteString("* ")
			default:
				out.WriteString(invisibleComment)
			}
		}
	}
	return out.String()
}

func isAnnotation(lines string) bool {
	line, _, _ := strings.Cut(lines, "\n")
	return strings.HasPrefix(strings.TrimSpace(line), "--") && strings.Contains(line, "+goose")
}
