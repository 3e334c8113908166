package group

import (
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

// unreadableAfter failed reads in a row, the next is taken to fail too. One alone is no reason to send
// the autoscaler to another group.
const unreadableAfter = 2

func (g *Group) isUnreadable() bool { return g.failedReads >= unreadableAfter }

// withoutRefusals offers no room while an increase would only be refused (rule "no empty offers").
// The autoscaler then neither backs off nor waits, and asks as soon as there is room again.
func (g *Group) withoutRefusals(now time.Time, b placeholder.Bounds, target int) placeholder.Bounds {
	if g.isUnreadable() || g.last.Frozen != "" || now.Before(g.last.ThrottledUntil) {
		return withoutRoom(b, target)
	}
	return b
}

// withoutRoom lowers the maximum to the target, and the minimum with it if need be.
func withoutRoom(b placeholder.Bounds, target int) placeholder.Bounds {
	b.Min = min(b.Min, target)
	b.Max = min(b.Max, target)
	return b
}
