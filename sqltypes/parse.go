package sqltypes

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// ErrInvalidID is matched by every error for a value that is not an ID.
var ErrInvalidID = errors.New("invalid ID")

const (
	// maxTextLength leaves room for the padding of a ZEROFILL or DECIMAL column.
	maxTextLength = 80

	reasonNegative = "it is negative"
	reasonTooLarge = "it is too large; the largest ID is 9223372036854775807"
	reasonRounded  = "it is a floating-point number, as rounded by a spreadsheet or JavaScript, " +
		"and digits may be lost; keep IDs as strings"
)

// Parse reads an ID in decimal: digits only, with no sign, space or separator. It never guesses at base32,
// which can be all digits too; that is for [ParseBase32].
func Parse(text string) (ID, error) {
	if len(text) > maxTextLength || !allDigits(text) {
		return 0, invalid(text, diagnose(text))
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, invalid(text, reasonTooLarge)
	}
	return ID(n), nil
}

// ParseAs is [Parse] for a typed ID.
func ParseAs[K ~int64](text string) (K, error) {
	id, err := Parse(text)
	return K(id), err
}

func allDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

var (
	floatPattern = regexp.MustCompile(`^\d+(\.\d+|([.,]\d+)?[eE][+-]?\d+)$`)
	uuidPattern  = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
)

// diagnose says why text is not a decimal ID.
func diagnose(text string) string {
	switch {
	case text == "":
		return "it is empty"
	case len(text) > maxTextLength:
		return "it is too long; an ID has at most 19 digits"
	case text[0] == '-' && allDigits(text[1:]):
		return reasonNegative
	case floatPattern.MatchString(text):
		return reasonRounded
	case uuidPattern.MatchString(text):
		return "this is a UUID, and an ID is a decimal number"
	case allDigits(strings.TrimSpace(text)):
		return "it has space around it"
	}
	return "an ID has only the digits 0 to 9, with no sign or separators"
}

func invalid(text, reason string) error {
	if len(text) > maxTextLength {
		text = text[:maxTextLength] + "..."
	}
	return fmt.Errorf("%w %q: %s", ErrInvalidID, text, reason)
}

func fromInt64(n int64) (ID, error) {
	if n < 0 {
		return 0, invalid(strconv.FormatInt(n, 10), reasonNegative)
	}
	return ID(n), nil
}

func fromUint64(n uint64) (ID, error) {
	if n > math.MaxInt64 {
		return 0, invalid(strconv.FormatUint(n, 10), reasonTooLarge)
	}
	return ID(n), nil
}
