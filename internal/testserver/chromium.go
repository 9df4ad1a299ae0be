package testserver

import (
	"context"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ChromiumProgram is the browser that the HTML reports are tested in.
func ChromiumProgram() Program {
	return Program{
		Name: "chromium", Debian: []string{"chromium", "chromium-common", "fonts-liberation"},
		Binary: "chromium", Version: "Chromium",
	}
}

// Chromium prepares a headless browser that can reach only 127.0.0.1, and keeps its files in dir.
func Chromium(ctx context.Context, in Installation, dir string, args ...string) (*exec.Cmd, error) {
	args = append(args, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+dir)
	// It will not start with its sandbox as root, and an unpacked copy has no setuid helper for one.
	if os.Geteuid() == 0 || in.Root != "/" {
		args = append(args, "--no-sandbox")
	}
	cmd := in.Command(ctx, "chromium", args...)
	if in.Root == "/" {
		return cmd, nil
	}
	// An unpacked copy looks for its fonts, and for PulseAudio's private library, at the machine's root.
	libraries, _ := filepath.Glob(filepath.Join(in.Root, "usr/lib/*-linux-gnu"))
	private, _ := filepath.Glob(filepath.Join(in.Root, "usr/lib/*-linux-gnu/pulseaudio"))
	early, _ := filepath.Glob(filepath.Join(in.Root, "lib/*-linux-gnu"))
	fonts := filepath.Join(dir, "fonts.conf")
	cmd.Env = append(cmd.Env, "FONTCONFIG_FILE="+fonts,
		"LD_LIBRARY_PATH="+strings.Join(append(append(libraries, private...), early...), ":"))
	return cmd, os.WriteFile(fonts, []byte("<fontconfig><dir>"+html.EscapeString(in.Root)+"/usr/share/fonts</dir>"+
		"<cachedir>"+html.EscapeString(dir)+"</cachedir></fontconfig>"), 0o600)
}
