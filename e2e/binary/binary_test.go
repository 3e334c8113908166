package binary

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// machine is the binary beside a listening simulator.
type machine struct {
	rig.Endpoint
	binary string
	name   string
	cloud  rig.Rig
}

// TestBinary builds once for all of its parts.
func TestBinary(t *testing.T) {
	binary := cluster.BuildShim(t)
	for part, test := range map[string]func(*testing.T, machine){
		"demo":             testDemo,
		"serve and status": testServeAndStatus,
		"mutual TLS":       testMutualTLS,
		"extra address":    testExtraAddress,
		"doctor":           testDoctor,
		"sources":          testSources,
		"verify":           testVerify,
		"parking":          testParking,
		"limits":           testLimits,
		"load":             testLoad,
		"manual":           testManual,
	} {
		for _, name := range rig.Clouds {
			t.Run(part+"/"+name, func(t *testing.T) {
				t.Parallel()
				cloud, err := rig.New(name)
				check(t, err)
				endpoint, err := cloud.Listen(t.TempDir())
				check(t, err)
				t.Cleanup(endpoint.Close)
				test(t, machine{endpoint, binary, name, cloud})
			})
		}
	}
}

// run returns what a command printed, run outside the checkout, and its exit status.
func (m machine) run(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	cmd := exec.Command(m.binary, args...)
	cmd.Env, cmd.Dir = m.Env, t.TempDir()
	text, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(t, err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

func (m machine) want(t *testing.T, args []string, status int, parts ...string) string {
	t.Helper()
	output, got := m.run(t, args...)
	if got != status {
		t.Errorf("%v exits with %d, want %d:\n%s", args, got, status, output)
	}
	wantText(t, output, parts...)
	return output
}

func (m machine) stockOutCode() string {
	return map[string]string{"aws": "InsufficientInstanceCapacity", "azure": "ZonalAllocationFailed"}[m.name]
}

func dial(t *testing.T, address string) pb.CloudProviderClient {
	return pb.NewCloudProviderClient(connect(t, address))
}

func connect(t *testing.T, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
