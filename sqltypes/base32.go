package sqltypes

import (
	"fmt"
	"strings"
)

const (
	base32Alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	base32Length   = 13 // of five bits each, so the first holds the top three of an ID's 63
)

// Base32 returns the ID as 13 characters of Crockford's base32, which sort as the numbers do.
func (id ID) Base32() string {
	var text [base32Length]byte
	for i, bits := base32Length-1, uint64(id); i >= 0; i, bits = i-1, bits>>5 {
		text[i] = base32Alphabet[bits&31]
	}
	return string(text[:])
}

// ParseBase32 reads what [ID.Base32] writes. As Crockford's rules ask, it takes either case, reads O as 0
// and I and L as 1, and ignores hyphens.
func ParseBase32(text string) (ID, error) {
	digits := strings.ReplaceAll(text, "-", "")
	switch {
	case strings.HasPrefix(text, "-"):
		return 0, invalid(text, reasonNegative)
	case len(digits) != base32Length:
		return 0, invalid(text, "a base32 ID has 13 letters and digits")
	}
	var id ID
	for i, char := range digits {
		digit := base32Digit(char)
		if digit < 0 {
			return 0, invalid(text, fmt.Sprintf("%q is not a base32 digit", char))
		}
		if i == 0 && digit > 7 {
			return 0, invalid(text, "it is too large; the largest base32 ID is 7ZZZZZZZZZZZZ")
		}
		id = id<<5 | ID(digit)
	}
	return id, nil
}

// base32Digit returns the value of char, or -1.
func base32Digit(char rune) int {
	if 'a' <= char && char <= 'z' {
		char -= 'a' - 'A'
	}
	switch char {
	case 'O':
		return 0
	case 'I', 'L':
		return 1
	}
	return strings.IndexRune(base32Alphabet, char)
}
