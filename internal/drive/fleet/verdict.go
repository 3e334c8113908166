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
	until time.Time
}

// mayFallBack reports whether an increase of the group is likely to be one of several: it has
// not delivered since it last failed, or another group has just failed.
func (f *Fleet) mayFallBack(d *driver) bool {
	isFailing := query(d, func(now time.Time) bool { return d.failures.Summary(now).Run.Count > 0 })
	return isFailing || slices.ContainsFunc(f.all(), func(other *driver) bool {
		return other != d && query(other, func(now time.Time) bool { return now.Sub(other.failures.Summary(now).At) < timers.Loop })
	})
}

// expectVerdict follows an increase that succeeded during a fallback. The increase itself
// is not held: a shim that died meanwhile would make the autoscaler buy twice.
func (c *Connection) expectVerdict(d *driver) {
	until := time.Now().Add(timers.Verdict)
	c.update(func(s *session) { s.verdict = verdict{group: d, until: until} })
	d.locked(func(time.Time) { d.poll.hurryUntil = until })
	d.source.wakePoll.Send()
}

// awaitVerdict returns once the cloud has said yes or no, and well before the deadline.
func (c *Connection) awaitVerdict(ctx context.Context, s session) {
	d, until := s.verdict.group, s.verdict.until
	if d == nil {
		return
	}
	c.update(func(s *session) { s.verdict = verdict{} })
	await(ctx, s.inTime(until), func() bool { return !query(d, func(time.Time) bool { return d.core.Undecided(s.Caller) }) })
	d.locked(func(time.Time) { d.poll.hurryUntil = time.Time{} })
}

// inTime brings the end of a wait in Refresh forward, so that it is well within the caller's deadline.
func (s session) inTime(until time.Time) time.Time {
	if s.timeout == 0 {
		return until
	}
	return clock.Earlier(until, s.Refreshed.Add(s.timeout*7/10))
}
