package dsn

import (
	"errors"
	"maps"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

type mysqlDSN struct{ config *mysql.Config }

var errBadMySQL = errors.New("the MySQL DSN cannot be read; write mysql://USER:PASSWORD@HOST:PORT/DATABASE " +
	"or USER:PASSWORD@tcp(HOST:PORT)/DATABASE, and check its parameters")

func parseMySQL(source string) (DSN, error) {
	config, err := mysql.ParseDSN(source)
	// The driver's messages may quote any part of the source. Without tcp(...), it takes the host, or the
	// end of a password, for the name of a network.
	if err != nil || !strings.HasPrefix(config.Net, "tcp") && config.Net != "unix" {
		return nil, errBadMySQL
	}
	return mysqlDSN{config}, nil
}

// parseMySQLURL reads what follows mysql://.
func parseMySQLURL(rest string) (DSN, error) {
	if strings.Contains(rest, "@tcp(") || strings.Contains(rest, "@unix(") { // as golang-migrate writes it
		return parseMySQL(rest)
	}
	source, err := escapeAccount("mysql://", rest)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(source)
	if err != nil {
		return nil, errBadMySQL
	}
	query := u.Query()
	if err := translateSSLMode(query); err != nil {
		return nil, err
	}
	config, err := mysql.ParseDSN("tcp(" + u.Host + ")/?" + query.Encode())
	if err != nil {
		return nil, errBadMySQL
	}
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	return mysqlDSN{config}, nil
}

// translateSSLMode turns the ssl-mode of the URLs that hosting providers hand out into the driver's tls,
// since the driver would send an unknown parameter to the server as a variable.
func translateSSLMode(query url.Values) error {
	if !query.Has("ssl-mode") {
		return nil
	}
	tls, known := map[string]string{
		"DISABLED": "false", "PREFERRED": "preferred", "REQUIRED": "skip-verify",
		"VERIFY_CA": "true", "VERIFY_IDENTITY": "true",
	}[strings.ToUpper(query.Get("ssl-mode"))]
	if !known {
		return errors.New("the DSN's ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	query.Del("ssl-mode")
	query.Set("tls", tls)
	return nil
}

func (d mysqlDSN) String() string {
	return "mysql://" + d.config.User + "@" + d.config.Addr + "/" + d.config.DBName
}

func (d mysqlDSN) Family() dialect.Engine          { return dialect.MySQL }
func (d mysqlDSN) Database() string                { return d.config.DBName }
func (d mysqlDSN) Native() (driver, source string) { return "mysql", d.config.FormatDSN() }

func (d mysqlDSN) WithDatabase(name string) DSN {
	config := d.config.Clone()
	config.DBName = name
	return mysqlDSN{config}
}

func (d mysqlDSN) WithUser(user, password string) DSN {
	config := d.config.Clone()
	config.User, config.Passwd = user, password
	return mysqlDSN{config}
}

func (d mysqlDSN) WithParam(name, value string) DSN {
	config := d.config.Clone()
	// FormatDSN writes Params last, and the driver reads its own options from among them.
	config.Params = map[string]string{}
	maps.Copy(config.Params, d.config.Params)
	config.Params[name] = value
	return mysqlDSN{config}
}
