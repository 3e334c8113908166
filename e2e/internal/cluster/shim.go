package cluster

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// BuildShim returns the binary that SCALESHIM_BIN names, or else builds one, with
// the image's tags, that lasts until the test ends.
func BuildShim(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("SCALESHIM_BIN"); path != "" {
		return path
	}
	path := filepath.Join(t.TempDir(), "scaleshim")
	if out, err := exec.Command("go", "build", "-tags=grpcnotrace", "-o", path, "github.com/scaleshim/scaleshim/cmd/scaleshim").CombinedOutput(); err != nil {
		t.Fatalf("building scaleshim: %v\n%s", err, out)
	}
	return path
}

// Shim is a running "scaleshim serve".
type Shim struct {
	*Process
	// Address serves gRPC, and MetricsAddress metrics and health.
	Address, MetricsAddress string
}

// StartDemo runs "scaleshim demo" on a free loopback port, and returns once it has played its timeline. It serves no metrics.
func StartDemo(t testing.TB, binary, cloudName string) *Shim {
	t.Helper()
	s := &Shim{Address: freeAddress(t)}
	s.Process = start(t, binary, nil, "demo", "--cloud-provider="+cloudName, "--address="+s.Address)
	s.AwaitLog(t, "The server stays up")
	return s
}

// StartShim serves on free loopback ports, and returns once the shim is ready.
// env is its whole environment, and args follow "serve": pass those of a
// rig.Endpoint, and any more flags.
func StartShim(t testing.TB, binary string, env []string, args ...string) *Shim {
	t.Helper()
	s := &Shim{Address: freeAddress(t), MetricsAddress: freeAddress(t)}
	env = append([]string{"GOMEMLIMIT=200MiB"}, env...) // As in the manifests.
	s.Process = start(t, binary, env, slices.Concat([]string{"serve"}, args,
		[]string{"--address=" + s.Address, "--metrics-address=" + s.MetricsAddress})...)
	client := &http.Client{Timeout: 10 * time.Second}
	s.Await(t, func() error {
		resp, err := client.Get("http://" + s.MetricsAddress + "/readyz")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return errors.New("/readyz answers " + resp.Status)
		}
		return nil
	})
	return s
}
