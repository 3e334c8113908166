package capacity

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// accept is for a delete that the cloud has taken on.
func (c *Capacity) accept(now time.Time, m *member, order *removal.Order) {
	c.leave(now, m)
	order.Stage = removal.Accepted
	order.Promised = true
	order.ShowsBy = now.Add(c.habits.Lag())
	c.outcomes = append(c.outcomes, supply.Outcome{Machine: m.key})
}

// closeOrder is for a machine that is no member. Whoever wanted it to go has had their wish.
func (c *Capacity) closeOrder(key string) {
	order := c.orders.Find(key)
	if order == nil || order.Unmatched {
		return
	}
	c.orders.Close(key)
	if order.Stage != removal.Accepted {
		c.outcomes = append(c.outcomes, supply.Outcome{Machine: key})
	}
}

// matchOrders answers new orders for machines that have left already, and ties the others
// to their members.
func (c *Capacity) matchOrders(now time.Time) {
	if c.orders.IsEmpty() {
		return
	}
	for _, o := range c.orders.All() {
		switch m := c.roster.byKey[o.Machine.Key]; {
		case o.Unmatched:
			c.matchInherited(o, m)
		case m == nil:
			c.closeOrder(o.Machine.Key)
		case m.left && o.Stage == removal.Accepted && o.Way == removal.End:
			// It stays for as long as the member does, since the cloud could drop it.
		case m.left && !c.turns.IsWriting():
			o.Way = removal.End
			c.accept(now, m, o)
		default:
			o.Machine = m.identity()
		}
	}
}

// matchInherited looks for the machine of a predecessor's promise. m is nil if there is no such member.
func (c *Capacity) matchInherited(o *removal.Order, m *member) {
	switch {
	case m != nil && isSameMachine(o.Machine, m.Machine):
		o.Unmatched = false
		o.ShowsBy = c.showsBy(c.readAt)
	case m != nil:
		// Its ID has passed to a new machine, which nobody has named.
		c.orders.Close(o.Machine.Key)
	case o.ShowsBy.IsZero():
		// One listing that lacks it proves nothing.
		o.ShowsBy = c.readAt.Add(timers.Omission)
	case !c.readAt.Before(o.ShowsBy):
		c.orders.Close(o.Machine.Key)
	}
}

// followOrders learns from the last reading what became of the deletes that were sent.
func (c *Capacity) followOrders() {
	deleting := false
	for _, o := range c.orders.All() {
		m := c.roster.byKey[o.Machine.Key]
		if o.Unmatched {
			c.matchInherited(o, m)
		}
		if m == nil || o.Unmatched || o.Way != removal.End {
			continue
		}
		c.followOrder(o, m)
		deleting = deleting || (o.Stage != removal.Wanted && !c.readAt.After(o.ShowsBy))
	}
	if !deleting && c.doubt.deletesDue > 0 {
		// The size has not fallen as it should have. Someone may have raised it by as much.
		c.doubt.deletesDue = 0
		c.doubt.begin(c.readAt)
	}
}

func (c *Capacity) followOrder(o *removal.Order, m *member) {
	hasHadNoEffect := m.DeleteDropped || c.readAt.After(o.ShowsBy)
	isListedLive := !m.isOmitted() && m.State != cloud.Leaving
	switch {
	case m.left && o.Stage != removal.Accepted:
		if placeStays := o.Stage == removal.Wanted || !o.Decrements; placeStays {
			// Nobody wants it filled.
			c.gap.writtenOff += m.units()
		}
		c.accept(c.readAt, m, o)
	case o.Stage == removal.Accepted && c.habits.DeletesInOwnTime && isListedLive && hasHadNoEffect:
		m.left = false
		o.Reason = "the cloud dropped an earlier delete"
		c.tryAgainIfPromised(o)
	case o.Stage == removal.Sent && hasHadNoEffect:
		c.tryAgainIfPromised(o)
	case o.Stage == removal.Wanted && !o.MayBeSent(c.readAt):
		c.orders.Close(m.key)
	}
}

func (c *Capacity) tryAgainIfPromised(o *removal.Order) {
	o.Stage = removal.Wanted
	if !o.MayBeSent(c.readAt) {
		c.orders.Close(o.Machine.Key)
	}
}
