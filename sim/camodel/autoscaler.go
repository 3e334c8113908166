// Package camodel is a small model of Cluster Autoscaler's loop, as a client of
// the externalgrpc protocol. It keeps what decides the fate of a scale-up: the
// order of the calls, the timers, and what the autoscaler remembers. It knows
// nothing of scheduling beyond "one pod fills one node".
//
// It reads time.Now, so it runs in real time and under testing/synctest. To
// restart the autoscaler, Stop it and make a new one on the same Cluster.
package camodel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// Behaviour selects how capacity that has not arrived yet is counted, which is
// where releases differ.
type Behaviour string

// The behaviours.
const (
	// V135 always counts on missing capacity, and only registered nodes close a
	// scale-up.
	V135 Behaviour = "1.35"
	// V136 counts on missing capacity only while a request is live and the group
	// is not backed off. Long-unregistered instances close a scale-up too, and
	// one that times out is taken back.
	V136 Behaviour = "1.36"
	// LaterFix is V136, but always counts on unregistered instances and on nodes
	// that are starting.
	LaterFix Behaviour = "later-fix"
)

// Behaviours lists them all.
var Behaviours = []Behaviour{V135, V136, LaterFix}

// Config holds the autoscaler's flags. A zero field has the flag's default.
type Config struct {
	// Behaviour defaults to V136.
	Behaviour Behaviour
	// Priority lists groups, the preferred one first. Others come last.
	Priority []string
	// ProvisionTime is --max-node-provision-time.
	ProvisionTime time.Duration
	// ScanInterval is the pause between the loops of Run.
	ScanInterval time.Duration
	// UnneededTime is how long a node must be empty before it is removed.
	UnneededTime time.Duration
	// DelayAfterAdd is how long a scale-up holds off scale-down. It defaults to UnneededTime.
	DelayAfterAdd time.Duration
	// CallTimeout limits each RPC.
	CallTimeout time.Duration

	// OnCall sees each finished RPC, and OnEvent each decision. They may be nil,
	// and are never called concurrently.
	OnCall  func(Call)
	OnEvent func(Event)
}

// ErrSkipped ends a loop in which no call failed, but the autoscaler chose to
// scale nothing.
var ErrSkipped = errors.New("rest of the loop skipped")

// Autoscaler is the memory of one autoscaler process. Loop, Relist and Run must
// not overlap.
type Autoscaler struct {
	config   Config
	cluster  *Cluster
	provider *provider
	groups   map[string]*group

	looped     bool
	nextRelist time.Time
	scaleUps   int
	// grouplessUnready counts the unready Nodes of no group, as of this loop.
	grouplessUnready int
	// noScaleDownUntil follows a scale-up.
	noScaleDownUntil time.Time
	// emptySince has the nodes that were empty in every loop since that time.
	emptySince map[string]time.Time

	// Scale-downs outlive their loop, but not the process.
	alive    context.Context
	kill     context.CancelFunc
	removals sync.WaitGroup
	mu       sync.Mutex
	// removing counts each group's unfinished scale-downs, under mu.
	removing map[string]int
}

// New returns an autoscaler that has made no call yet.
func New(client externalgrpc.CloudProviderClient, cluster *Cluster, config Config) *Autoscaler {
	config.Behaviour = cmp.Or(config.Behaviour, V136)
	config.ProvisionTime = cmp.Or(config.ProvisionTime, 15*time.Minute)
	config.ScanInterval = cmp.Or(config.ScanInterval, 10*time.Second)
	config.UnneededTime = cmp.Or(config.UnneededTime, 10*time.Minute)
	config.DelayAfterAdd = cmp.Or(config.DelayAfterAdd, config.UnneededTime)
	config.CallTimeout = cmp.Or(config.CallTimeout, 5*time.Second)
	alive, kill := context.WithCancel(context.Background())
	return &Autoscaler{
		config:   config,
		cluster:  cluster,
		provider: newProvider(client, config),
		groups:   map[string]*group{},
		alive:    alive,
		kill:     kill,
		removing: map[string]int{},
	}
}

// Stop cancels the scale-downs under way and waits for them. As after a crash,
// their nodes stay tainted. End Run first, through its context.
func (a *Autoscaler) Stop() {
	a.kill()
	a.removals.Wait()
}

// Run loops on a timer until ctx ends. A scale-up is followed by another loop at
// once, and the instance cache is refreshed on its own schedule.
func (a *Autoscaler) Run(ctx context.Context) {
	a.Relist(ctx)
	due := time.Now().Add(a.config.ScanInterval)
	for {
		if a.nextRelist.Before(due) {
			if wait.Sleep(ctx, time.Until(a.nextRelist)) != nil {
				return
			}
			a.Relist(ctx)
			continue
		}
		if wait.Sleep(ctx, time.Until(due)) != nil {
			return
		}
		before := a.scaleUps
		_ = a.Loop(ctx) // Reported as an event.
		due = time.Now()
		if a.scaleUps == before {
			due = due.Add(a.config.ScanInterval)
		}
	}
}

// Loop runs one loop, after a refresh of the instance cache if one is due. It
// returns why the loop ended before pending pods were considered, or nil.
func (a *Autoscaler) Loop(ctx context.Context) error {
	if !time.Now().Before(a.nextRelist) {
		a.Relist(ctx)
	}
	a.provider.emit(Event{Kind: LoopStarted})
	err := a.loop(ctx, time.Now())
	if err != nil && ctx.Err() == nil {
		a.provider.emit(Event{Kind: LoopAborted, Text: err.Error()})
	}
	return err
}

func (a *Autoscaler) loop(ctx context.Context, now time.Time) error {
	if !a.looped {
		a.looped = true
		a.clearTaints(ctx)
	}
	nodes, pending := a.cluster.snapshot()
	if err := a.provider.refresh(ctx); err != nil {
		return fmt.Errorf("refreshing: %w", err)
	}
	groups, err := a.observe(ctx, now, nodes)
	if err != nil {
		return err
	}
	for _, g := range groups {
		a.settleRequest(ctx, now, g)
		a.noteErrors(now, g)
		g.noteSize(now)
	}
	a.deleteLongUnregistered(ctx, groups)
	health := a.health(groups, nodes)
	defer a.writeStatus(now, groups, health)
	if health.Halted {
		a.emptySince = nil // An unhealthy cluster restarts every node's timer.
		return fmt.Errorf("%d of %d nodes are unready: %w", health.Unready, health.Nodes, ErrSkipped)
	}
	a.deleteErrored(ctx, groups)
	if err := a.fixSizes(ctx, now, groups); err != nil {
		return err
	}
	a.scaleUp(ctx, now, groups, a.fit(now, groups, pending))
	a.scaleDown(ctx, now, groups)
	return nil
}
