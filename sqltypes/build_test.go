package sqltypes_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestIdgenAndSqltypesLinkNoThirdPartyCode(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps",
		"-f", "{{if not .Standard}}{{.Module.Path}} {{.ImportPath}}{{end}}", "./testdata/minimal").Output()
	must(t, err)
	if !strings.Contains(string(output), "/snowkey/sqltypes\n") {
		t.Fatalf("sqltypes is not among the packages:\n%s", output)
	}
	for line := range strings.Lines(string(output)) {
		if !strings.HasPrefix(line, "github.com/snowkey-go/snowkey ") {
			t.Errorf("the program links %s", line)
		}
	}
}

func TestMixedUpIDsDoNotCompile(t *testing.T) {
	source, err := os.ReadFile("testdata/mixedup/main.go")
	must(t, err)
	build := exec.CommandContext(t.Context(), "go", "build", "-o", os.DevNull, "./testdata/mixedup")
	output, _ := build.CombinedOutput()
	for i, line := range strings.Split(string(source), "\n") {
		refused := strings.Contains(string(output), fmt.Sprintf("main.go:%d:", i+1))
		if refused != strings.HasSuffix(line, "// wrong") {
			t.Errorf("refused is %v for %s\n%s", refused, line, output)
		}
	}
}
