package placeholder

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// Increase is a plan for growing the target.
type Increase struct {
	// Adopted is the capacity in flight that the caller takes over, and Added what has to be found.
	Adopted, Added int

	caller   Caller
	adoption adoption
	opened   mark
	// missed is the failure for which the increase is refused, and owed says that it is the owed backoff's.
	missed *cloud.Failure
	owed   bool
}

// NoteIncreaseAsked comes before CheckIncrease.
func (v *View) NoteIncreaseAsked(caller Caller) {
	if v.window.loop == caller.loop() {
		v.window.counting = false // It needs the options for the timeout of the request.
	}
}

// CheckIncrease rejects an increase that no reading could make acceptable soon, and otherwise
// returns how much of it the caller cannot adopt.
func (v *View) CheckIncrease(now time.Time, caller Caller, delta int) (added int, err error) {
	added = max(0, delta-v.Adoptable(now, caller))
	if target := v.target(); added > 0 && added > v.supply.Max-target {
		return 0, fmt.Errorf("%w: the target is %d and the maximum %d, so it cannot grow by %d", ErrPastMaximum, target, v.supply.Max, added)
	}
	if added > MaxSlots-len(v.slots) {
		return 0, fmt.Errorf("%w: %d machines are awaited already, and %d more would pass the limit of %d",
			ErrPastMaximum, len(v.slots), added, MaxSlots)
	}
	return added, nil
}

// PlanIncrease decides how to grow by delta, after a fresh reading. After ErrOwedBackoff,
// the plan goes to BackoffForced.
func (v *View) PlanIncrease(now time.Time, caller Caller, delta int) (Increase, error) {
	added, err := v.CheckIncrease(now, caller, delta)
	if err != nil {
		return Increase{}, err
	}
	if added > 0 && v.supply.Frozen != "" {
		return Increase{}, fmt.Errorf("%w: %s", ErrFrozen, text.Clip(v.supply.Frozen, maxMessage))
	}
	a := v.adoptable(now, caller)
	plan := Increase{Adopted: a.count(), Added: added, caller: caller, adoption: a, opened: v.mark()}
	if v.isBackoffDue(now, plan) {
		plan.missed = v.owedBackoff.reason
		plan.owed = true
	} else {
		plan.missed = v.unseenError(now, caller, a)
	}
	if plan.missed != nil {
		return plan, fmt.Errorf("%w: %w", ErrOwedBackoff, plan.missed)
	}
	return plan, nil
}

// BackoffForced records that an increase has been refused with ErrOwedBackoff. That is done only once for a backoff.
func (v *View) BackoffForced(plan Increase) {
	if plan.owed {
		v.owedBackoff = owedBackoff{}
	}
	v.emit(news.Event{Kind: news.BackoffOwed, Count: 1, Failure: plan.missed})
}

// Increased opens a plan's slots. A Sync must follow, with a supply that has them.
func (v *View) Increased(now time.Time, plan Increase) {
	v.adopt(now, plan)
	var c claim
	c.passTo(now, plan)
	for _, s := range v.openSlots(now, plan.Added, c) {
		s.unconfirmed = true
	}
	v.movedAt = now
}

// IncreaseFailed puts the reason on n slots of the last increase, whose caller is not getting an
// error (rule "answer in time"). A Sync must follow, with a supply that lacks them.
func (v *View) IncreaseFailed(now time.Time, n int, reason *cloud.Failure) {
	v.failNewest(now, n, bounded(reason))
}

// Refused records that the cloud has turned down an increase of n.
func (v *View) Refused(reason *cloud.Failure, n int) {
	v.emit(news.Event{Kind: news.CapacityFailed, Count: n, Failure: bounded(reason)})
}
