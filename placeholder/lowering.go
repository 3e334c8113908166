package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// RepairWatch is how long a lowered size is guarded. AWS picks the victims of a
// scale-in within about that time, and has no conditional write.
const RepairWatch = time.Minute

// Resize is a plan for changing the cloud's desired size and not the target.
type Resize struct {
	From, To int
}

// watch guards the last lowering against a launch that crossed it (rule "lowering").
type watch struct {
	until time.Time
	// expect is the desired size if nobody else has written since.
	expect int
	// room is how far the size was lowered, less any repairs.
	room int
	// arrivals counts the machines that have appeared since the deciding read.
	arrivals int
}

// CanLower reports whether some written-off capacity is above the cloud's minimum.
func (l *Ledger) CanLower() bool { return l.lowest() < l.group.Desired }

// lowest is never below the live machines, since writtenOff is part of the gap.
func (l *Ledger) lowest() int { return max(l.group.Desired-l.writtenOff, l.group.CloudMin) }

// PlanLowering decides whether the cloud may follow the target down, from a
// cloud.Shrink reading that has just been observed (rule "lowering").
func (l *Ledger) PlanLowering(now time.Time) (plan Resize, safe bool) {
	// A replacement may be launching that reads do not show yet.
	replacing := now.Sub(l.lostAt) < l.config.StaleFor
	safe = l.CanLower() && l.group.Shrinkable && !l.group.Launching && !replacing && !l.Stale() && !l.unsettled(now)
	return Resize{From: l.group.Desired, To: l.lowest()}, safe
}

// Lowered records a lowering and starts its watch. If the outcome of the write is
// not certain, the capacity stays written off until a reading shows it gone.
func (l *Ledger) Lowered(now time.Time, plan Resize, certain bool) {
	if !l.Watching(now) {
		l.watch = watch{}
	}
	if certain {
		l.wrote(now, plan.To)
		l.writtenOff -= plan.From - plan.To
	} else {
		l.Doubt(now, plan.To)
	}
	l.watch.until, l.watch.expect = now.Add(RepairWatch), plan.To
	l.watch.room += plan.From - plan.To
}

// Watching reports whether a lowering is still being guarded.
func (l *Ledger) Watching(now time.Time) bool {
	return now.Before(l.watch.until) && l.watch.room > 0
}

// WouldLearn reports whether a reading has news that bears on a repair: another
// size, or a live machine that the Ledger does not list.
func (l *Ledger) WouldLearn(read cloud.Group) bool {
	return read.Desired != l.readDesired || slices.ContainsFunc(read.Machines, l.isArrival)
}

// ShowsCrossing reports whether a reading has such a machine, and no room for it.
func (l *Ledger) ShowsCrossing(read cloud.Group) bool {
	live := count(read.Machines, func(m cloud.Machine) bool { return m.State != cloud.Leaving })
	return live > read.Desired && slices.ContainsFunc(read.Machines, l.isArrival)
}

func (l *Ledger) isArrival(read cloud.Machine) bool {
	known := l.machines[Key(read.ProviderID)]
	return read.State != cloud.Leaving && (known == nil || !known.isListed() || known.UID != read.UID)
}

// PlanRepair decides whether to raise the size again, before the cloud makes room
// for a late machine by ending a working one.
func (l *Ledger) PlanRepair(now time.Time) (plan Resize, needed bool) {
	raise := min(l.watch.room, l.watch.arrivals, l.live()-l.group.Desired)
	plan = Resize{From: l.group.Desired, To: l.group.Desired + raise}
	// It must not undo an increase of which we are unsure.
	cuts := l.unsettled(now) && l.uncertainWrite.size > plan.To
	return plan, l.Watching(now) && l.group.Desired == l.watch.expect && raise > 0 && !cuts
}

// Repaired records that a repair has been carried out.
func (l *Ledger) Repaired(now time.Time, plan Resize) {
	l.wrote(now, plan.To)
	l.watch.room -= plan.To - plan.From
	l.watch.arrivals -= plan.To - plan.From
	l.balance(now, l.mark())
	l.emit(Event{Kind: Repaired, Count: plan.To - plan.From})
}
