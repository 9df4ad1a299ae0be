package dsn_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/dsn"
)

// password returns the password that the driver will send.
func password(t *testing.T, d dsn.DSN) string {
	t.Helper()
	_, source := d.Native()
	if d.Family() == dialect.Postgres {
		config, err := pgx.ParseConfig(source)
		if err != nil || config.Database != d.Database() {
			t.Fatalf("%s: %v", source, err)
		}
		return config.Password
	}
	config, err := mysql.ParseDSN(source)
	if err != nil || config.DBName != d.Database() {
		t.Fatalf("%s: %v", source, err)
	}
	return config.Passwd
}

func TestFormsOfOneDSN(t *testing.T) {
	for want, forms := range map[string][]string{
		"postgres://app@localhost:5432/shop": {
			"postgres://app:p%40s%2Fs@localhost:5432/shop",
			" \"PostgreSQL://app:p%40s%2Fs@localhost:5432/shop?sslmode=disable\"\r\n",
			"postgres://app:p@s%2Fs@localhost:5432/shop",
			"host=localhost port=5432 user=app password='p@s/s' dbname=shop",
		},
		"mysql://app@localhost:3306/shop": {
			"mysql://app:p%40s%2Fs@localhost/shop",
			"mariadb://app:p%40s%2Fs@localhost:3306/shop?ssl-mode=REQUIRED&parseTime=true",
			"app:p@s/s@tcp(localhost:3306)/shop?parseTime=true",
			"mysql://app:p@s/s@tcp(localhost)/shop",
		},
	} {
		for _, form := range forms {
			d, err := dsn.Parse(form)
			if err != nil || d.String() != want || password(t, d) != "p@s/s" {
				t.Fatalf("%q gave %v, %v", form, d, err)
			}
			const awkward = `a b'c\d@e/f?g`
			if other := d.WithDatabase("a b").WithUser("bob", awkward).WithParam("x", "y z"); password(t, other) != awkward {
				t.Errorf("%q with another account has password %q", form, password(t, other))
			}
		}
	}
}

var malformed = []string{
	"postgres://app:SECRET@localhost:port/shop",
	"postgres://app:12/SECRET@localhost/shop",
	"postgres://app:12#SECRET@localhost/shop",
	"postgres://app:%zzSECRET@localhost/shop",
	"host=localhost password='SECRET",
	"mysql://app:12?SECRET@localhost/shop",
	"mysql://app:SECRET@localhost/shop?ssl-mode=maybe",
	"app:SECRET@localhost/shop",
	"app:x@SECRET(localhost)/shop",
	"oracle://app:SECRET@localhost/shop",
	"SECRET",
	"sqlite:",
	"",
}

func TestMalformedDSNsAreRefusedWithoutTheirPassword(t *testing.T) {
	for _, text := range malformed {
		if d, err := dsn.Parse(text); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gave %v, %v", text, d, err)
		}
	}
}

func FuzzPasswordsStayHidden(f *testing.F) {
	for _, seed := range []string{"", "1/", "@", "a?b=", "#", "@tcp(a)/", "%"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const marker = "qzSECRETqz"
		for _, form := range []string{"postgres://app:_@localhost/shop", "mysql://app:_@localhost/shop", "app:_@tcp(localhost)/shop"} {
			text := strings.Replace(form, "_", before+marker+after, 1)
			d, err := dsn.Parse(text)
			if err != nil && strings.Contains(err.Error(), marker) || err == nil && strings.Contains(d.String(), marker) {
				t.Fatalf("%q gave %v, %v", text, d, err)
			}
		}
	})
}

func TestSQLitePathIsTakenLiterally(t *testing.T) {
	path := filepath.Join(t.TempDir(), "50% of #1?.db")
	d, err := dsn.Parse("sqlite:" + path)
	if err != nil {
		t.Fatal(err)
	}
	db, err := dsn.Open(t.Context(), d)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := os.Stat(path); err != nil {
		t.Error(err)
	}
}
