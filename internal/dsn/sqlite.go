package dsn

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // registers "sqlite"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

type sqliteDSN struct {
	path   string
	params []string // name=value, escaped
}

func parseSQLite(path string) (DSN, error) {
	path = strings.TrimPrefix(path, "//")
	if path == "" {
		return nil, errors.New("the DSN names no file; write sqlite:PATH")
	}
	// Without a timeout, a second writer fails at once instead of taking its turn.
	return sqliteDSN{path: path}.WithParam("_pragma", "busy_timeout(10000)"), nil
}

func (d sqliteDSN) String() string         { return "sqlite:" + d.path }
func (d sqliteDSN) Family() dialect.Engine { return dialect.SQLite }
func (d sqliteDSN) Database() string       { return d.path }

func (d sqliteDSN) Native() (driver, source string) {
	path := strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(d.path)
	return "sqlite", "file:" + path + "?" + strings.Join(d.params, "&")
}

func (d sqliteDSN) WithDatabase(path string) DSN {
	d.path = path
	return d
}

// WithUser changes nothing: SQLite has no accounts.
func (d sqliteDSN) WithUser(_, _ string) DSN { return d }

// WithParam adds to the parameters rather than replacing one, since _pragma repeats.
func (d sqliteDSN) WithParam(name, value string) DSN {
	d.params = append(slices.Clone(d.params), url.QueryEscape(name)+"="+url.QueryEscape(value))
	return d
}
