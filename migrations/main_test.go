package migrations_test

import (
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }
