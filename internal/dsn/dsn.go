// Package dsn reads the connection strings that the command accepts, and opens them.
//
// It links and registers the drivers, so only the command and tests may import it. Nothing here ever
// puts a password in a message.
package dsn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

const connectTimeout = 10 * time.Second

// DSN is a parsed connection string. Printing one shows the server and database, and no password.
type DSN interface {
	fmt.Stringer
	// Family is Postgres, MySQL or SQLite. Only the server can say that it is MariaDB.
	Family() dialect.Engine
	// Database is the database's name, or SQLite's path. It may be empty on MySQL.
	Database() string
	// Native returns the name of the database/sql driver and the string that it takes, password included.
	Native() (driver, source string)
	// WithDatabase returns the same server and account with another database.
	WithDatabase(name string) DSN
	// WithUser returns the same server and database with another account.
	WithUser(user, password string) DSN
	// WithParam returns the DSN with one of the driver's or the session's parameters set.
	WithParam(name, value string) DSN
}

var (
	postgresKeywords = regexp.MustCompile(`^[a-z_]+\s*=`)
	userParameter    = regexp.MustCompile(`[?&]user=[^&/]*(&|$)`) // Azure's user names have an @
	urlScheme        = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)
)

const acceptedForms = "postgres://USER:PASSWORD@HOST/DATABASE, mysql://USER:PASSWORD@HOST/DATABASE or sqlite:PATH"

// Parse reads a postgres:// or mysql:// URL, pgx's keyword form, go-sql-driver's form, or sqlite:PATH.
// Space and quotes around the text, as an env file leaves them, are ignored.
func Parse(text string) (DSN, error) {
	text = unquote(strings.TrimSpace(text))
	if text == "" {
		return nil, errors.New("the DSN is empty; write " + acceptedForms)
	}
	if path, ok := strings.CutPrefix(text, "sqlite:"); ok {
		return parseSQLite(path)
	}
	if match := urlScheme.FindStringSubmatch(text); match != nil {
		rest := text[len(match[0]):]
		switch strings.ToLower(match[1]) {
		case "postgres", "postgresql":
			source, err := escapeAccount("postgres://", rest)
			if err != nil {
				return nil, err
			}
			return parsePostgres(source)
		case "mysql", "mariadb":
			return parseMySQLURL(rest)
		}
		return nil, fmt.Errorf("the DSN's scheme %q is not supported; write %s", match[1], acceptedForms)
	}
	if postgresKeywords.MatchString(text) {
		return parsePostgres(text)
	}
	if strings.Contains(text, "@") || strings.Contains(text, ")/") {
		return parseMySQL(text)
	}
	return nil, errors.New("the DSN is in no known form; write " + acceptedForms)
}

// Open connects, and returns a pool that the caller must close.
func Open(ctx context.Context, d DSN) (*sql.DB, error) {
	db, err := sql.Open(d.Native())
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", d, err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := db.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to %s: %w", d, err), db.Close())
	}
	return db, nil
}

// escapeAccount joins a URL's scheme to the rest, with any @ in its user or password escaped. A parser
// would take what follows a bare @, /, ? or # in a password for the host or database, which are printed.
func escapeAccount(scheme, rest string) (string, error) {
	end := strings.IndexAny(rest+"/", "/?#")
	if strings.Contains(userParameter.ReplaceAllString(rest[end:], ""), "@") {
		return "", errors.New("the DSN's password, or a parameter, holds a character that a URL reserves; " +
			"write / ? # and @ as %2F %3F %23 and %40")
	}
	return scheme + strings.Replace(rest, "@", "%40", max(0, strings.Count(rest[:end], "@")-1)), nil
}

func unquote(text string) string {
	if len(text) >= 2 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : len(text)-1]
	}
	return text
}
