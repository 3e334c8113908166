package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// tryWrites goes on after a denied write, since the other permissions are still worth knowing.
func (r *run) tryWrites(ctx context.Context) error {
	before := r.group.Version
	if err := r.grow(ctx, machines, machines); err != nil {
		if failed, hasFailed := errors.AsType[launchError](err); hasFailed {
			err = errors.Join(err, r.followFailure(ctx, failed, machines))
		}
		return err
	}
	first, second := r.live()[0], r.live()[1]
	steps := []func() error{
		func() error { return r.tryStaleWrite(ctx, before) },
		func() error { return r.tryParking(ctx, first) },
		func() error { return r.tryLowering(ctx, second) },
	}
	if r.facts.Permissions.Protect != "" {
		r.checkLaunchCause()
		steps = []func() error{
			func() error { return r.tryFlags(ctx, first, second) },
			func() error { return r.timePick(ctx, first, second) },
		}
	}
	for _, step := range append(steps, func() error { return r.tryDelete(ctx) }) {
		if err := step(); errors.Is(err, cloud.ErrDenied) {
			r.Progress(err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}

// grow sets the size, and waits until the wanted number of machines run. If the cloud says why they
// will not, the error is a launchError.
func (r *run) grow(ctx context.Context, size, want int) error {
	var earlier string
	if r.group.Failure != nil {
		earlier = r.group.Failure.ID
	}
	sent := time.Now()
	if err := r.resize(ctx, size); err != nil {
		if refusal, hasReason := errors.AsType[*cloud.Failure](err); hasReason && !errors.Is(err, cloud.ErrDenied) {
			return launchError{Failure: refusal, took: time.Since(sent), atOnce: true}
		}
		return err
	}
	newFailure := func() *cloud.Failure {
		for _, m := range append(r.live(), cloud.Machine{Failure: r.group.Failure}) {
			if m.Failure != nil && m.Failure.ID != earlier {
				return m.Failure
			}
		}
		return nil
	}
	// A cloud that rolls the size back may never show it.
	if err := r.awaitShown(ctx, func() bool { return r.group.Desired == size || newFailure() != nil }); err != nil {
		return err
	}
	var (
		failure *cloud.Failure
		// idle is since when the cloud has said that it is done, and short how long it then listed too few.
		idle  time.Time
		short time.Duration
	)
	err := r.await(ctx, "the machines to run", r.Timing.Step, func() bool {
		if failure = newFailure(); failure != nil {
			return true
		}
		live := r.live()
		switch {
		case r.group.Launching || r.group.Filling > 0:
			idle = time.Time{}
		case idle.IsZero():
			idle = r.readAt
		case len(live) < want:
			short = r.readAt.Sub(idle)
		}
		return !idle.IsZero() && len(live) >= want && !slices.ContainsFunc(live, func(m cloud.Machine) bool { return m.State != cloud.Running })
	})
	switch {
	case err != nil:
		return err
	case failure != nil:
		return launchError{Failure: failure, took: time.Since(sent)}
	}
	r.lagged(short)
	return nil
}

// checkLaunchCause is for the repair, which makes room only for launches that the record gives that cause.
func (r *run) checkLaunchCause() {
	isUndated := func(m cloud.Machine) bool { return m.Launched.IsZero() }
	if r.group.LaunchesUnread || slices.ContainsFunc(r.live(), isUndated) {
		return // There is no record to judge.
	}
	r.report.measure(launchCause, !slices.ContainsFunc(r.live(), func(m cloud.Machine) bool { return !m.FilledGap }))
}

// tryFlags flags, reads and then lowers the size, as serve does.
func (r *run) tryFlags(ctx context.Context, both ...cloud.Machine) error {
	if err := r.protect(ctx, true, both...); err != nil {
		return err
	}
	shown, err := r.watch(ctx, "a read to show the flags", 3*r.Timing.Lag, func() bool { return r.now(both[0]).Protected && r.now(both[1]).Protected })
	if err != nil {
		return err
	}
	if !shown {
		r.Progress("no read shows the flags, so serve would never lower this group")
	}
	if err := r.resizeAndSee(ctx, 1); err != nil {
		return err
	}
	picked, err := r.watch(ctx, "AWS to end a protected machine, which it should not", 3*r.Timing.Pick+r.lag, func() bool {
		return len(r.live()) < machines
	})
	if err != nil {
		return err
	}
	r.report.measure(flagBinds, shown && !picked)
	if picked {
		return nil
	}
	if err := r.resizeAndSee(ctx, machines); err != nil {
		return err
	}
	if err := r.protect(ctx, false, both[1]); err != nil {
		return err
	}
	return r.awaitShown(ctx, func() bool { return !r.now(both[1]).Protected })
}

// timePick makes a surplus in a group that has a machine without a flag.
func (r *run) timePick(ctx context.Context, first, second cloud.Machine) error {
	if len(r.live()) < machines || r.now(second).Protected {
		return nil
	}
	flagged := r.now(first).Protected
	if err := r.resize(ctx, 1); err != nil {
		return err
	}
	accepted, took := time.Now(), time.Duration(0)
	picked, err := r.watch(ctx, "AWS to pick a machine", r.Timing.Step, func() bool {
		if len(r.live()) < machines {
			return true
		}
		took = max(r.readAt.Sub(accepted)-r.lag, 0)
		return false
	})
	if err != nil {
		return err
	}
	r.report.measure(pickTime, picked && took <= r.Timing.Pick).timed(took, r.Timing.Pick)
	if flagged && r.now(first).State == cloud.Leaving {
		r.report.measure(flagBinds, false)
	}
	return nil
}

// tryStaleWrite asks for the size that the set has, so it does no harm if Azure takes it.
func (r *run) tryStaleWrite(ctx context.Context, version string) error {
	r.Progress("writing the size with an old ETag")
	stale := r.group
	stale.Version = version
	err := r.send(ctx, func(ctx context.Context) error { return r.backend.Resize(ctx, stale, stale.Desired) })
	if err != nil && !errors.Is(err, cloud.ErrConflict) {
		return err
	}
	r.report.measure(ifMatch, err != nil)
	return r.await(ctx, "the set to be idle", r.Timing.Step, func() bool { return !r.group.Launching })
}

func (r *run) tryParking(ctx context.Context, m cloud.Machine) error {
	if r.facts.Permissions.Park == "" {
		return nil
	}
	parker := r.backend.(cloud.Parker)
	err := r.write(ctx, r.facts.Permissions.Park, "parking a machine", func(ctx context.Context) error {
		return parker.Park(ctx, r.group, []cloud.Removal{{Machine: m}})[0].Err
	})
	if err != nil {
		return err
	}
	if err := r.await(ctx, "it to be deallocated", r.Timing.Step, func() bool { return r.now(m).Parking.Power == cloud.Deallocated }); err != nil {
		return err
	}
	err = r.write(ctx, r.facts.Permissions.Start, "starting it", func(ctx context.Context) error {
		return parker.Start(ctx, r.group, []cloud.Machine{r.now(m)})
	})
	if err != nil {
		return err
	}
	return r.await(ctx, "it to start or to fail", r.Timing.Step, func() bool { return r.now(m).Parking.Power != cloud.Starting })
}

// tryLowering takes a scale set to one machine. In a Flexible set it first deletes a machine behind
// the set's back. The other one then stays if a capacity is a total, and goes if it is a difference.
func (r *run) tryLowering(ctx context.Context, m cloud.Machine) error {
	one := func() bool { return len(r.live()) < machines }
	if r.facts.DeleteAlone == nil {
		if err := r.resizeAndSee(ctx, 1); err != nil {
			return err
		}
		return r.await(ctx, "a machine to go", r.Timing.Step, one)
	}
	r.Progress("deleting a VM without telling the set, to leave a gap")
	if err := r.send(ctx, func(ctx context.Context) error { return r.facts.DeleteAlone(ctx, m) }); err != nil {
		return err
	}
	if err := r.await(ctx, "it to go", r.Timing.Step, func() bool { return len(r.group.Machines) < machines }); err != nil {
		return err
	}
	if r.group.Desired < machines {
		r.Progress("the capacity followed, so there is no gap to try a write on")
		return nil
	}
	if err := r.resizeAndSee(ctx, 1); err != nil {
		return err
	}
	lost, err := r.watch(ctx, "Azure to delete the other VM, if it is going to", r.Timing.Lag, func() bool { return len(r.live()) == 0 })
	if err != nil {
		return err
	}
	// scaleshim lowers a Flexible set only when it is empty, which is safe either way.
	r.report.measure(flexibleCapacity, true).Found = map[bool]string{false: "a total", true: "a difference"}[lost]
	return nil
}

// tryDelete is one plain call, as in a scale-down. The machine has no flag, and the size must follow.
func (r *run) tryDelete(ctx context.Context) error {
	if len(r.live()) == 0 {
		if err := r.grow(ctx, r.group.Desired+1, 1); err != nil {
			return err
		}
	}
	m := r.live()[0]
	if m.Protected {
		if err := r.protect(ctx, false, m); err != nil && !errors.Is(err, cloud.ErrDenied) {
			return err
		}
	}
	before := r.group.Desired
	if err := r.remove(ctx, m); err != nil {
		return err
	}
	if err := r.await(ctx, "it to go", r.Timing.Step, func() bool { return r.now(m).State == cloud.Leaving }); err != nil {
		return err
	}
	// Azure may lower the capacity only once the VM has gone.
	if _, err := r.watch(ctx, "the size to follow", r.Timing.Step, func() bool { return r.group.Desired < before }); err != nil {
		return err
	}
	r.report.measure(deleteLowers, r.group.Desired == before-1)
	return nil
}
