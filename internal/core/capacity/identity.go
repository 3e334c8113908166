package capacity

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// A provider ID can pass to a new machine: Azure uses its IDs again, and an instance can return
// from a warm pool. This file alone decides whether a machine is the same one. The other parts of
// a group go by supply.Member.Life.

// isSameMachine reports whether a listed machine is the one that an identity names. Another UID
// shows a new machine, and so does a launch after the identity's.
func isSameMachine(id supply.Identity, listed cloud.Machine) bool {
	hasOtherUID := id.UID != "" && listed.UID != "" && id.UID != listed.UID
	return !hasOtherUID && !listed.Launched.After(id.Launched)
}

// isReplacedBy reports whether a listing has a new machine under the member's ID.
func (m *member) isReplacedBy(listed cloud.Machine) bool {
	id := m.identity()
	if !m.isOmitted() {
		// It has been there all along, so a later date only means that its launch has been looked up.
		id.Launched = listed.Launched
		return !isSameMachine(id, listed)
	}
	// Its date may not have been known, but it was launched before it was last listed.
	id.Launched = m.listedAt.Add(timers.Jitter)
	// With a failure, that state may be all that is left of a parked machine's start.
	isCreatedAgain := listed.State == cloud.Creating && listed.Failure == nil && m.State != cloud.Creating
	return isCreatedAgain || !isSameMachine(id, listed)
}

// isNewLife reports whether a reading that began at that time has a new machine under the member's ID.
func (c *Capacity) isNewLife(began time.Time, m *member, listed cloud.Machine) bool {
	if m.isReplacedBy(listed) {
		return true
	}
	if !m.left || listed.State == cloud.Leaving || !began.After(m.staleUntil) {
		return false
	}
	// It had left, and is live in a reading too late to be stale. It is the same machine only if
	// the cloud has dropped our delete.
	order := c.orders.Find(m.key)
	deleteWasDropped := c.habits.DeletesInOwnTime && order != nil && order.Stage == removal.Accepted
	return !deleteWasDropped
}
