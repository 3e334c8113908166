package binary

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// testManual runs the demo's own hints, and every sh block of the debugging page.
func testManual(t *testing.T, m machine) {
	for _, program := range []string{"grpcurl", "jq"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("E2E_REQUIRE") == "" {
			t.Skipf("missing: %s on PATH", program)
		}
	}
	page, err := os.ReadFile("../../docs/debugging.md")
	check(t, err)
	demo, address := cluster.StartOnPort(t, m.binary, nil, "--address=", "demo", "--cloud-provider="+m.name)
	demo.AwaitLog(t, "NodeGroupNodes")

	_, hints, _ := strings.Cut(demo.Log(), "another terminal:")
	script := "set -euxo pipefail\n"
	for _, block := range shellBlock.FindAllStringSubmatch(string(page), -1) {
		script += strings.ReplaceAll(block[1], "127.0.0.1:8086", address)
	}
	shell := exec.Command("bash", "-c", script+hints)
	shell.Env = []string{"PATH=" + filepath.Dir(m.binary) + string(filepath.ListSeparator) + os.Getenv("PATH")}
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	wantText(t, string(output), "CloudProvider.NodeGroupNodes", `"errorCode": "`+m.stockOutCode(), "SERVING")
}
