package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
)

// asCommandVariable makes the test binary behave as the command, for tests that signal a real process.
const asCommandVariable = "SNOWKEY_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommandVariable) != "" {
		main()
	}
	testdb.Main(m)
}

type outcome struct {
	stdout, stderr string
	status         exitStatus
}

// snowkey runs the command inside the test's process.
func snowkey(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), status}
}

// expect ends the test unless the command exited with the status, and said each phrase on either stream.
func (o outcome) expect(t *testing.T, status exitStatus, phrases ...string) outcome {
	t.Helper()
	if o.status != status {
		t.Fatalf("exit status %d, want %d\nstdout: %s\nstderr: %s", o.status, status, o.stdout, o.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(o.stdout+o.stderr, phrase) {
			t.Fatalf("the output lacks %q\nstdout: %s\nstderr: %s", phrase, o.stdout, o.stderr)
		}
	}
	return o
}

// snowkeyProcess prepares the command as a process of its own.
func snowkeyProcess(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommandVariable+"=1")
	return cmd
}
