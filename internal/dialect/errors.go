package dialect

import (
	"errors"
	"regexp"
	"strconv"
)

// SQLState returns the five-character code of a PostgreSQL error from pgx or lib/pq, or "".
func SQLState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

// go-sql-driver exposes the number only as a field, and naming its type would link and register the
// driver in every program. Its message has begun this way since the driver's first release.
var mysqlErrorPrefix = regexp.MustCompile(`^Error (\d{4,5})(?: \(\w{5}\))?: `)

// MySQLNumber returns the server's number for a MySQL or MariaDB error anywhere in err's tree, or 0.
func MySQLNumber(err error) int {
	if err == nil {
		return 0
	}
	if match := mysqlErrorPrefix.FindStringSubmatch(err.Error()); match != nil {
		number, _ := strconv.Atoi(match[1]) // the pattern admits only digits
		return number
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, cause := range joined.Unwrap() {
			if number := MySQLNumber(cause); number != 0 {
				return number
			}
		}
	}
	return MySQLNumber(errors.Unwrap(err))
}
