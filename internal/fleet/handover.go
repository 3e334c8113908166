package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/internal/group"
	"github.com/scaleshim/scaleshim/internal/timers"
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
// every group has been read, or for timers.Loop.
func (c *Connection) followHandover(ctx context.Context, s session) {
	f, h := c.fleet, s.handover
	if admissions := f.admissions.Load(); s.Loop == 1 || admissions != h.admissions {
		h = handover{Handover: group.BeginHandover(s.Loop), admissions: admissions}
	}
	if s.Loop == 1 && !f.isLeading(s.Refreshed) {
		h.startedAt = s.Refreshed
		f.awaitCurrentView(ctx, s.Refreshed)
	}
	unread := h.Active && s.Refreshed.Sub(h.startedAt) < timers.Loop && !f.viewIsCurrent(h.startedAt)
	h.Follow(s.Loop, unread, func() bool {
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
func (f *Fleet) awaitCurrentView(ctx context.Context, now time.Time) {
	f.mu.RLock()
	ended := f.listing.ended
	f.mu.RUnlock()
	if !f.viewIsCurrent(now) {
		f.wakeList.Send()
		_ = clock.SleepOr(ctx, timers.Moment, ended)
	}
}
