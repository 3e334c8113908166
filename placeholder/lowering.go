package placeholder

import (
	"errors"
	"time"
)

// Resize is a plan for changing the cloud's desired size and not the target.
type Resize struct {
	From, To int
}

// CanLower reports whether, as of the last reading, the cloud's size could follow the
// target down. That may have to wait for machines that a listing lacks.
func (l *Ledger) CanLower() bool {
	if l.writtenOff == 0 || l.lowest() >= l.group.Desired {
		return false
	}
	// Flags are set only once a lowering is in sight.
	err := l.checkFall(l.lowest(), 0)
	return err == nil || errors.Is(err, ErrUnprotected) && l.mayBeUnlisted() == 0
}

// lowest takes off what the autoscaler released, and keeps room for the open slots and
// for the decrements that are still to come.
func (l *Ledger) lowest() int {
	toCome := max(0, l.awaitingDecrement-count(l.listed, (*machine).isParking)) // The floor has those.
	return max(l.group.Desired-l.writtenOff, l.group.CloudMin, l.floor()+count(l.slots, (*slot).isOpen)+toCome)
}

// PlanLowering decides whether the cloud may follow the target down, from a
// cloud.Shrink reading that has just been observed (rule "lowering").
func (l *Ledger) PlanLowering(now time.Time) (plan Resize, safe bool) {
	// A replacement may be launching that reads do not show yet.
	replacing := now.Sub(l.lostAt) < l.config.StaleFor
	plan = Resize{From: l.group.Desired, To: min(l.lowest(), l.group.Desired)}
	quiet := l.group.Shrinkable && !l.group.Launching && !replacing && !l.Stale() && !l.unsettled(now)
	return plan, quiet && plan.To < plan.From && l.checkFall(plan.To, 0) == nil
}

// Lowered records a lowering and starts its watch. If the outcome of the write is
// not certain, the capacity stays written off until a reading shows it gone.
func (l *Ledger) Lowered(now time.Time, plan Resize, certain bool) {
	if certain {
		l.wrote(now, plan.To)
		l.writtenOff -= plan.From - plan.To
	} else {
		l.Doubt(now, plan.To)
	}
	l.guard(now, plan)
}
