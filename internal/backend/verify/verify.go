// Package verify tries every write on an empty sandbox group of a real cloud, and measures
// what scaleshim assumes of that cloud. It uses the backend alone, and none of the core.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/sandbox"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// machines is how many the group is grown to.
const machines = 2

// Timing has the bounds of the fault model that are measured, and the pace of a run.
type Timing struct {
	// Lag is how long a read may lag, Pick how long AWS may take to choose a victim, and Effect how
	// long a write whose reply was lost may take.
	Lag, Pick, Effect time.Duration
	// Poll is the pause between reads, and Step the longest wait for one change.
	Poll, Step time.Duration
}

// TimingOf returns that of docs/guarantees.md, at a pace that the cloud's limits allow.
func TimingOf(cloudName string) Timing {
	if cloudName == "azure" {
		return Timing{Lag: 4 * time.Minute, Effect: timers.Effect, Poll: 5 * time.Second, Step: 15 * time.Minute}
	}
	return Timing{Lag: 10 * time.Second, Pick: timers.Pick, Effect: timers.Effect, Poll: time.Second, Step: 10 * time.Minute}
}

// Options say what to verify.
type Options struct {
	Group  string
	Timing Timing
	// CannotLaunch says that the group is broken on purpose. Its failure is then what is measured.
	CannotLaunch bool
	// Confirm is shown the cost. Nothing is written if it returns an error.
	Confirm func(ctx context.Context, cost string) error
	// Progress is told of each step, in words that may name the account's resources.
	Progress func(string)
}

// run is one verification.
type run struct {
	Options
	backend sandbox.Backend
	facts   sandbox.Facts
	report  *Report
	// group is the latest reading, and readAt when that read began.
	group  cloud.Group
	readAt time.Time
	// seen has the UID of every machine that a reading has shown.
	seen map[string]bool
	// lag is the longest that a read has been seen to lag.
	lag time.Duration
	// lastEffect is the latest time at which a write can take effect, or zero if none was sent.
	lastEffect time.Time
}

// Run returns no report if it wrote nothing because the group is unfit or the user said no.
// Otherwise it empties the group again, even if ctx ends, and the error says why it stopped early.
func Run(ctx context.Context, backend sandbox.Backend, options Options) (*Report, error) {
	r := &run{Options: options, backend: backend, seen: make(map[string]bool)}
	if _, err := backend.List(ctx); err != nil {
		return nil, err
	}
	if err := r.checkSandbox(ctx); err != nil {
		return nil, err
	}
	if err := r.Confirm(ctx, r.cost(ctx)); err != nil {
		return nil, err
	}
	// The question may have stood for hours.
	if err := r.checkSandbox(ctx); err != nil {
		return nil, err
	}
	r.report = newReport(backend.Traits().Name, r.facts, r.CannotLaunch)
	experiment := r.tryWrites
	if r.CannotLaunch {
		experiment = r.tryFailure
	}
	stopped := experiment(ctx)
	r.report.Finished = stopped == nil
	leftOver := r.empty(context.WithoutCancel(ctx))
	r.report.LeftEmpty = leftOver == nil
	return r.report, errors.Join(stopped, leftOver)
}

func (r *run) checkSandbox(ctx context.Context) (err error) {
	r.facts, err = r.backend.Sandbox(ctx, r.Group)
	if err != nil {
		return err
	}
	if err := sandbox.CheckTags(r.facts.Tags); err != nil {
		return fmt.Errorf("%q cannot be the sandbox: %w", r.Group, err)
	}
	if obstacle := r.facts.Obstacle; obstacle != "" {
		return fmt.Errorf("%q cannot be the sandbox: %s", r.Group, obstacle)
	}
	switch err := r.read(ctx); {
	case err != nil:
		return err
	case r.group.Desired > 0 || len(r.group.Machines) > 0:
		return fmt.Errorf("%q has a size of %d and %d machines: verify deletes every machine, so it needs an empty group",
			r.Group, r.group.Desired, len(r.group.Machines))
	case r.group.Min > 0 || r.group.Max < machines:
		return fmt.Errorf("%q may have %d to %d machines: allow 0 to %d", r.Group, r.group.Min, r.group.Max, machines)
	}
	return nil
}

// cost does without a price or a machine size that cannot be read in time.
func (r *run) cost(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	shape, _ := r.backend.Shape(ctx, r.group)
	cost := fmt.Sprintf("This runs up to %d machines (%s) in %q, and deletes them again. Expect that to take up to 30 minutes.",
		machines, cmp.Or(shape.InstanceType, "of unknown size"), r.Group)
	if pricer, able := r.backend.(cloud.Pricer); able && pricer.LooksUpPrices() {
		if price, err := pricer.Price(ctx, r.group); err == nil {
			return cost + fmt.Sprintf(" At list price both cost %.2f an hour, plus disks and licences.", machines*max(price.OnDemand, price.Spot))
		}
	}
	return cost + " You pay for that time, at a price that could not be looked up."
}
