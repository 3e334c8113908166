package capacity

import (
	"errors"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// ErrPastLimit means that the cloud's size may not grow that far.
var ErrPastLimit = errors.New("past the cloud's limit on the size")

// stage is how far a purchase or a removal has come.
type stage uint8

const (
	unwanted stage = iota
	wanted
	// sent is under way, or its reply was lost.
	sent
	// accepted is for a removal that the cloud has taken on, and could still drop.
	accepted
)

// purchase is the one increase that is being made.
type purchase struct {
	stage stage
	slots int
	// by is the last time at which it may be sent.
	by time.Time
	// spent is the written-off capacity that the write uses up or takes off.
	spent int
	// promised says that the caller has been told that it is done. It may have released some of
	// the slots since.
	promised bool
	released int
	// write is what the caller wants told of it.
	write news.Write
}

// Buy asks for more slots. One attempt is made, whose outcome follows unless it is called off.
// The write names the request in the log.
func (c *Capacity) Buy(slots int, by time.Time, write news.Write) {
	c.purchase = purchase{stage: wanted, slots: slots, by: by, write: write}
}

// Buying reports whether a purchase has yet to end, and whether it has been sent.
func (c *Capacity) Buying() (buying, isSent bool) {
	return c.purchase.stage != unwanted, c.purchase.stage == sent
}

// PromisePurchase makes the slots of a purchase count before the cloud has answered.
func (c *Capacity) PromisePurchase() { c.purchase.promised = c.purchase.stage != unwanted }

// CancelPurchase calls a purchase off, unless it has been sent.
func (c *Capacity) CancelPurchase() {
	if c.purchase.stage == wanted {
		c.purchase, c.shield.waitUntil = purchase{}, time.Time{}
	}
}

// nextGrow writes a fresh reading plus the delta, under the shield if that can be had in time.
func (c *Capacity) nextGrow(alarm *clock.Alarm, leading bool) supply.Call {
	now, p := alarm.Now, &c.purchase
	switch {
	case !now.Before(p.by) || !alarm.Due(c.urgent.next):
		return supply.Call{}
	case !c.Fresh(now, cloud.Grow):
		return c.Read(alarm, cloud.Grow)
	}
	units, write := p.slots*c.slotUnits(), p.write
	p.spent = 0
	if c.retries() {
		p.spent = min(units, c.writtenOff)
		write.Reused = p.spent / c.slotUnits()
	}
	if p.spent == units {
		c.events = append(c.events, news.Event{Kind: news.IncreaseMet, Write: write})
		c.endPurchase(nil)
		return supply.Call{}
	}
	if c.traits.TriesOnce && leading && c.group.Shrinkable && !c.group.OnlyShrinksEmpty {
		p.spent = c.size - c.lowest() // A lowering is due, and one write does both.
	}
	write.To = c.size + c.kept() + units - p.spent
	if err := c.checkGrowth(write.To); err != nil {
		c.endPurchase(err)
		return supply.Call{}
	}
	if call, waits := c.raise(alarm, p.by); waits {
		return call
	}
	c.hold(now)
	p.stage = sent
	return c.resize(now, write)
}

func (c *Capacity) slotUnits() int { return max(c.group.SlotUnits, 1) }

// retries reports whether the cloud is still trying to fill the whole gap.
func (c *Capacity) retries() bool {
	return !c.traits.TriesOnce && c.group.Filling >= c.group.Desired-c.unitsRead()
}

func (c *Capacity) unitsRead() (sum int) {
	for _, m := range c.group.Machines {
		if m.State != cloud.Leaving {
			sum += max(m.Units, 1)
		}
	}
	return sum
}

// kept is the listed units above the size that the cloud will not remove. A size that did not
// count them would buy nothing.
func (c *Capacity) kept() int {
	listed := c.units((*member).isListed)
	if c.group.Surging && c.surplus(listed) > 0 && c.units(c.isProtectedByOthers) <= c.size {
		return 0
	}
	return max(0, listed-c.size)
}

func (c *Capacity) checkGrowth(size int) error {
	switch limit := c.group.CloudMax; {
	case limit > 0 && size > limit:
		return fmt.Errorf("%w: it would be %d, and the limit is %d", ErrPastLimit, size, limit)
	case c.traits.TriesOnce && c.kept() > 0 && c.has((*member).isUnlisted):
		// The machines count instead of the size, and the cloud ends any that we miss.
		return fmt.Errorf("%w: the size is below the machines, and the listing lacks some of them", cloud.ErrConflict)
	}
	return nil
}

func (c *Capacity) endPurchase(err error) {
	if err == nil {
		c.writtenOff += c.purchase.released*c.slotUnits() - c.purchase.spent
		c.bought += c.purchase.slots * c.slotUnits()
	}
	c.purchase = purchase{}
	c.outcomes = append(c.outcomes, supply.Outcome{Err: err})
}
