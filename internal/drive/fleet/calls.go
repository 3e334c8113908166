package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

const (
	// backgroundReads is how many groups of a source may wait for its call budget at once. More would
	// keep the polls from it.
	backgroundReads = 4
	// nodeCalls to Kubernetes run at once.
	nodeCalls = 8
)

var errNoNodeName = errors.New("neither the cloud nor the autoscaler has named the machine's Node")

// run makes a call, which outlives the request that caused it, and gives the group its result.
func (d *driver) run(call supply.Call) {
	// This stands if the backend panics.
	result := failed(call, fmt.Errorf("%w: %w", cloud.ErrAmbiguous, ErrPanicked))
	func() {
		defer d.containPanic()
		ctx, cancel := context.WithTimeout(d.fleet.calls, timeoutOf(call))
		defer cancel()
		result = d.call(ctx, call)
	}()
	if d.fleet.calls.Err() == nil {
		d.step(group.Finished{Call: call, Result: result})
	}
}

// call makes the call, unless this driver has no right to.
func (d *driver) call(ctx context.Context, call supply.Call) supply.Result {
	if d.replaced.Load() {
		return failed(call, fmt.Errorf("%w: another source serves the group", cloud.ErrDeselected))
	}
	return d.source.call(ctx, d.id, call)
}

func failed(call supply.Call, err error) supply.Result {
	return supply.Result{
		Err:      err,
		Removals: slices.Repeat([]cloud.RemovalResult{{Err: err}}, len(call.Removals)),
		Nodes:    slices.Repeat([]supply.NodeResult{{Err: err}}, len(call.Nodes)),
	}
}

// timeoutOf is short for a lowering, since no reading is believed while it is under way.
func timeoutOf(call supply.Call) time.Duration {
	switch {
	case call.Kind == supply.GetNodes || call.Kind == supply.DeleteNodes:
		return 2 * timers.Moment
	case call.Kind == supply.Read && (call.Purpose == cloud.Grow || call.Purpose == cloud.Check), call.Intent == supply.Lower:
		return timers.Call
	}
	return timers.Write
}

func (s *source) call(ctx context.Context, id string, call supply.Call) (result supply.Result) {
	call.Group.ID = s.nameOf(id)
	switch call.Kind {
	case supply.Read:
		reading := s.readOne(ctx, id, call.Purpose)
		result.Group, result.Err = reading.Group, reading.Err
	case supply.Flag, supply.Unflag:
		result.Err = fmt.Errorf("%w: the backend cannot protect machines", cloud.ErrUnsupported)
		if protector, able := s.backend.(cloud.Protector); able {
			result.Err = protector.Protect(ctx, call.Group, call.Machines, call.Kind == supply.Flag)
		}
	case supply.Resize:
		result.Err = s.backend.Resize(ctx, call.Group, call.Size)
	case supply.Delete:
		result.Removals = s.backend.Delete(ctx, call.Group, call.Removals)
	case supply.Park:
		result.Removals = s.backend.(cloud.Parker).Park(ctx, call.Group, call.Removals)
	case supply.Start:
		result.Err = s.backend.(cloud.Parker).Start(ctx, call.Group, call.Machines)
	case supply.GetNodes, supply.DeleteNodes:
		result.Nodes = s.fleet.callNodes(ctx, call)
	}
	return result
}

func (s *source) readOne(ctx context.Context, id string, purpose cloud.Purpose) cloud.Reading {
	if purpose == cloud.Poll || purpose == cloud.Shrink {
		if err := s.backgroundReads.Acquire(ctx, 1); err != nil {
			return cloud.Reading{Err: err}
		}
		defer s.backgroundReads.Release(1)
	}
	return s.read(ctx, purpose, []string{id})[0]
}

// read notes what its readings mean beyond their own groups.
func (s *source) read(ctx context.Context, purpose cloud.Purpose, ids []string) []cloud.Reading {
	readings := s.withIDs(s.backend.Read(ctx, purpose, s.namesOf(ids)))
	for _, reading := range readings {
		switch {
		case reading.Err == nil:
			s.readableAt.Store(new(time.Now()))
		case errors.Is(reading.Err, cloud.ErrDeselected):
			s.fleet.drop(reading.Group.ID)
		}
	}
	return readings
}

func (f *Fleet) callNodes(ctx context.Context, call supply.Call) []supply.NodeResult {
	results := make([]supply.NodeResult, len(call.Nodes))
	var running errgroup.Group
	running.SetLimit(nodeCalls)
	for i, node := range call.Nodes {
		running.Go(func() error {
			switch result := &results[i]; {
			case node.Name == "":
				result.Err = errNoNodeName
			case call.Kind == supply.GetNodes:
				result.Node, result.Err = f.options.Nodes.Get(ctx, node.Name)
			default:
				result.Err = f.options.Nodes.Delete(ctx, node)
			}
			return nil
		})
	}
	_ = running.Wait() // Each has its own result.
	return results
}

// accessLoop checks the permission for Nodes, but only while some group parks. It keeps the last
// verdict if the cluster does not answer.
func (f *Fleet) accessLoop(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.wakeAccess:
		}
		limited, cancel := context.WithTimeout(ctx, timers.Call)
		err := f.options.Nodes.Check(limited)
		cancel()
		if err == nil || errors.Is(err, cloud.ErrDenied) {
			f.nodeAccess.Store(&err)
		}
		_ = wait.Sleep(ctx, timers.Loop)
	}
}

func (f *Fleet) nodesDenied() error {
	if err := f.nodeAccess.Load(); err != nil {
		return *err
	}
	return nil
}
