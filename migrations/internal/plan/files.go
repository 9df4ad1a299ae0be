package plan

import (
	"fmt"
	"strings"
	"unicode"
)

// File is a goose migration.
type File struct {
	Name    string
	Content []byte
}

// maxLineBytes is the longest line that goose reads.
const maxLineBytes = 4<<20 - 1

// Files renders the plan. It fails on a statement that goose's parser would not pass on unchanged.
func (p *Plan) Files() ([]File, error) {
	files := make([]File, len(p.Steps))
	for i, step := range p.Steps {
		var out strings.Builder
		fmt.Fprintf(&out, headerFormat+"\n--\n", Format, p.Engine, p.ID, i+1, len(p.Steps), step.Phase)
		writeComment(&out, step.Summary)
		writeComment(&out, "Locks: "+step.Locks+".")
		out.WriteByte('\n')
		if !step.Transactional {
			out.WriteString("-- +goose NO TRANSACTION\n")
		}
		out.WriteString("-- +goose Up\n")
		if err := writeStatements(&out, step.Up); err != nil {
			return nil, err
		}
		out.WriteString("\n-- +goose Down\n")
		if err := writeStatements(&out, step.Down); err != nil {
			return nil, err
		}
		files[i] = File{fileName(i+1, step.Phase), []byte(out.String())}
	}
	return files, nil
}

func fileName(step int, phase Phase) string { return fmt.Sprintf("%05d_snowkey_%s.sql", step, phase) }

func writeStatements(out *strings.Builder, statements []Statement) error {
	for i, statement := range statements {
		if err := CheckParsable(statement.SQL); err != nil {
			return err
		}
		if i > 0 {
			out.WriteByte('\n')
		}
		writeComment(out, statement.Comment)
		// Unmarked, a statement ends at the first line whose last word before any "--" ends in a semicolon.
		if strings.Contains(statement.SQL, "\n") || strings.Contains(statement.SQL, "--") {
			fmt.Fprintf(out, "-- +goose StatementBegin\n%s;\n-- +goose StatementEnd\n", statement.SQL)
		} else {
			fmt.Fprintf(out, "%s;\n", statement.SQL)
		}
	}
	return nil
}

// CheckParsable reports whether goose would pass a statement on unchanged. goose reads line by line, and
// knows nothing of quotes: an engine must escape the line breaks in users' names and strings.
func CheckParsable(sql string) error {
	for line := range strings.SplitSeq(sql, "\n") {
		isAnnotation := strings.HasPrefix(strings.TrimSpace(line), "--") && strings.Contains(line, "+goose")
		if isAnnotation || strings.HasSuffix(line, "\r") || len(line) >= maxLineBytes {
			return fmt.Errorf("goose cannot read the line that begins %.80q", line)
		}
	}
	return nil
}

// writeComment wraps text, which may hold users' names, as a comment that is never an annotation.
func writeComment(out *strings.Builder, text string) {
	const width = 110
	text = strings.ReplaceAll(text, "+goose", "+ goose")
	line := "--"
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		if len(line)+len(word) >= width && line != "--" {
			fmt.Fprintln(out, line)
			line = "--"
		}
		line += " " + word
	}
	if line != "--" {
		fmt.Fprintln(out, line)
	}
}
