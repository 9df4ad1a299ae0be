package sqltext

import (
	"slices"
	"strings"
)

// Cut splits sql around the first keyword that is outside parentheses, and trims both parts.
func Cut(sql, keyword string) (head, tail string, found bool) {
	tokens, depth := lex(sql), 0
	for i, t := range tokens {
		switch {
		case t.text == "(":
			depth++
		case t.text == ")":
			depth--
		case t.text == keyword && depth == 0:
			return strings.TrimSpace(join(tokens[:i])), strings.TrimSpace(join(tokens[i+1:])), true
		}
	}
	return sql, "", false
}

// InsertBefore puts clause before the keyword that [Cut] finds, or else at the end.
func InsertBefore(sql, keyword, clause string) string {
	head, tail, found := Cut(sql, keyword)
	if !found {
		return sql + " " + clause
	}
	return strings.TrimSpace(head + " " + clause + " " + keyword + " " + tail)
}

// RenameColumns replaces the references to columns in the part of an index's definition that follows USING.
// The names are spelled as the server quotes them.
func RenameColumns(sql string, names map[string]string) string {
	tokens := lex(sql)
	renamed := slices.Clone(tokens)
	for i, t := range tokens {
		if name, ok := names[t.text]; ok && isColumn(tokens, i) {
			renamed[i].text = name
		}
	}
	return join(renamed)
}

// isColumn tells a column from a method, function, type, field, collation, operator class or option that has
// the same name.
func isColumn(tokens []token, i int) bool {
	p := before(tokens, i)
	previous, next := at(tokens, p), at(tokens, i+1)
	switch {
	case p < 0, previous.isName(), slices.Contains([]string{".", ":", ")", "COLLATE", "NAME"}, previous.text):
		return false
	case previous.text == "(" && at(tokens, p-1).text == "EXTRACT":
		return false
	case slices.Contains([]string{"(", ".", "="}, next.text): // an operator would have a space before it
		return false
	}
	return at(tokens, i+2).text+at(tokens, i+3).text != "=>"
}

// AliasesColumns reports whether a query renames the columns of a table by position, as in FROM t a(x, y).
func AliasesColumns(query, table string) bool {
	tokens, name := lex(query), lex(table)
	for i := range tokens {
		end := i + len(name)
		if startsWith(tokens, i, name) && at(tokens, end+1).isName() && at(tokens, end+2).text == "(" {
			return true
		}
	}
	return false
}

// ReplaceRelations replaces schema-qualified names in a query.
func ReplaceRelations(query string, names map[string]string) string {
	tokens := lex(query)
	for i := 0; i+2 < len(tokens); i++ {
		if name, ok := names[join(tokens[i:i+3])]; ok && at(tokens, i-1).text != ":" {
			tokens[i].text, tokens[i+1].text, tokens[i+2].text = name, "", ""
		}
	}
	return join(tokens)
}

// LastName returns the last part of a qualified name.
func LastName(qualified string) string {
	tokens := lex(qualified)
	return at(tokens, len(tokens)-1).text
}

func startsWith(tokens []token, i int, prefix []token) bool {
	return i+len(prefix) <= len(tokens) && slices.Equal(tokens[i:i+len(prefix)], prefix)
}
