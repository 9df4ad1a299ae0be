package dsn

import (
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

type postgresDSN struct {
	source         string // a URL or keywords, as pgx takes them
	user, database string
	address        string
}

func parsePostgres(source string) (DSN, error) {
	config, err := pgx.ParseConfig(source)
	if err != nil {
		// pgx's message quotes the source, and masks the password only where it can find it.
		return nil, errors.New("the PostgreSQL DSN cannot be read; check its port, parameters and certificate " +
			"files, and percent-encode any of @ / ? # % in a URL's password")
	}
	return postgresDSN{
		source: source, user: config.User, database: config.Database,
		address: net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))),
	}, nil
}

func (d postgresDSN) String() string {
	return "postgres://" + d.user + "@" + d.address + "/" + d.database
}

func (d postgresDSN) Family() dialect.Engine          { return dialect.Postgres }
func (d postgresDSN) Database() string                { return d.database }
func (d postgresDSN) Native() (driver, source string) { return "pgx", d.source }

func (d postgresDSN) WithDatabase(name string) DSN {
	d.database = name
	return d.with("dbname", name)
}

func (d postgresDSN) WithUser(user, password string) DSN {
	d.user = user
	return d.with("user", user).with("password", password)
}

func (d postgresDSN) WithParam(name, value string) DSN { return d.with(name, value) }

func (d postgresDSN) with(name, value string) postgresDSN {
	u, err := url.Parse(d.source)
	if err != nil || u.Scheme != "postgres" {
		// Of two equal keywords, the later wins.
		d.source += " " + name + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
		return d
	}
	query := u.Query()
	query.Del(name)
	switch name {
	case "dbname":
		u.Path, u.RawPath = "/"+value, ""
	case "user":
		u.User = url.User(value)
	case "password":
		u.User = url.UserPassword(d.user, value)
	default:
		query.Set(name, value)
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // libpq does not read + as a space
	d.source = u.String()
	return d
}
