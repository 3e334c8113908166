package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

const (
	callTimeout = time.Minute
	// attempts is how often a write is sent that had no effect, and may pass later.
	attempts = 6
)

var errTimedOut = errors.New("it did not happen in time")

func (r *run) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	began := time.Now()
	reading := r.backend.Read(ctx, cloud.Grow, []string{r.Group})[0]
	if reading.Err != nil {
		return reading.Err
	}
	r.group, r.readAt = reading.Group, began
	for _, m := range r.group.Machines {
		r.seen[m.UID] = true
	}
	return nil
}

// await reads until done, which sees only fresh readings. A failed read is tried again.
func (r *run) await(ctx context.Context, what string, limit time.Duration, done func() bool) error {
	r.Progress("waiting for " + what)
	for deadline := time.Now().Add(limit); ; {
		err := r.read(ctx)
		switch {
		case err == nil && done():
			return nil
		case time.Now().After(deadline) && err != nil:
			return fmt.Errorf("waiting for %s: %w", what, err)
		case time.Now().After(deadline):
			return fmt.Errorf("waiting for %s: %w", what, errTimedOut)
		case wait.Sleep(ctx, r.Timing.Poll) != nil:
			return errors.New("interrupted")
		}
	}
}

// watch reports whether something happens within the limit.
func (r *run) watch(ctx context.Context, what string, limit time.Duration, happened func() bool) (bool, error) {
	err := r.await(ctx, what, limit, happened)
	if errors.Is(err, errTimedOut) {
		return false, nil
	}
	return err == nil, err
}

// awaitShown measures for how long reads fail to show the write that has just been accepted.
func (r *run) awaitShown(ctx context.Context, shown func() bool) error {
	accepted := time.Now()
	return r.await(ctx, "a read to show it", r.Timing.Step, func() bool {
		if !shown() {
			r.lagged(r.readAt.Sub(accepted))
			return false
		}
		r.lagged(0)
		return true
	})
}

func (r *run) lagged(by time.Duration) {
	r.lag = max(r.lag, by)
	r.report.measure(readLag, r.lag <= r.Timing.Lag).timed(r.lag, r.Timing.Lag)
}

// send lets a write finish although ctx ends, so that its outcome is known.
func (r *run) send(ctx context.Context, write func(context.Context) error) error {
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	err := write(ctx)
	effect := time.Now()
	if errors.Is(err, cloud.ErrAmbiguous) {
		effect = effect.Add(r.Timing.Effect)
	}
	if (err == nil || errors.Is(err, cloud.ErrAmbiguous)) && effect.After(r.lastEffect) {
		r.lastEffect = effect
	}
	return err
}

// write sends a write that serve would send too, and reports on its permission.
func (r *run) write(ctx context.Context, permission, what string, write func(context.Context) error) error {
	r.Progress(what)
	err := r.send(ctx, write)
	for attempt := 1; attempt < attempts && (errors.Is(err, cloud.ErrThrottled) || errors.Is(err, cloud.ErrConflict)); attempt++ {
		// If either fails, so does the next attempt, with a reason of its own.
		_ = wait.Sleep(ctx, r.Timing.Poll<<attempt)
		_ = r.read(ctx)
		err = r.send(ctx, write)
	}
	r.report.tried(permission, err)
	return err
}

func (r *run) resize(ctx context.Context, size int) error {
	return r.write(ctx, r.facts.Permissions.Resize, fmt.Sprintf("setting the size to %d", size), func(ctx context.Context) error {
		return r.backend.Resize(ctx, r.group, size)
	})
}

// resizeAndSee also waits until a read shows the size.
func (r *run) resizeAndSee(ctx context.Context, size int) error {
	if err := r.resize(ctx, size); err != nil {
		return err
	}
	return r.awaitShown(ctx, func() bool { return r.group.Desired == size })
}

func (r *run) protect(ctx context.Context, on bool, machines ...cloud.Machine) error {
	return r.write(ctx, r.facts.Permissions.Protect, fmt.Sprintf("setting protection to %t", on), func(ctx context.Context) error {
		return r.backend.(cloud.Protector).Protect(ctx, r.group, machines, on)
	})
}

func (r *run) remove(ctx context.Context, m cloud.Machine) error {
	return r.write(ctx, r.facts.Permissions.Delete, "deleting a machine by its ID", func(ctx context.Context) error {
		return r.backend.Delete(ctx, r.group, []cloud.Removal{{Machine: m, KeepSize: r.group.Desired == 0}})[0].Err
	})
}

// live returns the machines that are not being deleted.
func (r *run) live() []cloud.Machine {
	return slices.DeleteFunc(slices.Clone(r.group.Machines), func(m cloud.Machine) bool { return m.State == cloud.Leaving })
}

// now returns a machine as the latest reading shows it. One that it lacks has left.
func (r *run) now(m cloud.Machine) cloud.Machine {
	for _, listed := range r.group.Machines {
		if listed.ProviderID == m.ProviderID {
			return listed
		}
	}
	return cloud.Machine{State: cloud.Leaving}
}

// empty takes the group to no machines, by whichever writes are allowed. It then watches for as
// long as a read can lag, since the group may only seem empty.
func (r *run) empty(ctx context.Context) error {
	if r.lastEffect.IsZero() {
		return nil
	}
	r.Progress("emptying the group; a second Ctrl-C would leave its machines running")
	var (
		refusal   error
		nextWrite time.Time
	)
	err := r.await(ctx, "the group to be empty, and to stay so", 2*r.Timing.Step, func() bool {
		if r.group.Desired == 0 && len(r.live()) == 0 {
			return !r.group.Launching && r.readAt.After(r.lastEffect.Add(max(r.lag, r.Timing.Lag)+r.Timing.Pick))
		}
		if time.Now().After(nextWrite) {
			refusal = r.shrink(ctx)
			nextWrite = time.Now().Add(10 * r.Timing.Poll)
		}
		return false
	})
	if err != nil {
		return fmt.Errorf("%q MAY STILL HAVE MACHINES: set its size to 0, and delete any that stay: %w", r.Group, errors.Join(err, refusal))
	}
	return nil
}

func (r *run) shrink(ctx context.Context) (refusal error) {
	if r.group.Desired > 0 {
		refusal = r.resize(ctx, 0)
		if refusal == nil {
			return nil
		}
	}
	for _, m := range r.live() {
		err := r.remove(ctx, m)
		if err != nil && m.Protected {
			err = r.protect(ctx, false, m)
		}
		refusal = errors.Join(refusal, err)
	}
	return refusal
}
