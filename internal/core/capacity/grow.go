package capacity

import (
	"errors"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// ErrPastLimit means that the cloud's size may not grow that far.
var ErrPastLimit = errors.New("past the cloud's limit on the size")

// Purchase asks for more machines.
type Purchase struct {
	Slots int
	// By is the last time at which it may be sent.
	By time.Time
	// Asked and Adopted are for the log: the caller's delta, and how much of that was on its way.
	Asked, Adopted int
}

// Stage is how far a purchase has come.
type Stage uint8

const (
	// NoPurchase is being made.
	NoPurchase Stage = iota
	// Unsent is waiting for its turn, or for a read.
	Unsent
	// Sent is under way, or has lost its reply.
	Sent
)

// purchase is the one increase that is being made.
type purchase struct {
	Purchase
	stage Stage
	// spent is the written-off capacity that the write uses up, or takes off.
	spent int
	// makesRoom says that waiting deletes have been sent for it. keptPlaces are the units of those
	// that kept the size, which the cloud then fills for it.
	makesRoom  bool
	keptPlaces int
	// promised says that the caller has been told that it is done. It may have released some of
	// the slots since.
	promised bool
	released int

	// With mixed weights: awaitsFlags says that flags have held it up, and goesWithoutFlags that none
	// can be set. refusedFlags are the machines that the cloud would not flag.
	awaitsFlags, goesWithoutFlags bool
	refusedFlags                  []string
}

// Buy makes one attempt at a purchase. Its outcome follows, unless it is cancelled. The caller must
// cancel one whose time has run out. It has seen to it that the group is not paused.
func (c *Capacity) Buy(wanted Purchase) { c.purchase = purchase{Purchase: wanted, stage: Unsent} }

// PromisePurchase makes the slots of the purchase count before the cloud has answered.
func (c *Capacity) PromisePurchase() { c.purchase.promised = c.purchase.stage != NoPurchase }

// CancelPurchase calls the purchase off, unless it has been sent.
func (c *Capacity) CancelPurchase() {
	if c.purchase.stage == Unsent {
		c.purchase = purchase{}
	}
}

// nextGrow writes a fresh reading plus the delta.
func (c *Capacity) nextGrow(alarm *clock.Alarm, role Role) supply.Call {
	now, p := alarm.Now, &c.purchase
	if !now.Before(p.By) {
		return supply.Call{}
	}
	if read, ready := c.readyToWrite(alarm); !ready {
		return read
	}
	units := p.Slots * c.slotUnits()
	p.spent = 0
	if c.retriesWholeGap() {
		// The cloud is still trying to fill what was written off, so that need not be asked for again.
		p.spent = min(units, c.gap.writtenOff)
	}
	// A place that a delete has kept is written off too, once it is empty, so it must not count twice.
	toAdd := units - max(p.spent, p.keptPlaces)
	if toAdd <= 0 {
		c.emit(news.Event{Kind: news.IncreaseMet, Write: c.describePurchase()})
		c.endPurchase(nil)
		return supply.Call{}
	}
	mayLower := role.MayLower && !role.Superseded && c.group.Shrinkable && !c.group.OnlyShrinksEmpty
	if c.habits.FillsOnlyWhenAsked && mayLower {
		// The write would have the cloud fill what was written off too. So it does the Lower that is due.
		p.spent = c.belief.size - c.lowestSize()
		toAdd -= p.spent
	}
	size := c.belief.size + c.lastingExcess() + toAdd
	if c.needsRoomOfWaitingDeletes(size) {
		if c.belief.isDisputed() {
			return supply.Call{} // No delete is sent on a size that is in dispute.
		}
		p.makesRoom = true
		return c.remove(now, c.dueOrders(now))
	}
	if err := c.checkGrowth(size); err != nil {
		if cloud.MayPass(err) {
			// Only a new reading can change that.
			c.turns.Spend(cloud.Grow)
			c.turns.Urgent.Wait(now, err, timers.UrgentRetry)
		}
		c.endPurchase(err)
		return supply.Call{}
	}
	if flags, ready := c.shieldGrow(alarm, role); !ready {
		return flags
	}
	c.holdForOvershoot(now)
	p.stage = Sent
	return c.resize(now, supply.Grow, size)
}

// retriesWholeGap reports whether the cloud is still trying to fill all that is missing.
func (c *Capacity) retriesWholeGap() bool {
	return !c.habits.FillsOnlyWhenAsked && c.group.Filling >= c.group.Desired-c.unitsRead()
}

// needsRoomOfWaitingDeletes reports whether the size would pass the maximum, while it holds
// machines that the caller has been told are gone.
func (c *Capacity) needsRoomOfWaitingDeletes(size int) bool {
	passesCloudMax := c.group.CloudMax > 0 && size > c.group.CloudMax
	if !passesCloudMax && size <= c.group.Max*c.largest() {
		return false
	}
	return c.orders.Has(func(o *removal.Order) bool { return o.IsWaiting() && c.isDue(c.readAt, o) })
}

func (c *Capacity) checkGrowth(size int) error {
	if limit := c.group.CloudMax; limit > 0 && size > limit {
		return fmt.Errorf("%w: it would be %d, and the limit is %d", ErrPastLimit, size, limit)
	}
	// The write then counts from the machines and not from the size, so the cloud would end any that we miss.
	if c.habits.PicksAtOnce && c.lastingExcess() > 0 && c.roster.has((*member).isUnlisted) {
		return fmt.Errorf("%w: the size is below the machines, and the listing lacks some of them", cloud.ErrConflict)
	}
	return nil
}

func (c *Capacity) describePurchase() news.Write {
	p := &c.purchase
	write := news.Write{Kind: news.WriteIncrease, Delta: p.Asked, Adopted: p.Adopted}
	if !c.habits.FillsOnlyWhenAsked {
		write.Reused = p.spent / c.slotUnits()
	}
	return write
}

func (c *Capacity) endPurchase(err error) {
	if p := &c.purchase; err == nil {
		c.gap.writtenOff += p.released*c.slotUnits() - p.spent
		c.gap.bought += p.Slots * c.slotUnits()
		c.gap.fitInto(c.unfilled())
	}
	c.purchase = purchase{}
	c.outcomes = append(c.outcomes, supply.Outcome{Err: err})
}
