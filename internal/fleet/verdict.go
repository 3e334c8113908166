package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// fallingBackFor is how long after a failure the autoscaler is taken to be looking for
	// a group that works.
	fallingBackFor = time.Minute
	// verdictWithin is the longest that a loop is held after an increase. It is less than
	// the default scan interval, which is what the hold saves.
	verdictWithin = 8 * time.Second
	// The group is polled verdictPace times as often meanwhile.
	verdictPace = 5
)

// verdict is an increase whose outcome the client's next loop is to wait for (rule "the
// verdict"). From 1.35 that loop starts at once, and the one after it a whole scan interval
// later, so each sold-out group would cost an interval.
type verdict struct {
	group *group
	until time.Time
}

// fallingBack reports whether another group than g has failed lately.
func (f *Fleet) fallingBack(g *group) bool {
	return slices.ContainsFunc(f.all(), func(other *group) bool {
		return other != g && query(other, func(now time.Time) bool { return now.Sub(other.lastFailure.At) < fallingBackFor })
	})
}

// expectVerdict follows an increase that succeeded during a fallback. The increase itself
// is not held: a shim that died meanwhile would make the autoscaler buy twice.
func (c *Connection) expectVerdict(g *group) {
	until := time.Now().Add(verdictWithin)
	c.update(func(s *session) { s.verdict = verdict{group: g, until: until} })
	g.locked(func(time.Time) { g.poll.hurryUntil = until })
	c.fleet.wakePoll.send()
}

// awaitVerdict returns once the cloud has said yes or no, and well before the deadline.
func (c *Connection) awaitVerdict(ctx context.Context, s session) {
	const checkEvery = 50 * time.Millisecond
	g, until := s.verdict.group, s.verdict.until
	if g == nil {
		return
	}
	c.update(func(s *session) { s.verdict = verdict{} })
	if s.timeout > 0 {
		until = clock.Earlier(until, s.Refreshed.Add(s.timeout*7/10))
	}
	undecided := func(now time.Time) bool { return now.Before(until) && g.ledger.Undecided(s.Caller) }
	for query(g, undecided) {
		if clock.Sleep(ctx, checkEvery) != nil {
			break
		}
	}
	g.locked(func(time.Time) { g.poll.hurryUntil = time.Time{} })
}
