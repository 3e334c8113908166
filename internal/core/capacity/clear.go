package capacity

import (
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// nextClear ends the hold, once nothing can come of its writes any more.
func (c *Capacity) nextClear(alarm *clock.Alarm, role Role) supply.Call {
	s := &c.shield
	if !s.isUp() || s.calling || role.Superseded {
		return supply.Call{}
	}
	isSelected := !c.turns.IsDeselected()
	if s.phase == raised {
		stillRaising := isSelected && c.wantsLower(role) && s.mayRaise(alarm)
		// A Grow that is about to be sent would only set them again.
		isForPurchase := c.purchase.stage == Unsent && c.roster.has(c.fitsOvershoot)
		if stillRaising || isForPurchase || !alarm.Due(s.clearAt()) {
			return supply.Call{}
		}
		// The cloud may not have picked yet, if it is kept from ending machines. Without the flags
		// it would then pick any, so a reading from after the hold must call for no repair.
		if isSelected && c.watch.isOpen() && c.readAt.Before(s.clearAt()) {
			if !s.pace.Due(alarm) {
				return supply.Call{}
			}
			return c.turns.Read(alarm, cloud.Poll)
		}
		if _, needsRoom := c.sizeForInheritedOvershoot(); isSelected && (needsRoom || c.mayNeedRepair()) {
			return supply.Call{}
		}
		s.beginClearing()
	}
	if !s.isUp() || !s.pace.Due(alarm) {
		return supply.Call{}
	}
	machines := s.sendClear(alarm.Now, c.habits.ProtectBatch)
	return supply.Call{Kind: supply.Unflag, At: alarm.Now, Group: c.believedGroup(), Machines: machines}
}

// beginClearing trusts no flag any more, since a clear can land without a reply.
func (s *shield) beginClearing() {
	s.phase = clearing
	s.hasLowered = false
	s.pace.Reset()
	s.dropUnsent()
	for id := range s.flags {
		s.flags[id] = maybeSet
	}
}

func (s *shield) dropUnsent() {
	for _, id := range s.ours(func(f flag) bool { return f == noted }) {
		s.drop(id)
	}
}

// sendClear returns the next batch to clear.
func (s *shield) sendClear(now time.Time, batch int) []cloud.Machine {
	s.calling = true
	s.clearLandsUntil = now.Add(timers.Effect)
	return machinesWith(firstBatch(s.ours(anyFlag), batch))
}

// clearEnded never gives up on a flag. One that stayed would steer the cloud's picks to new machines for good.
func (c *Capacity) clearEnded(now time.Time, call supply.Call, err error) {
	s := &c.shield
	s.calling = false
	if errors.Is(err, cloud.ErrAmbiguous) {
		s.lostClearUntil = now.Add(timers.Effect) // It too may have waited for the note.
	}
	s.clearLandsUntil = time.Time{}
	refused, failure := refusedIn(err)
	c.emit(news.Event{Kind: news.Wrote, Write: news.Write{Kind: news.WriteUnprotect}, Count: len(call.Machines), Err: failure})
	if failure != nil {
		s.clearErr = failure
		longest := timers.Loop
		if errors.Is(failure, cloud.ErrThrottled) {
			longest = timers.UrgentRetry // A large group has many batches to go.
		}
		s.pace.Wait(now, failure, longest)
		if cloud.IsRefusal(failure) {
			c.dropFlagsThatNeverLanded()
		}
		return
	}
	s.clearErr = nil
	for _, machine := range call.Machines {
		id := machine.ProviderID
		if m := c.roster.byKey[supply.Key(id)]; m != nil && m.mayExist() && slices.Contains(refused, id) {
			// It is only busy, as while its root volume is replaced.
			s.clearErr = err
			continue
		}
		if s.cleared == nil {
			s.cleared = make(map[string]time.Time)
		}
		s.cleared[id] = now.Add(c.habits.SizeLag)
		s.drop(id)
	}
	if s.clearErr != nil {
		s.pace.Wait(now, err, timers.Loop)
	} else {
		s.pace.Reset()
	}
}

// dropFlagsThatNeverLanded is for a cloud that refuses to clear flags. It may have refused to set
// them too, in a reply that was lost, and they would be reported as stray for good.
func (c *Capacity) dropFlagsThatNeverLanded() {
	// An earlier reading may lack a flag that has landed.
	if c.readAt.Before(c.shield.clearAt().Add(c.habits.SizeLag)) {
		return
	}
	for _, m := range c.roster.members {
		if m.isListed() && !m.Protected && c.shield.owns(m.ProviderID) {
			c.shield.drop(m.ProviderID)
		}
	}
}
