package testserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// ZooKeeperProgram returns Debian's ZooKeeper, which brings Java along if the machine has none.
func ZooKeeperProgram() Program {
	return Program{Name: "zookeeper", Debian: []string{"zookeeper", "libzookeeper-java"}}
}

// ZooKeeper is a standalone ZooKeeper server.
type ZooKeeper struct {
	Address string

	installation Installation
	dir          string
	process      *process
}

// StartZooKeeper runs a server with its data in dir. The caller must call Crash.
func StartZooKeeper(ctx context.Context, installation Installation, dir string) (*ZooKeeper, error) {
	port, err := freePort(ctx)
	if err != nil {
		return nil, err
	}
	config := fmt.Sprintf("dataDir=%s\nclientPort=%d\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n"+
		"maxClientCnxns=0\npreAllocSize=1024\nminSessionTimeout=1000\n", dir, port)
	if err := os.WriteFile(filepath.Join(dir, "zoo.cfg"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	z := &ZooKeeper{Address: loopback(port), installation: installation, dir: dir}
	return z, z.Resume(ctx)
}

// Resume starts a crashed server again, on the same port and data.
func (z *ZooKeeper) Resume(ctx context.Context) (err error) {
	var classPath []string
	for _, jar := range []string{"zookeeper", "zookeeper-jute", "slf4j-api", "slf4j-simple", "metrics-core", "snappy-java"} {
		// The cache holds only what the system lacked.
		for _, root := range []string{z.installation.Root, "/"} {
			classPath = append(classPath, filepath.Join(root, "usr/share/java", jar+".jar"))
		}
	}
	java := "java"
	if unpacked, _ := filepath.Glob(filepath.Join(z.installation.Root, "usr/lib/jvm/*/bin/java")); !onPath(java) && unpacked != nil {
		java = unpacked[0]
	}
	cmd := z.installation.Command(context.WithoutCancel(ctx), java, "-Xmx256m", "-XX:TieredStopAtLevel=1",
		"-Dzookeeper.jmx.log4j.disable=true", "-cp", strings.Join(classPath, ":"),
		"org.apache.zookeeper.server.ZooKeeperServerMain", filepath.Join(z.dir, "zoo.cfg"))
	z.process, err = launch(ctx, cmd, filepath.Join(z.dir, "server.log"), z.serving)
	return err
}

// Crash kills the server.
func (z *ZooKeeper) Crash() {
	if z.process != nil {
		z.process.end(syscall.SIGKILL)
	}
}

func (z *ZooKeeper) serving(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", z.Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = conn.SetDeadline(time.Now().Add(2 * time.Second))
	_, writeErr := io.WriteString(conn, "srvr")
	if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), "Mode: standalone") {
		return errors.Join(fmt.Errorf("the server says %q", reply), err, writeErr)
	}
	return nil
}
