package placeholder

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/text"
)

// Increase is a plan for growing the group.
type Increase struct {
	// From is the cloud's desired size, and To the size to write. They are equal
	// if no write is needed.
	From, To int
	// Adopted is the capacity in flight that the caller takes over, and Reused the
	// written-off capacity that it takes back.
	Adopted, Reused int
	// Start are the parked machines to start, before the size is written.
	Start []cloud.Machine

	starts   []*machine
	caller   Caller
	adoption adoption
	// added is what the target grows by.
	added int
	// issued is the serial of the newest slot before the plan.
	issued uint64
}

// CheckIncrease rejects an increase that no reading could make acceptable soon. Its
// delta leaves out what the caller can adopt.
func (l *Ledger) CheckIncrease(delta int) error {
	if target := l.Target(); delta > 0 && delta > l.group.Max-target {
		return fmt.Errorf("%w: the target is %d and the maximum %d, so it cannot grow by %d",
			ErrPastMaximum, target, l.group.Max, delta)
	}
	if delta > MaxSlots-len(l.slots) {
		return fmt.Errorf("%w: %d machines are awaited already, and %d more would pass the limit of %d",
			ErrPastMaximum, len(l.slots), delta, MaxSlots)
	}
	return nil
}

// PlanIncrease decides how to grow by delta, from a cloud.Grow reading that has
// just been observed (rule "increases").
func (l *Ledger) PlanIncrease(now time.Time, caller Caller, delta int) (Increase, error) {
	plan := Increase{From: l.group.Desired, To: l.group.Desired, caller: caller, issued: l.issued}
	plan.adoption = l.adoptable(now, caller)
	plan.Adopted = plan.adoption.count()
	plan.added = max(0, delta-plan.Adopted)
	if err := l.CheckIncrease(plan.added); err != nil {
		return Increase{}, err
	}
	switch {
	case plan.added == 0:
	case l.group.Frozen != "":
		return Increase{}, fmt.Errorf("%w: %s", ErrFrozen, text.Clip(l.group.Frozen, maxMessage))
	case l.unsettled(now):
		return Increase{}, ErrUnsettled
	case l.size()-l.group.Desired < l.unseen.uncounted:
		// The machines count instead of the size, and some of them are not listed.
		return Increase{}, errUnlisted
	}
	// A refusal would have what is on its way bought again, in another group.
	if l.awaitedBy(caller) == 0 && (plan.added > 0 || len(plan.adoption.machines) == 0) {
		if err := l.refuseOnce(now, caller); err != nil {
			return Increase{}, err
		}
	}
	if reason := l.unseenError(now, caller, plan.adoption); reason != nil {
		l.emit(Event{Kind: BackoffOwed, Count: 1, Failure: reason})
		return Increase{}, fmt.Errorf("%w: %w", ErrOwedBackoff, reason)
	}
	stillComing := max(0, l.group.Filling-count(l.slots, (*slot).isOpen))
	plan.Reused = min(plan.added, l.writtenOff, stillComing)
	l.planStarts(now, &plan, plan.added-plan.Reused)
	bought := plan.added - plan.Reused - len(plan.Start)
	if bought == 0 {
		return plan, nil
	}

	plan.To = l.size() + bought
	stayParked := count(l.listed, (*machine).isParked) - len(plan.Start)
	if limit := l.group.CloudMax; stayParked > 0 && limit > 0 && plan.To > limit {
		return Increase{}, fmt.Errorf("%w: with %d parked that cannot be started now, the cloud's size would be %d and its limit is %d",
			ErrPastMaximum, stayParked, plan.To, limit)
	}
	if plan.To > l.group.Max+l.awaitingDecrement+stayParked {
		return Increase{}, fmt.Errorf("%w: with %d written off, the cloud's size would be %d and the maximum is %d; "+
			"clear the written-off capacity or raise the maximum", ErrPastMaximum, l.writtenOff, plan.To, l.group.Max)
	}
	// A size that we took for stale may be another writer's, and must not be cut.
	plan.To = max(plan.To, l.readDesired)
	return plan, nil
}

// Increased records that a plan has been carried out.
func (l *Ledger) Increased(now time.Time, plan Increase) {
	l.adopt(now, plan.caller, plan.adoption)
	l.writtenOff -= plan.Reused
	l.beginStarts(now, plan)
	if plan.To != plan.From {
		l.watchGrowth(now, plan.To)
		l.wrote(now, plan.To)
		l.group.Launching, l.unseen.grewAt = true, now
	}
	// During a surge, machines that are already there fill part of the increase.
	l.openSlots(now, min(plan.added, l.unaccounted()), claim{owner: plan.caller.ID, ownedAt: now, opened: l.mark()})
	l.writtenOff += max(0, l.unaccounted())
	l.movedAt = now
}

// MayHaveIncreased records that a plan's write had no certain outcome.
func (l *Ledger) MayHaveIncreased(now time.Time, plan Increase) {
	// A watch that is running expects no more than this write, whether or not it landed.
	if !now.Before(l.growth.until) {
		l.watchGrowth(now, plan.To)
	}
	l.Doubt(now, plan.To)
	l.movedAt = now
}

// Answered records the cloud's late reply to a plan that Increased has recorded already,
// because its caller could not wait (rule "answer in time"). A refusal becomes the error
// of the plan's slots.
func (l *Ledger) Answered(now time.Time, plan Increase, refusal *cloud.Failure) {
	l.group.Desired = plan.From
	if refusal == nil {
		l.wrote(now, plan.To) // It may have taken effect only now.
		return
	}
	l.overwritten = slices.DeleteFunc(l.overwritten, func(o overwrite) bool { return o.size == plan.From })
	l.readDesired, l.group.Launching = plan.From, false
	refused := plan.To - plan.From
	l.Refused(refusal, refused)
	for _, s := range slices.Backward(l.slots) {
		if refused > 0 && s.serial > plan.issued && l.unaccounted() < 0 {
			s.fail(now, bounded(refusal))
			s.rolledBackAt = now
			refused--
		}
	}
	l.balance(now, l.mark())
}

// Refused records that the cloud turned down an increase outright. No slot opens:
// the caller's error is enough to make it back off.
func (l *Ledger) Refused(reason *cloud.Failure, delta int) {
	l.emit(Event{Kind: LaunchFailed, Count: delta, Failure: bounded(reason)})
}
