package history

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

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
	w.process = &process{Backend: backend, witness: w.witness, resolved: map[string]bool{}}
	w.process.shim = shimtest.Launch(w.t, w.process, server.Options{
		Logger: w.log, PartialFillWait: 30 * time.Second,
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
	method, _ := grpc.Method(ctx)
	started := time.Now()
	err := p.Backend.Resize(ctx, group, size)
	p.witness.called(group.ID, cloudCall{span: span{started, time.Now()}, failed: err != nil && !errors.Is(err, cloud.ErrAmbiguous)})
	if method == pb.CloudProvider_NodeGroupIncreaseSize_FullMethodName {
		p.witness.increased(group.ID, size, started)
	}
	p.meetDoom()
	return err
}

func (p *process) Read(ctx context.Context, purpose cloud.Purpose, ids []string) []cloud.Reading {
	started := time.Now()
	readings := p.Backend.Read(ctx, purpose, ids)
	for i, reading := range readings {
		p.witness.called(ids[i], cloudCall{
			span: span{started, time.Now()}, read: &reading.Group, failed: reading.Err != nil && !errors.Is(ctx.Err(), context.Canceled),
		})
	}
	return readings
}

func (p *process) Protect(ctx context.Context, group cloud.Group, machines []cloud.Machine, on bool) error {
	return p.Backend.(cloud.Protector).Protect(ctx, group, machines, on)
}

func (p *process) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	defer p.meetDoom()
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
