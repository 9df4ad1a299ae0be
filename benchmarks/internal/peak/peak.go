// Package peak measures the memory of a command.
package peak

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"
)

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// Run runs a command that must succeed, and returns its peak resident memory in bytes, or 0 except on Linux.
// It asks while the command runs: the peak that wait reports would include this process's own, from before the exec.
func Run(b *testing.B, cmd *exec.Cmd) (size float64) {
	b.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for ticks := time.Tick(50 * time.Millisecond); ; {
		select {
		case err := <-ended:
			if err != nil {
				b.Fatalf("%s: %v\n%s", cmd.Path, err, &output)
			}
			return size
		case <-ticks:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if match := highWaterMark.FindSubmatch(status); match != nil {
				kib, _ := strconv.ParseFloat(string(match[1]), 64)
				size = kib * 1024
			}
		}
	}
}
