package engine

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// MySQL stores JSON parsed, and its text does not always parse back to the same numbers: the DECIMAL 1.10
// would become the double 1.1, and a double of many digits may come back one bit off.
var fragileNumber = regexp.MustCompile(`\d[.e]\d|\de-|\d{19}`)

// appendMySQLJSON appends a document, with each such number put in again from an SQL literal.
func appendMySQLJSON(batch, document []byte) []byte {
	var patches []byte
	if fragileNumber.Match(document) {
		decoder := json.NewDecoder(bytes.NewReader(document))
		decoder.UseNumber()
		var value any
		if decoder.Decode(&value) == nil { // otherwise the server objects, or the final check does
			patches = appendPatches(nil, "$", value)
		}
	}
	if patches == nil {
		return appendMySQLString(batch, document)
	}
	return append(append(appendMySQLString(append(batch, "JSON_REPLACE("...), document), patches...), ')')
}

func appendPatches(patches []byte, path string, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			quoted, _ := json.Marshal(key) // a string cannot fail
			patches = appendPatches(patches, path+"."+string(quoted), member)
		}
	case []any:
		for i, element := range value {
			patches = appendPatches(patches, path+"["+strconv.Itoa(i)+"]", element)
		}
	case json.Number:
		if literal := exactLiteral(value); literal != "" {
			patches = append(append(appendMySQLString(append(patches, ','), []byte(path)), ','), literal...)
		}
	}
	return patches
}

// exactLiteral returns SQL for a number that MySQL's JSON parser might change, and "" for any other.
func exactLiteral(number json.Number) string {
	text := number.String()
	_, notSigned := number.Int64()
	if _, notUnsigned := strconv.ParseUint(text, 10, 64); notSigned == nil || notUnsigned == nil {
		return ""
	}
	if strings.Contains(text, "e") {
		return text
	}
	double, _ := number.Float64()
	printsAsDouble := strconv.FormatFloat(double, 'f', -1, 64) == strings.TrimSuffix(text, ".0") &&
		math.Abs(double) < 1e15 && (double == 0 || math.Abs(double) >= 1e-15)
	const safeDigits = 15
	switch {
	case !printsAsDouble:
		return text // a DECIMAL
	case len(text) > safeDigits:
		return text + "e0"
	}
	return ""
}
