package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const vitessCell = "test"

// Vitess is a cluster of one cell: etcd, vtctld and vtgate, and for each shard a vttablet and a MySQL server.
type Vitess struct {
	Installation
	// ControlAddress is vtctld's, for vtctldclient's --server.
	ControlAddress string

	dir         string
	etcdAddress string
	gatePort    int
	gateFlags   []string

	mu        sync.Mutex
	processes []*process
	servers   []*Server
}

// StartVitess builds Vitess if need be, and runs a cluster that has no keyspace, with any further flags for vtgate. The
// caller must call Remove.
func StartVitess(ctx context.Context, gateFlags ...string) (*Vitess, error) {
	programs, err := buildVitess(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "snowkey-vitess-")
	if err != nil {
		return nil, err
	}
	v := &Vitess{Installation: programs, dir: dir, gateFlags: gateFlags}
	for _, start := range []func(context.Context) error{v.startEtcd, v.startControl, v.startGate} {
		if err := start(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("start Vitess: %w", err), v.Remove())
		}
	}
	return v, nil
}

// URL returns the DSN of a keyspace, through vtgate.
func (v *Vitess) URL(keyspace string) string {
	return "mysql://app@" + loopback(v.gatePort) + "/" + keyspace
}

// Control runs vtctldclient, and returns its output.
func (v *Vitess) Control(ctx context.Context, args ...string) (string, error) {
	cmd := v.Command(ctx, "vtctldclient", append([]string{"--server", v.ControlAddress}, args...)...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("vtctldclient %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return string(output), nil
}

// ProcessIDs returns those of every server in the cluster.
func (v *Vitess) ProcessIDs() (ids []int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range v.processes {
		ids = append(ids, p.cmd.Process.Pid)
	}
	for _, server := range v.servers {
		ids = append(ids, server.process.cmd.Process.Pid)
	}
	return ids
}

// Remove ends every server of the cluster, and deletes their data.
func (v *Vitess) Remove() error {
	for _, p := range slices.Backward(v.processes) {
		p.end(syscall.SIGKILL)
	}
	failures := []error{os.RemoveAll(v.dir)}
	for _, server := range v.servers {
		failures = append(failures, server.Remove())
	}
	return errors.Join(failures...)
}

func (v *Vitess) startEtcd(ctx context.Context) error {
	etcd, err := etcdProgram().Install(ctx)
	if err != nil {
		return err
	}
	clientPort, err := freePort(ctx)
	if err != nil {
		return err
	}
	peerPort, err := freePort(ctx)
	if err != nil {
		return err
	}
	v.etcdAddress = loopback(clientPort)
	clients := "http://" + v.etcdAddress
	peers := "http://" + loopback(peerPort)
	cmd := etcd.Command(context.WithoutCancel(ctx), "etcd", "--data-dir=etcd",
		"--listen-client-urls="+clients, "--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	return v.launch(ctx, "etcd", cmd, clientPort)
}

func (v *Vitess) startControl(ctx context.Context) error {
	port, err := v.serve(ctx, "vtctld", "vtctld", "--service-map=grpc-vtctld")
	if err != nil {
		return err
	}
	v.ControlAddress = loopback(port)
	_, err = v.Control(ctx, "AddCellInfo", "--root=/vitess/"+vitessCell, "--server-address="+v.etcdAddress, vitessCell)
	return err
}

func (v *Vitess) startGate(ctx context.Context) (err error) {
	if v.gatePort, err = freePort(ctx); err != nil {
		return err
	}
	args := []string{
		"--service-map=grpc-vtgateservice",
		"--cell=" + vitessCell, "--cells-to-watch=" + vitessCell, "--tablet-types-to-wait=PRIMARY",
		"--mysql-server-bind-address=127.0.0.1", "--mysql-server-port=" + strconv.Itoa(v.gatePort),
		"--mysql-auth-server-impl=none", "--enable-buffer",
		"--tablet-refresh-interval=1s", // the tests add tablets as they go
	}
	_, err = v.serve(ctx, "vtgate", "vtgate", append(args, v.gateFlags...)...)
	return err
}

// serve starts one of Vitess's servers, and returns its gRPC port.
func (v *Vitess) serve(ctx context.Context, name, binary string, args ...string) (grpcPort int, err error) {
	httpPort, err := freePort(ctx)
	if err != nil {
		return 0, err
	}
	if grpcPort, err = freePort(ctx); err != nil {
		return 0, err
	}
	// Each listener has a flag of its own, whose default is every address.
	args = append(args,
		"--bind-address=127.0.0.1", "--port="+strconv.Itoa(httpPort),
		"--grpc-bind-address=127.0.0.1", "--grpc-port="+strconv.Itoa(grpcPort),
		"--topo-implementation=etcd2", "--topo-global-server-address="+v.etcdAddress, "--topo-global-root=/vitess/global")
	cmd := v.Command(context.WithoutCancel(ctx), binary, args...)
	cmd.Env = append(cmd.Env, "VTDATAROOT="+v.dir)
	return grpcPort, v.launch(ctx, name, cmd, grpcPort)
}

// launch returns once the server takes connections on a port.
func (v *Vitess) launch(ctx context.Context, name string, cmd *exec.Cmd, port int) error {
	if err := unprivileged(cmd, v.dir); err != nil {
		return err
	}
	p, err := launch(ctx, cmd, filepath.Join(v.dir, name+".log"), func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", loopback(port))
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.processes = append(v.processes, p)
	return nil
}
