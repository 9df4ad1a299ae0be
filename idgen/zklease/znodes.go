package zklease

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/snowkey-go/snowkey/idgen"
)

// The stored format, which every later release must read:
//
//	PATH/settings  {"format":1,"layout":"twitter","first":0,"last":63}
//	PATH/clock     empty
//	PATH/node-7    {"holder":"…","version":3,"reserved_through_ms":1780315200000}
const format = 1

const parallelReads = 32

type settings struct {
	Format int          `json:"format"`
	Layout idgen.Layout `json:"layout"`
	First  int64        `json:"first"`
	Last   int64        `json:"last"`

	stat *zk.Stat
}

type entry struct {
	Holder          string `json:"holder"`
	Version         int64  `json:"version"`
	ReservedThrough int64  `json:"reserved_through_ms"`
	// Outside is set while the node is not in the range. Being in the node's own znode, it is compared
	// atomically with every write.
	Outside bool `json:"outside,omitempty"`

	node int64
	stat *zk.Stat // nil if the node has never been in the range
}

func (e entry) leasable() bool { return e.stat != nil && !e.Outside }

func (s *Store) settingsPath() string       { return s.path + "/settings" }
func (s *Store) clockPath() string          { return s.path + "/clock" }
func (s *Store) nodePath(node int64) string { return s.path + "/node-" + strconv.FormatInt(node, 10) }

func (s *Store) settings() (settings, error) {
	var config settings
	data, stat, err := s.conn.Get(s.settingsPath())
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	switch {
	case config.Format > format:
		return config, fmt.Errorf("the store has format %d, and this release reads up to %d; upgrade snowkey",
			config.Format, format)
	case err == nil && config.Format != format:
		err = errors.New("snowkey did not write it; choose another path")
	case err == nil:
		err = checkRange(config.Layout, config.First, config.Last)
	}
	if err != nil {
		return config, fmt.Errorf("read %s: %w", s.settingsPath(), err)
	}
	config.stat = stat
	return config, nil
}

func (s *Store) entry(node int64) (entry, error) {
	e := entry{node: node}
	data, stat, err := s.conn.Get(s.nodePath(node))
	if errors.Is(err, zk.ErrNoNode) {
		return e, nil
	}
	if err == nil {
		e.stat, err = stat, json.Unmarshal(data, &e)
	}
	if err != nil {
		return e, fmt.Errorf("read %s: %w", s.nodePath(node), err)
	}
	return e, nil
}

func (s *Store) entries(first, last int64) ([]entry, error) {
	entries := make([]entry, last-first+1)
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i := range entries {
		reads.Go(func() (err error) {
			entries[i], err = s.entry(first + int64(i))
			return err
		})
	}
	return entries, reads.Wait()
}

func encode[T settings | entry](value T) []byte {
	data, _ := json.Marshal(value) // these types always can be
	return data
}
