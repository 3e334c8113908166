package history

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// process is one life of the shim. It stands between the server and the backend,
// to see each write and to die right after one.
type process struct {
	cloud.Backend
	shim         *shimtest.Shim
	witness      *witness
	dead, doomed atomic.Bool
	// resolved has the placeholders that have gone, and been seen to resolve since.
	resolved map[string]bool
}

func (w *world) startShim() {
	w.log.Info("SHIM STARTS")
	backend, err := w.cloud.Backend(context.Background(), nil)
	if err != nil {
		w.t.Fatalf("making a backend: %v", err)
	}
	if err := os.MkdirAll(w.files, 0o700); err != nil {
		w.t.Fatalf("%v", err)
	}
	w.process = &process{Backend: backend, witness: w.witness, resolved: map[string]bool{}}
	w.process.shim = shimtest.Launch(w.t, w.process, server.Options{
		Logger: w.log, PartialFillWait: 30 * time.Second, StateDir: w.files,
		Parking: &server.Parking{Nodes: w.kube, Max: maxParked, MaxAge: maxParkedAge},
	})
	w.current.Store(w.process)
}

func (p *process) kill() {
	p.dead.Store(true)
	p.witness.shimDied()
	p.shim.Kill()
}

// serving reports whether the process lives and has read the cloud.
func (p *process) serving() bool {
	select {
	case <-p.shim.Ready():
		return !p.dead.Load()
	default:
		return false
	}
}

func (p *process) Resize(ctx context.Context, group cloud.Group, size int) error {
	defer p.meetDoom()
	defer p.witness.writing(group.ID, size > group.Desired)()
	return p.Backend.Resize(ctx, group, size)
}

func (p *process) Protect(ctx context.Context, group cloud.Group, machines []cloud.Machine, on bool) error {
	if !on {
		p.witness.clearing(group.ID)
	}
	return p.Backend.(cloud.Protector).Protect(ctx, group, machines, on)
}

func (p *process) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	defer p.meetDoom()
	defer p.witness.writing(group.ID, false)()
	return p.Backend.Delete(ctx, group, removals)
}

func (p *process) meetDoom() {
	if p.doomed.Load() {
		p.kill()
	}
}

// asTool makes calls on a connection of their own, as grpcurl would.
func (w *world) asTool(calls func(pb.CloudProviderClient)) {
	if p := w.current.Load(); p.serving() {
		conn := p.shim.Dial()
		defer conn.Close()
		calls(conn)
	}
}

func (w *world) runningShim() *shimtest.Shim {
	if p := w.current.Load(); !p.dead.Load() {
		return p.shim
	}
	return nil
}
