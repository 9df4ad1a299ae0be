package testserver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
	"time"
)

const startTimeout = 3 * time.Minute

// process is a running server, in a process group of its own so that Ctrl-C reaches only its owner.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// launch starts cmd with its output in logPath, and returns once ready succeeds.
func launch(ctx context.Context, cmd *exec.Cmd, logPath string, ready func(context.Context) error) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // a server is ended by a signal, so its status says nothing
		close(p.exited)
	}()

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if err = ready(ctx); err == nil {
			return p, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-p.exited:
		case <-ctx.Done():
			p.end(syscall.SIGKILL)
		}
		output, _ := os.ReadFile(logPath)
		return nil, fmt.Errorf("%s did not start: %w\n%s", cmd.Path, err, output[max(0, len(output)-4000):])
	}
}

// end signals the server and waits for it to exit.
func (p *process) end(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // it may have exited already
	<-p.exited
}

// unprivileged makes cmd run as nobody, and gives dir to that user, if this process is root. PostgreSQL,
// PgBouncer and Vitess refuse to run as root.
func unprivileged(cmd *exec.Cmd, dir string) error {
	cmd.Dir = dir
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // decimal on every Unix
	gid, _ := strconv.Atoi(nobody.Gid)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return os.Chown(dir, uid, gid)
}

// freePort returns a loopback port below the ephemeral range, so that no outgoing connection takes it
// while its server restarts.
func freePort(ctx context.Context) (int, error) {
	var err error
	for range 100 {
		port := 15000 + rand.IntN(15000)
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
