package history

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim/judge"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// process is one life of the shim. It stands between the server and the backend,
// to see each write and to die right after one.
type process struct {
	cloud.Backend
	shim         *shimtest.Shim
	witness      *witness
	life         int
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
	w.lives++
	w.process = &process{Backend: backend, life: w.lives, witness: w.witness, resolved: map[string]bool{}}
	w.process.shim = shimtest.Launch(w.t, w.process, server.Options{
		Logger: w.log, PartialFillWait: 30 * time.Second, StateDir: w.files,
		Parking: &server.Parking{Nodes: w.kube, Max: maxParked, MaxAge: maxParkedAge},
	})
	w.current.Store(w.process)
}

func (p *process) kill() {
	p.dead.Store(true)
	p.witness.absent(tick)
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
	// A repair cannot be told from a Grow here, so it is held to the same rules.
	call := judge.Change{Kind: judge.Grow, To: size, Believed: group.Desired}
	if size < group.Desired {
		call.Kind = judge.Lower
	}
	p.witness.writing(p, group, call)
	return p.Backend.Resize(ctx, group, size)
}

func (p *process) Protect(ctx context.Context, group cloud.Group, machines []cloud.Machine, on bool) error {
	v := p.witness
	call := judge.FlagCall{Sets: on, ReadAt: v.readAt(group), Span: spanFromNow(0)}
	for _, m := range machines {
		call.Machines = append(call.Machines, m.ProviderID)
	}
	err := p.Backend.(cloud.Protector).Protect(ctx, group, machines, on)
	call.To, call.Answered = time.Now(), err == nil && !p.dead.Load()
	if on || !cloud.MayPass(err) {
		v.locked(func() { v.flagCalls[group.ID] = append(v.flagCalls[group.ID], call) })
	}
	return err
}

func (p *process) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	defer p.meetDoom()
	believed := group.Desired
	for _, removal := range removals {
		if !removal.KeepSize {
			p.witness.writing(p, group, judge.Change{Kind: judge.Remove, Victim: removal.Machine.ProviderID, Believed: believed})
			believed--
		}
	}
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
