package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/snowkey-go/snowkey/internal/dsn"
)

// libpqKeywords matches any number of name=value or name='a value'.
var libpqKeywords = regexp.MustCompile(`^\s*(?:[a-z_]+\s*=\s*(?:'(?:[^'\\]|\\.)*'|[^'\s\\]+)(?:\s+|$))*$`)

// subscriptionAddress returns libpq's keywords for a database, followed by via, whose keywords win. It always names the
// host and the port, so that the subscribing server's own defaults have no say. It names no file, since those of the
// DSN are on this machine.
func subscriptionAddress(d dsn.DSN, via string) (string, error) {
	_, source := d.Native()
	config, err := pgconn.ParseConfig(source)
	if err != nil {
		return "", fmt.Errorf("the DSN of %s can no longer be read", d) // the error may quote its password
	}
	quoted := func(value string) string { return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'" }
	address := fmt.Sprintf("host=%s port=%d dbname=%s user=%s sslmode=%s",
		quoted(config.Host), config.Port, quoted(config.Database), quoted(config.User), sslMode(config))
	if config.Password != "" {
		address += " password=" + quoted(config.Password)
	}
	// A role's limits would cut the copy of a large table short. Older servers replace these options with their own.
	return address + " options='-c statement_timeout=0 -c idle_in_transaction_session_timeout=0 -c row_security=off' " + via, nil
}

// sslMode returns the mode that a configuration was made from, which it does not keep.
func sslMode(config *pgconn.Config) string {
	hasPlainFallback := slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool {
		return f.TLSConfig == nil && f.Host == config.Host
	})
	switch tls := config.TLSConfig; {
	case tls == nil && len(config.Fallbacks) == 0:
		return "disable"
	case tls == nil || hasPlainFallback:
		return "prefer"
	case !tls.InsecureSkipVerify:
		return "verify-full"
	case tls.VerifyPeerCertificate != nil:
		return "verify-ca"
	}
	return "require"
}
