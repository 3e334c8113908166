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
	// unread are the sources that may have capacity in flight which has not been read yet.
	unread []*source
}

// leavesBehind reports whether the handover has ended for the other sources, and not for this one.
func (h handover) leavesBehind(s *source) bool { return !h.Active && slices.Contains(h.unread, s) }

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
	holdsAll := func() bool {
		// A source that was not waited for is followed on its own, after the handover has ended.
		if h.Active {
			h.unread = f.sources
		}
		h.unread = h.stillUnread(s)
		return f.waitsFor(h.unread, s.Refreshed.Sub(h.startedAt))
	}
	// Only the caller's Nodes tell which groups are worth a closer look. A new autoscaler shows them
	// before its first Refresh.
	if (s.Loop > 1 || c.hasShownNodes.Load()) && f.pollUnclear() && s.Loop <= 2 {
		await(ctx, s.inTime(s.Refreshed.Add(timers.Jitter)), func() bool { return !holdsAll() })
	}
	held := holdsAll()
	h.Follow(s.Loop, held, func() bool {
		return slices.ContainsFunc(f.all(), func(d *driver) bool {
			return query(d, func(now time.Time) bool { return d.core.Adoptable(now, s.Caller) > 0 && !d.source.isDown(now) })
		})
	})
	c.update(func(s *session) { s.handover = h })
}

func (h handover) stillUnread(s session) (unread []*source) {
	if s.Refreshed.Sub(h.startedAt) >= timers.Loop {
		return nil
	}
	mayBeBooting := func(d *driver) bool {
		return query(d, func(now time.Time) bool { return d.core.MayBeBooting(now, s.Caller) })
	}
	for _, source := range h.unread {
		if !source.viewIsCurrent(h.startedAt) || slices.ContainsFunc(source.all(), mayBeBooting) {
			unread = append(unread, source)
		}
	}
	return unread
}

// waitsFor reports whether the unread sources keep all groups from growing. Capacity on its way to
// one source could otherwise be bought again in another. But one that is down or slow must not stall the rest.
func (f *Fleet) waitsFor(unread []*source, waited time.Duration) bool {
	if len(unread) == len(f.sources) {
		return true
	}
	mayAnswer := func(s *source) bool { return !s.isDown(time.Now()) }
	return waited < timers.Call && slices.ContainsFunc(unread, mayAnswer)
}

func (s *source) viewIsCurrent(at time.Time) bool {
	s.fleet.mu.RLock()
	defer s.fleet.mu.RUnlock()
	return at.Sub(s.listing.completeAt) < timers.Jitter
}

// awaitCurrentView has the groups listed again, as a standby's view may be a minute old.
func (f *Fleet) awaitCurrentView(ctx context.Context, s session) {
	var listings []chan struct{}
	for _, source := range f.sources {
		f.mu.RLock()
		ended := source.listing.ended
		f.mu.RUnlock()
		if !source.viewIsCurrent(s.Refreshed) && !source.isDown(s.Refreshed) {
			source.wakeList.Send()
			listings = append(listings, ended)
		}
	}
	for _, ended := range listings {
		_ = wait.SleepOr(ctx, time.Until(s.inTime(s.Refreshed.Add(timers.Jitter))), ended)
	}
}

// pollUnclear has the groups read that need it, and reports whether there are any.
func (f *Fleet) pollUnclear() (found bool) {
	for _, d := range f.all() {
		if query(d, d.core.Unclear) {
			d.pollOnce()
			found = true
		}
	}
	return found
}
