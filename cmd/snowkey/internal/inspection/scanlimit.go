package inspection

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/shardsim/indexstat"
)

// ScanLimit is a number of bytes, as a flag's value.
type ScanLimit int64

var sizeText = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$`)

// MarshalText writes the limit in the unit that suits it.
func (l ScanLimit) MarshalText() ([]byte, error) {
	return []byte(strings.NewReplacer(".0 ", "", " ", "").Replace(figure.Bytes(int64(l)))), nil
}

// UnmarshalText reads none, or a size such as 500MB or 2GiB. As in PostgreSQL and MySQL, every unit is a
// power of 1,024.
func (l *ScanLimit) UnmarshalText(text []byte) error {
	typed := strings.ToLower(strings.TrimSpace(string(text)))
	match := sizeText.FindStringSubmatch(typed)
	if match == nil && typed != "none" {
		return errors.New("write a size such as 500MiB or 2GiB, or none to scan everything")
	}
	*l = ScanLimit(indexstat.NoLimit)
	if match == nil {
		return nil
	}
	bytes, _ := strconv.ParseFloat(match[1], 64) // too many digits give infinity
	if match[2] != "" {
		bytes = math.Ldexp(bytes, 10*(1+strings.Index("kmgt", match[2])))
	}
	if bytes < math.MaxInt64 {
		*l = max(ScanLimit(bytes), 1) // the libraries take 0 for their default
	}
	return nil
}
