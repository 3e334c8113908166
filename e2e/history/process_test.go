package history

import (
	"context"
	"os"
	"path"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim/judge"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// process is one life of the shim.
type process struct {
	shim         *shimtest.Shim
	witness      *witness
	life         int
	dead, doomed atomic.Bool
	// resolved has the placeholders that have gone, and been seen to resolve since.
	resolved map[string]bool
}

func (w *world) startShim() {
	w.log.Info("SHIM STARTS")
	if err := os.MkdirAll(w.files, 0o700); err != nil {
		w.t.Fatalf("%v", err)
	}
	w.lives++
	w.process = &process{life: w.lives, witness: w.witness, resolved: map[string]bool{}}
	backend, sources := w.backends(w.process)
	w.process.shim = shimtest.Launch(w.t, backend, server.Options{
		Sources: sources, Logger: w.log, PartialFillWait: 30 * time.Second, StateDir: w.files,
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

// watched stands between the server and one backend, to see each write and to die right after one.
type watched struct {
	cloud.Backend
	*process
	source string
}

// known is the group under the autoscaler's name for it.
func (p watched) known(group cloud.Group) cloud.Group {
	group.ID = path.Join(p.source, group.ID)
	return group
}

func (p watched) Resize(ctx context.Context, group cloud.Group, size int) error {
	defer p.meetDoom()
	// A repair cannot be told from a Grow here, so it is held to the same rules.
	call := judge.Change{Kind: judge.Grow, To: size, Believed: group.Desired}
	if size < group.Desired {
		call.Kind = judge.Lower
	}
	p.witness.writing(p.process, p.known(group), call)
	return p.Backend.Resize(ctx, group, size)
}

func (p watched) Protect(ctx context.Context, group cloud.Group, machines []cloud.Machine, on bool) error {
	v, known := p.witness, p.known(group)
	call := judge.FlagCall{Sets: on, ReadAt: v.readAt(known), Span: spanFromNow(0)}
	for _, m := range machines {
		call.Machines = append(call.Machines, m.ProviderID)
	}
	err := p.Backend.(cloud.Protector).Protect(ctx, group, machines, on)
	call.To, call.Answered = time.Now(), err == nil && !p.dead.Load()
	if on || !cloud.MayPass(err) {
		v.locked(func() { v.flagCalls[known.ID] = append(v.flagCalls[known.ID], call) })
	}
	return err
}

func (p watched) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	defer p.meetDoom()
	believed := group.Desired
	for _, removal := range removals {
		if !removal.KeepSize {
			p.witness.writing(p.process, p.known(group), judge.Change{Kind: judge.Remove, Victim: removal.Machine.ProviderID, Believed: believed})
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
