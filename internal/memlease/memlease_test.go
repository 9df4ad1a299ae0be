package memlease_test

import (
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/leasetest"
	"github.com/snowkey-go/snowkey/internal/memlease"
)

func TestConformance(t *testing.T) {
	leasetest.Conformance(t, func(_ *testing.T, layout idgen.Layout, first, last int64) idgen.Store {
		return memlease.New(layout, first, last, time.Now)
	})
}
