package cluster

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// startLimit is far above a normal start, for the sake of busy machines.
const startLimit = 6 * time.Minute

// Process is a program that is killed when its test ends.
type Process struct {
	// metricsAddress is set for an autoscaler.
	metricsAddress string
	name           string
	cmd            *exec.Cmd
	logPath        string
	exited         chan struct{}
	// read is how much of the log NewLines has returned.
	read int64
}

// start runs a program with nothing in its environment but env. Its output goes
// to a file, which is kept if E2E_LOGS names a directory.
func start(t testing.TB, program string, env []string, args ...string) *Process {
	t.Helper()
	dir := t.TempDir()
	if keep := os.Getenv("E2E_LOGS"); keep != "" {
		dir = filepath.Join(keep, t.Name())
		check(t, os.MkdirAll(dir, 0o755))
	}
	name := filepath.Base(program)
	log, err := os.CreateTemp(dir, name+"-*.log")
	check(t, err)
	defer log.Close()

	p := &Process{name: name, cmd: exec.Command(program, args...), logPath: log.Name(), exited: make(chan struct{})}
	p.cmd.Env = append([]string{"AWS_EC2_METADATA_DISABLED=true"}, env...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	dieWithParent(p.cmd)
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // The log says more than the exit status.
		close(p.exited)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Kill sends SIGKILL and waits. It may be called again.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have exited already.
	<-p.exited
}

// Log returns all that the program has printed.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// NewLines returns the whole lines printed since it was last called.
func (p *Process) NewLines(t testing.TB) []string {
	t.Helper()
	log, err := os.Open(p.logPath)
	check(t, err)
	defer log.Close()
	text, err := io.ReadAll(io.NewSectionReader(log, p.read, math.MaxInt64))
	check(t, err)
	end := bytes.LastIndexByte(text, '\n')
	if end < 0 {
		return nil
	}
	p.read += int64(end + 1)
	return strings.Split(string(text[:end]), "\n")
}

// MustRun fails the test if the program has exited.
func (p *Process) MustRun(t testing.TB) {
	t.Helper()
	select {
	case <-p.exited:
		t.Fatalf("%s exited. Its last lines:\n%s", p.name, p.tail())
	default:
	}
}

// Await polls until ready returns nil. It fails the test if the program exits,
// or takes minutes.
func (p *Process) Await(t testing.TB, ready func() error) {
	t.Helper()
	for limit := time.Now().Add(startLimit); ; time.Sleep(200 * time.Millisecond) {
		err := ready()
		if err == nil {
			return
		}
		p.MustRun(t)
		if time.Now().After(limit) {
			t.Fatalf("still waiting for %s after %v: %v. Its last lines:\n%s", p.name, startLimit, err, p.tail())
		}
	}
}

// AwaitLog waits until the program has printed the text.
func (p *Process) AwaitLog(t testing.TB, text string) {
	t.Helper()
	p.Await(t, func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("it has not logged %q", text)
		}
		return nil
	})
}

func (p *Process) tail() string {
	lines := strings.Split(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}

// Ports come from below the range that the kernel gives to outgoing connections,
// so none is taken between our check and the program's start.
const firstPort, portCount = 12000, 20000

var (
	portOffset = rand.IntN(portCount)
	portsUsed  atomic.Int64
)

// freeAddress returns a loopback address that it has not returned before.
func freeAddress(t testing.TB) string {
	t.Helper()
	var err error
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+(portOffset+int(portsUsed.Add(1)))%portCount)
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			check(t, listener.Close())
			return address
		}
	}
	t.Fatalf("no free loopback port: %v", err)
	return ""
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
