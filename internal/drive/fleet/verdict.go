package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// A group is polled verdictPace times as often while a loop waits for it.
const verdictPace = 6

// verdict is an increase whose outcome the client's next loop is to wait for (rule "the
// verdict"). From 1.35 that loop starts at once, and the one after it a whole scan interval
// later, so each sold-out group would cost an interval.
type verdict struct {
	group *driver
	// since is the start of the loop that made the increase.
	since, until time.Time
}

// mayFallBack reports whether the verdict on an increase of the group is worth waiting for.
func (f *Fleet) mayFallBack(d *driver, delta int) bool {
	return f.followsFailure(d) || f.holdsUpNobody(d, delta)
}

// holdsUpNobody reports whether the next loop has nothing to do unless the increase fails, and could then
// buy elsewhere: every pending pod fits this group, and another that can grow.
func (f *Fleet) holdsUpNobody(d *driver, delta int) bool {
	view, err := f.cluster.view()
	if err != nil {
		return false
	}
	all := f.prospects()
	i := slices.IndexFunc(all, func(p prospect) bool { return p.ID == d.id })
	if i < 0 {
		return false
	}
	own := all[i]
	others := slices.DeleteFunc(slices.Clone(all), func(p prospect) bool { return p.ID == d.id || p.CannotGrow != "" })
	pods := 0
	for _, crowd := range view.Pending() {
		switch {
		case crowd.Fits(own.templates) && fitsAny(crowd, others):
			pods += crowd.Count
		case fitsAny(crowd, all):
			return false
		default:
			// No loop can help a pod that fits no group.
		}
	}
	// The maximum may have cut the increase short, and the next loop then buys the rest elsewhere.
	mayBeCutShort := own.Target+delta >= own.Max && pods > delta
	return pods > 0 && !mayBeCutShort
}

// followsFailure reports whether an increase of the group is likely to be one of several: it has
// not delivered since it last failed, or another group has just failed.
func (f *Fleet) followsFailure(d *driver) bool {
	isFailing := query(d, func(now time.Time) bool { return d.failures.Summary(now).Run.Count > 0 })
	return isFailing || slices.ContainsFunc(f.all(), func(other *driver) bool {
		return other != d && query(other, func(now time.Time) bool { return now.Sub(other.failures.Summary(now).At) < timers.Loop })
	})
}

// expectVerdict follows an increase that succeeded, and may fall back. The increase itself
// is not held: a shim that died meanwhile would make the autoscaler buy twice.
func (c *Connection) expectVerdict(d *driver) {
	until := time.Now().Add(timers.Verdict)
	c.update(func(s *session) { s.verdict = verdict{group: d, since: s.Refreshed, until: until} })
	d.locked(func(time.Time) { d.poll.hurryUntil = until })
	d.source.wakePoll.Send()
}

// awaitVerdict returns once the cloud has said yes or no or a new pod is pending, and well before the deadline.
func (c *Connection) awaitVerdict(ctx context.Context, s session) {
	d, until := s.verdict.group, s.verdict.until
	if d == nil {
		return
	}
	c.update(func(s *session) { s.verdict = verdict{} })
	await(ctx, s.inTime(until), func() bool {
		undecided := query(d, func(time.Time) bool { return d.core.Undecided(s.Caller) })
		return !undecided || c.fleet.hasNewPod(s.verdict.since)
	})
	d.locked(func(time.Time) { d.poll.hurryUntil = time.Time{} })
}

// hasNewPod reports whether a pod has become pending since the given time. The wait would hold it up.
func (f *Fleet) hasNewPod(since time.Time) bool {
	view, err := f.cluster.view()
	return err == nil && view.PendingAt().After(since)
}

// inTime brings the end of a wait in Refresh forward, so that it is well within the caller's deadline.
func (s session) inTime(until time.Time) time.Time {
	if s.timeout == 0 {
		return until
	}
	return clock.Earlier(until, s.Refreshed.Add(s.timeout*7/10))
}
