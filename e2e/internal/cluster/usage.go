package cluster

import (
	"os"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

// PeakMiB is the most memory that the program has had resident. It skips the test
// on a system that has no /proc.
func (p *Process) PeakMiB(t testing.TB) float64 {
	t.Helper()
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		p.MustRun(t)
		t.Skipf("memory cannot be measured here: %v", err)
	}
	status, err := proc.NewStatus()
	check(t, err)
	return float64(status.VmHWM) / (1 << 20)
}

// Terminate sends SIGTERM, waits, and returns how the program ended.
func (p *Process) Terminate(t testing.TB) *os.ProcessState {
	t.Helper()
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	<-p.exited
	return p.cmd.ProcessState
}

// StartOnPort runs any program that takes a free loopback address as its last
// argument, after the given prefix.
func StartOnPort(t testing.TB, program string, env []string, prefix string, args ...string) (p *Process, address string) {
	t.Helper()
	address = freeAddress(t)
	return start(t, program, env, append(args, prefix+address)...), address
}
