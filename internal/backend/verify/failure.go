package verify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// launchError is a launch that the cloud refused or failed.
type launchError struct {
	*cloud.Failure
	// took counts from the sending of the write. atOnce says that the write itself was refused.
	took   time.Duration
	atOnce bool
}

func (e launchError) Error() string { return "the cloud launched no machine: " + e.Failure.Error() }

// tryFailure is the experiment for a group that cannot launch. It asks for one machine, so that
// the next increase still keeps to the two that were agreed.
func (r *run) tryFailure(ctx context.Context) error {
	err := r.grow(ctx, 1, 1)
	failed, hasFailed := errors.AsType[launchError](err)
	switch {
	case err == nil:
		return errors.New("the group launched a machine, so there is no failure to measure: see docs/verify.md for ways to break a group")
	case errors.Is(err, errTimedOut):
		r.report.measure(errorShows, false)
		return nil
	case !hasFailed:
		return err
	}
	r.report.measure(errorShows, true)
	if err := r.followFailure(ctx, failed, 1); err != nil {
		return err
	}
	if !r.backend.Traits().TriesOnce {
		return nil
	}
	return r.tryNextIncrease(ctx)
}

// followFailure reports a launch that failed, and what it left of the size that was asked for.
func (r *run) followFailure(ctx context.Context, failed launchError, asked int) error {
	r.Progress(failed.Error())
	found := r.report.launchFailed(failed)
	defer func() { found.Asked, found.SizeLeft = asked, r.group.Desired }()
	if !r.backend.Traits().TriesOnce || failed.atOnce {
		return nil
	}
	if err := r.awaitAftermath(ctx); err != nil {
		return err
	}
	switch {
	case r.group.Desired < asked:
		found.FailedVMs = rolledBack
	case len(r.live()) >= asked:
		found.FailedVMs = stay
	case len(r.seen) > len(r.live()):
		found.FailedVMs = vanish
	default:
		found.FailedVMs = neverListed
	}
	return nil
}

// awaitAftermath waits for the end of the operation, and then for as long as listings can lag.
func (r *run) awaitAftermath(ctx context.Context) error {
	if err := r.await(ctx, "the operation to end", r.Timing.Step, func() bool { return !r.group.Launching }); err != nil {
		return err
	}
	_, err := r.watch(ctx, "listings to show all that the operation did", r.Timing.Lag, func() bool { return false })
	return err
}

// tryNextIncrease adds one to a capacity that has a gap, and counts the VMs that Azure then tries.
func (r *run) tryNextIncrease(ctx context.Context) error {
	found := r.report.FailedLaunch
	if len(r.live()) >= r.group.Desired {
		found.NextIncrease = noGap
		return nil
	}
	before := len(r.seen)
	if err := r.resizeAndSee(ctx, machines); err != nil {
		return fmt.Errorf("making the next increase: %w", err)
	}
	if err := r.awaitAftermath(ctx); err != nil {
		return err
	}
	switch len(r.seen) - before {
	case 0:
		found.NextIncrease = cannotTell
	case 1:
		found.NextIncrease = leavesGap
	default:
		found.NextIncrease = fillsGap
	}
	return nil
}
