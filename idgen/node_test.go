package idgen_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
)

func TestNodeFromEnv(t *testing.T) {
	wantMessage(t, errorOf(idgen.NodeFromEnv("SNOWKEY_TEST_NODE")), "no default node")
	for _, text := range []string{"10", " 10\r\n", `"10"`, "010"} {
		t.Setenv("SNOWKEY_TEST_NODE", text)
		if node, err := idgen.NodeFromEnv("SNOWKEY_TEST_NODE"); node != 10 || err != nil {
			t.Errorf("%q gave %d, %v", text, node, err)
		}
	}
	for _, text := range []string{"", "-1", "1.0", "0x10", "$(NODE)", "99999999999999999999"} {
		t.Setenv("SNOWKEY_TEST_NODE", text)
		wantMessage(t, errorOf(idgen.NodeFromEnv("SNOWKEY_TEST_NODE")), "$SNOWKEY_TEST_NODE is")
	}
}

func TestNodeFromOrdinal(t *testing.T) {
	for _, pod := range []string{"order-api-12", "order-api-12.order-api.shop.svc.cluster.local"} {
		if node, err := idgen.NodeFromOrdinal(pod, "order-api", 100); node != 112 || err != nil {
			t.Errorf("%q gave %d, %v", pod, node, err)
		}
	}
	for _, pod := range []string{"", "7", "order-api", "order-api-7d4b9c8f6-24567", "ip-10-0-3-17", "order-api--1"} {
		wantMessage(t, errorOf(idgen.NodeFromOrdinal(pod, "order-api", 0)), "is not a pod of StatefulSet")
	}
	wantMessage(t, errorOf(idgen.NodeFromOrdinal("web-3", "web", -1)), "cannot be -1")
}

var configsOfNode7 = []string{
	"node=7",
	"\ufeff# node = 1\r\n[snowkey]\r\nnode = 7 # this host\r\nnodes = 9\r\n",
	"\xff\xfen\x00o\x00d\x00e\x00=\x007\x00\r\x00\n\x00",
	"export node='7'\n",
	"name: \"the node: 3\"\rsnowkey:\r  node: \"7\"\r",
	`{"kind": "node", "ids": {"node": 7}, "note": "\"node\": 3"}`,
	"{\n  // with comments\n  \"node\": 7,\n}",
}

func TestNodeFromFile(t *testing.T) {
	read := func(content, key string) (int64, error) {
		path := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return idgen.NodeFromFile(path, key)
	}
	for _, content := range configsOfNode7 {
		if node, err := read(content, "node"); node != 7 || err != nil {
			t.Errorf("%q gave %d, %v", content, node, err)
		}
	}
	if node, err := read("7\n", ""); node != 7 || err != nil {
		t.Errorf("a bare number gave %d, %v", node, err)
	}
	for content, phrase := range map[string]string{
		"":                            "no default node",
		"node:\n  id: 7":              "empty or not set",
		"node=7\nnode=8":              "both 7 and 8",
		`{"node": 7, "node": 8}`:      "both 7 and 8",
		`{"node": 7,}`:                "not valid JSON",
		`{"node": null}`:              "is not a node",
		"node = 1,000":                "is not a node",
		strings.Repeat("\n", 1<<20+1): "larger than 1 MiB",
	} {
		wantMessage(t, errorOf(read(content, "node")), phrase)
	}
	wantError(t, errorOf(idgen.NodeFromFile(filepath.Join(t.TempDir(), "absent"), "")), os.ErrNotExist)
}

func FuzzNodeInConfig(f *testing.F) {
	for _, content := range configsOfNode7 {
		f.Add(content, "node")
	}
	f.Fuzz(func(t *testing.T, content, key string) {
		node, err := idgen.NodeInConfig([]byte(content), key)
		if err == nil && (node < 0 || !strings.ContainsRune(content, rune('0'+node%10))) {
			t.Fatalf("%q gave node %d", content, node)
		}
	})
}
