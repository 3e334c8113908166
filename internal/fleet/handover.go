package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// currentFor is how old a listing may be and still show a new autoscaler everything
	// that another, through another shim, has bought.
	currentFor = 3 * time.Second
	// Its first Refresh waits up to relistWait for a newer one, and no group may grow for
	// up to viewWait.
	relistWait = time.Second
	viewWait   = time.Minute
	// quietLoops without an increase show that it wants no more of what is in flight.
	quietLoops = 2
)

// handover is a client's start among capacity in flight that is not its own (rule "the
// handover"). Each target is shown without that capacity, and each maximum as the true
// target. So the client can ask only for what is already coming, and adopts it.
type handover struct {
	active bool
	// admissions is the Fleet's count as of the last start. The client also knows nothing
	// of a group that it has not been shown before.
	admissions uint64
	startedAt  time.Time
	// lastBusy is the last loop that had an increase, or could not have had one.
	lastBusy uint64
}

// followHandover starts or ends the handover, at the start of a loop.
func (c *Connection) followHandover(ctx context.Context, s session) {
	f, h := c.fleet, s.handover
	if admissions := f.admissions.Load(); s.Loop == 1 || admissions != h.admissions {
		h = handover{active: true, admissions: admissions, startedAt: s.Refreshed, lastBusy: s.Loop - 1}
		if s.Loop == 1 && !f.isLeading(s.Refreshed) {
			f.awaitCurrentView(ctx, s.Refreshed)
		} else {
			h.startedAt = time.Time{} // The view is as good as it gets.
		}
	}
	switch {
	case !h.active:
		return
	case s.Refreshed.Sub(h.startedAt) < viewWait && !f.viewIsCurrent(h.startedAt):
		h.lastBusy = s.Loop
	case s.Loop > h.lastBusy+quietLoops:
		h.active = false
	default:
		h.active = slices.ContainsFunc(f.all(), func(g *group) bool {
			return query(g, func(now time.Time) bool { return g.ledger.Adoptable(now, g.callerFor(s.Caller)) > 0 })
		})
	}
	c.update(func(s *session) { s.handover = h })
}

func (c *Connection) noteIncrease() { c.update(func(s *session) { s.handover.lastBusy = s.Loop }) }

func (f *Fleet) viewIsCurrent(at time.Time) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return at.Sub(f.listing.completeAt) < currentFor
}

// awaitCurrentView has the groups listed again, as a standby's view may be a minute old.
func (f *Fleet) awaitCurrentView(ctx context.Context, now time.Time) {
	f.mu.RLock()
	ended := f.listing.ended
	f.mu.RUnlock()
	if !f.viewIsCurrent(now) {
		f.wakeList.send()
		_ = clock.SleepOr(ctx, relistWait, ended)
	}
}
