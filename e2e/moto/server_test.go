package moto

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	region      = "us-east-1"
	startWithin = 2 * time.Minute
)

// must unwraps a call that sets a test up: must(f())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// startMoto serves moto until the test ends, and aims the process's AWS_*
// variables at it and at nothing else.
func startMoto(t *testing.T) {
	t.Helper()
	program, err := exec.LookPath("moto_server")
	if err != nil {
		stop := t.Skip
		if os.Getenv("E2E_REQUIRE") != "" {
			stop = t.Fatal
		}
		stop("missing: moto_server on PATH (pip install 'moto[server]')")
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	address := listener.Addr().(*net.TCPAddr)
	_ = listener.Close()

	dir := t.TempDir()
	log := must(os.Create(filepath.Join(dir, "moto.log")))(t)
	cmd := exec.Command(program, "--host=127.0.0.1", "--port="+strconv.Itoa(address.Port))
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}, log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), log.Close()
		if t.Failed() {
			t.Logf("moto's log:\n%s", must(os.ReadFile(log.Name()))(t))
		}
	})
	useEndpoint(t, "http://"+address.String(), filepath.Join(dir, "no-aws-profile"))

	for deadline := time.Now().Add(startWithin); ; time.Sleep(100 * time.Millisecond) {
		conn, err := net.DialTCP("tcp", nil, address)
		if err == nil {
			_ = conn.Close()
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("moto did not start: %v", err)
		}
	}
}

func useEndpoint(t *testing.T, url, absentFile string) {
	// A variable such as AWS_ENDPOINT_URL_EC2 would outrank ours.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "") // This arranges for it to be restored.
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("AWS_ENDPOINT_URL", url)
	t.Setenv("AWS_REGION", region)
	t.Setenv("AWS_ACCESS_KEY_ID", "testing")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "testing")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", absentFile)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", absentFile)
}
