package capacity

import (
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// isDue reports whether the order's delete is to be sent.
func (c *Capacity) isDue(now time.Time, o *removal.Order) bool {
	m := c.roster.byKey[o.Machine.Key]
	if o.Way != removal.End || !o.MayBeSent(now) || m == nil || c.group.Pause.ScaleDown {
		return false
	}
	if o.Promised {
		// Nobody is waiting, so an unlisted machine has time to show again, or to be forgotten.
		return m.isListed()
	}
	return m.mayExist()
}

func (c *Capacity) dueOrders(now time.Time) (due []*removal.Order) {
	for _, o := range c.orders.All() {
		if c.isDue(now, o) {
			due = append(due, o)
		}
	}
	return due
}

// nextRemove ends machines by ID. busy says that some are to go now, even if there is no call yet.
func (c *Capacity) nextRemove(alarm *clock.Alarm) (call supply.Call, busy bool) {
	due := c.dueOrders(alarm.Now)
	if c.waitsOutReplacements(alarm, due) {
		c.putOffRemovals(alarm.Now, due)
		due = slices.DeleteFunc(due, c.mayWait)
	}
	if len(due) == 0 {
		return supply.Call{}, false
	}
	if read, ready := c.readyToWrite(alarm); !ready {
		return read, true
	}
	return c.remove(alarm.Now, due), true
}

// waitsOutReplacements reports whether deletes are to wait (rule "a Remove waits"). While the cloud
// is replacing machines launch-first, a victim may be one of them. Its place has then passed to
// its replacement, and a decrement would cost another machine.
func (c *Capacity) waitsOutReplacements(alarm *clock.Alarm, due []*removal.Order) bool {
	if len(due) == 0 || c.habits.DeletesInOwnTime || !c.isReplacing() {
		return false
	}
	// Once one has waited long enough all go, since that keeps the size for the fewest.
	return !slices.ContainsFunc(due, func(o *removal.Order) bool { return o.IsWaiting() && alarm.Due(o.WaitsUntil) })
}

// mayWait is false for a delete that would keep the size anyway. It is false for an unregistered
// machine too, which could join and take pods meanwhile.
func (c *Capacity) mayWait(o *removal.Order) bool {
	m := c.roster.byKey[o.Machine.Key]
	return !o.Unregistered && !m.mayHaveLostItsPlace() && !c.wouldPassMinimum(m.units())
}

// wouldPassMinimum reports whether the cloud would refuse to take that many units off the size.
func (c *Capacity) wouldPassMinimum(units int) bool { return c.belief.size-units < c.group.CloudMin }

// mayHaveLostItsPlace reports whether the member's replacement may be on its way, unseen.
func (m *member) mayHaveLostItsPlace() bool { return m.Unhealthy || m.isOmitted() }

// putOffRemovals tells the callers of those that may wait that they are done.
func (c *Capacity) putOffRemovals(now time.Time, due []*removal.Order) {
	for _, o := range due {
		if o.IsWaiting() || !c.mayWait(o) {
			continue
		}
		m := c.roster.byKey[o.Machine.Key]
		o.Promised = true
		o.WaitsUntil = now.Add(timers.ReplacementWait)
		c.outcomes = append(c.outcomes, supply.Outcome{Machine: m.key})
		c.emit(news.Event{Kind: news.DeleteDeferred, Machine: m.ProviderID})
	}
}

// remove hands out a delete. It sends no more than the cloud takes at once, so that what counts as
// sent really has been.
func (c *Capacity) remove(now time.Time, due []*removal.Order) supply.Call {
	due = firstBatch(due, c.habits.DeleteBatch)
	victims := make([]*member, len(due))
	for i, o := range due {
		victims[i] = c.roster.byKey[o.Machine.Key]
	}
	if size, needed := c.sizeToAbsorb(victims); needed && !c.absorbRefused {
		return c.resize(now, supply.Absorb, size)
	}
	c.absorbRefused = false

	call := supply.Call{Kind: supply.Delete, At: now, Group: c.believedGroup()}
	var decrements int
	call.Removals, decrements = c.planRemovals(victims)
	for i, m := range victims {
		due[i].Stage = removal.Sent
		due[i].Decrements = !call.Removals[i].KeepSize && !c.habits.DeletesInOwnTime
		due[i].ShowsBy = c.showsBy(now)
		if m.isUnlisted() {
			// A backend deletes only what is in the group that it is given.
			call.Group.Machines = append(slices.Clip(call.Group.Machines), m.Machine)
		}
		if c.habits.DeletesInOwnTime {
			c.doubt.deletesDue += m.units()
		}
	}
	if decrements > 0 && !c.habits.DeletesInOwnTime {
		c.resizing = supply.NoIntent
		c.belief.unsure = supply.Unsure{Until: c.showsBy(now), Size: c.belief.size - decrements, Stepwise: true}
		c.openWatch(now)
	}
	c.turns.BeginWrite()
	return call
}

// planRemovals says which victims keep the size, and returns the units that the others take off it.
// In each call, as many keep it as may have been replaced. The size then has room for all who stay,
// whichever machines those were. An earlier call does not count, since its places may have been filled.
func (c *Capacity) planRemovals(victims []*member) (removals []cloud.Removal, decrements int) {
	toKeep := c.unitsBeingReplaced()
	if c.overshootCouldCostAMachine(victims) {
		toKeep = max(toKeep, c.roster.units((*member).mayExist)-c.belief.size)
	}
	for _, m := range victims {
		isAtMinimum := c.wouldPassMinimum(decrements + m.units())
		keepsSize := toKeep > 0 || isAtMinimum || m.mayHaveLostItsPlace() || c.overshootMayHide(c.orders.Find(m.key))
		if keepsSize {
			toKeep -= m.units()
		} else {
			decrements += m.units()
		}
		removals = append(removals, cloud.Removal{Machine: m.Machine, KeepSize: keepsSize})
	}
	return removals, decrements
}

// overshootCouldCostAMachine reports whether a member that is to stay fits into the excess over
// the size. A decrement leaves that excess as it is.
func (c *Capacity) overshootCouldCostAMachine(victims []*member) bool {
	excess := c.roster.units((*member).mayExist) - c.belief.size
	if excess <= 0 {
		return false
	}
	smallest, _ := c.roster.extremes(func(m *member) bool { return m.mayExist() && !slices.Contains(victims, m) })
	return smallest > 0 && smallest <= excess
}

// sizeToAbsorb is for weighted machines that overshoot the size. Where that would keep a delete
// from taking its decrement, the size is first made to match them, which buys nothing.
func (c *Capacity) sizeToAbsorb(victims []*member) (size int, needed bool) {
	// Room for a machine that is being replaced would buy another, and then call for the next Absorb.
	size = c.unitsThatStay((*member).isListed)
	isOvershoot := size > c.belief.size && c.surplus(size) == 0
	if !isOvershoot || c.checkGrowth(size) != nil {
		return 0, false
	}
	taken := 0
	for _, m := range victims {
		taken += m.units()
	}
	overshootHitsMinimum := c.wouldPassMinimum(taken) && size-taken >= c.group.CloudMin
	return size, overshootHitsMinimum || c.overshootCouldCostAMachine(victims)
}

// deleteEnded takes in the cloud's answer for each machine of a Delete.
func (c *Capacity) deleteEnded(now time.Time, call supply.Call, results []cloud.RemovalResult) {
	var (
		// lostDecrements are the units of the decrements that got no reply.
		lostDecrements int
		decremented    bool
		// retryErr is the error of a delete that will be tried again.
		retryErr error
	)
	for i, result := range results {
		asked := call.Removals[i]
		m := c.roster.byKey[supply.Key(asked.Machine.ProviderID)]
		order := c.orders.Find(m.key)
		write := news.Write{Kind: news.WriteDelete, KeepSize: asked.KeepSize, Reason: order.Reason}
		c.emit(news.Event{Kind: news.Wrote, Write: write, Machine: m.ProviderID, Err: result.Err})

		switch err := result.Err; {
		case errors.Is(err, cloud.ErrAmbiguous):
			if order.Decrements {
				lostDecrements += m.units()
			}
		case err == nil && result.Lowered:
			decremented = true
			c.belief.wrote(c.belief.size-m.units(), call.Group.Version, now.Add(c.habits.Lag()))
			c.accept(now, m, order)
		case err == nil || errors.Is(err, cloud.ErrNotFound):
			c.accept(now, m, order)
			c.keepPlace(m)
		default:
			c.doubt.deletesDue = max(0, c.doubt.deletesDue-m.units())
			c.outcomes = append(c.outcomes, supply.Outcome{Machine: m.key, Err: err})
			order.Stage = removal.Wanted
			if order.Promised || cloud.MayPass(err) {
				retryErr = err
			} else {
				c.orders.Close(m.key)
			}
		}
	}

	if lostDecrements > 0 {
		c.belief.unsure = supply.Unsure{Until: c.showsBy(call.At), Size: c.belief.size - lostDecrements, Stepwise: true}
	} else {
		c.writeSettled(now, decremented)
	}
	if decremented || lostDecrements > 0 {
		c.turns.Urgent.Reset()
	}
	if retryErr != nil {
		c.turns.Urgent.Wait(now, retryErr, timers.UrgentRetry)
	}
	// The rest of a large delete goes by the same reading while that is fresh. Under a rate limit, a
	// read for each batch would use up the calls.
	readingStands := retryErr == nil || errors.Is(retryErr, cloud.ErrThrottled)
	if readingStands && !c.habits.DeletesInOwnTime && len(c.dueOrders(now)) > 0 {
		c.turns.EndBatch(now)
	} else {
		c.turns.EndWrite(now)
	}
}

// keepPlace is for a machine that is going while its place stays in the size, for now or for good.
// Nobody wants that place, unless a purchase has been waiting for it.
func (c *Capacity) keepPlace(m *member) {
	c.gap.writtenOff += m.units()
	if c.purchase.makesRoom {
		c.purchase.keptPlaces += m.units()
	}
}
