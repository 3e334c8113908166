package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// handover is a group.Handover, with what it takes to know when it starts and ends.
type handover struct {
	group.Handover
	// admissions is the Fleet's count as of the last start. The client also knows nothing
	// of a group that it has not been shown before.
	admissions uint64
	// startedAt is zero unless a listing is needed to show what another autoscaler has bought.
	startedAt time.Time
}

// followHandover starts or ends the handover, at the start of a loop. No group may grow until
// it is known what every group has in flight, or for timers.Loop.
func (c *Connection) followHandover(ctx context.Context, s session) {
	f, h := c.fleet, s.handover
	if admissions := f.admissions.Load(); s.Loop == 1 || admissions != h.admissions {
		h = handover{Handover: group.BeginHandover(s.Loop), admissions: admissions}
	}
	if s.Loop == 1 && !f.isLeading(s.Refreshed) {
		h.startedAt = s.Refreshed
		f.awaitCurrentView(ctx, s)
	}
	mayBeBooting := func(d *driver) bool {
		return query(d, func(now time.Time) bool { return d.core.MayBeBooting(now, s.Caller) })
	}
	holds := func() bool {
		return h.Active && s.Refreshed.Sub(h.startedAt) < timers.Loop && (!f.viewIsCurrent(h.startedAt) || slices.ContainsFunc(f.all(), mayBeBooting))
	}
	// Only the caller's Nodes tell which groups are worth a closer look. A new autoscaler shows them
	// before its first Refresh.
	if (s.Loop > 1 || c.hasShownNodes.Load()) && f.pollUnclear() && s.Loop <= 2 {
		await(ctx, s.inTime(s.Refreshed.Add(timers.Jitter)), func() bool { return !holds() })
	}
	h.Follow(s.Loop, holds(), func() bool {
		return slices.ContainsFunc(f.all(), func(d *driver) bool {
			return query(d, func(now time.Time) bool { return d.core.Adoptable(now, s.Caller) > 0 })
		})
	})
	c.update(func(s *session) { s.handover = h })
}

func (f *Fleet) viewIsCurrent(at time.Time) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return at.Sub(f.listing.completeAt) < timers.Jitter
}

// awaitCurrentView has the groups listed again, as a standby's view may be a minute old.
func (f *Fleet) awaitCurrentView(ctx context.Context, s session) {
	f.mu.RLock()
	ended := f.listing.ended
	f.mu.RUnlock()
	if !f.viewIsCurrent(s.Refreshed) {
		f.wakeList.Send()
		_ = wait.SleepOr(ctx, time.Until(s.inTime(s.Refreshed.Add(timers.Jitter))), ended)
	}
}

// pollUnclear has the groups read that need it, and reports whether there are any.
func (f *Fleet) pollUnclear() (found bool) {
	for _, d := range f.all() {
		if query(d, d.core.Unclear) {
			d.locked(func(time.Time) { d.poll.once, found = true, true })
			f.wakePoll.Send()
		}
	}
	return found
}
