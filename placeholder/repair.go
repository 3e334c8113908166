package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

// RepairWatch is how long a lowered size is guarded. AWS picks the victims of a
// scale-in within about that time, and has no conditional write.
const RepairWatch = time.Minute

// watch guards our writes that lowered the size against a launch that crossed them
// (rule "the repair").
type watch struct {
	until time.Time
	// expect is the lowest that the desired size can be unless someone else has written.
	expect int
	// room is how far the size was lowered, less any repairs.
	room int
	// arrivals counts the machines that have appeared, or come back, since the deciding read.
	arrivals int
	// unconfirmed counts our decrements that no reading has shown yet. They are stacked if
	// another writer's smaller size shows first, since they may have come on top of it.
	unconfirmed, stacked int
}

// growthWatch guards an increase against having overwritten a larger size, which another
// writer set so recently that the read did not show it. Its machines would be a surplus.
type growthWatch struct {
	until time.Time
	// expect is the size that we wrote, and surge the surplus that there was before.
	expect, surge int
	// repairs counts those made. A surge looks the same, and grows with each of them.
	repairs int
	// inherited says that the write, if there was one, was an earlier process's.
	inherited bool
}

const maxGrowthRepairs = 2

// guard starts the watch on a write that may have lowered the size.
func (l *Ledger) guard(now time.Time, write Resize) {
	l.noteSuspected(now)
	if !l.Watching(now) {
		l.watch = watch{}
	}
	l.watch.until, l.watch.expect = now.Add(RepairWatch), write.To
	l.protection.covered = false
	l.watch.room += write.From - write.To
}

// watchGrowth starts the watch on an increase that has been, or may have been, carried out.
func (l *Ledger) watchGrowth(now time.Time, size int) {
	if l.config.StaleFor > 0 {
		l.noteSuspected(now)
		l.growth = growthWatch{until: now.Add(RepairWatch), expect: size, surge: l.surplus()}
	}
}

// noteSuspected keeps the floor's weaker evidence for a watch that is about to start. Much of
// it is a gap, which the very machines that call for a repair will close.
func (l *Ledger) noteSuspected(now time.Time) {
	if !l.Watching(now) && !l.WatchingGrowth(now) {
		l.unseen.suspected = 0
	}
	l.unseen.suspected = max(l.unseen.suspected, l.mayBeUnlisted()-l.knownUnlisted())
}

// inheritWatch is for the first reading. A predecessor may have died right after a write, and
// where scale-in is held, the machines that crossed it can join before the cloud picks among them.
func (l *Ledger) inheritWatch(now time.Time) {
	if l.group.Protection != cloud.Unprotected && l.group.ScaleInHeld {
		l.growth = growthWatch{until: now.Add(RepairWatch), inherited: true}
	}
}

// resumeWatches is for a reading after a long time without one. Where scale-in is held, a surplus
// can outlast the watch that could not see it.
func (l *Ledger) resumeWatches(now time.Time) {
	if !l.group.ScaleInHeld || now.Sub(l.readAt) < RepairWatch/4 {
		return
	}
	for _, until := range []*time.Time{&l.watch.until, &l.growth.until} {
		if l.readAt.Before(*until) {
			*until = clock.Later(*until, now.Add(RepairWatch/4))
		}
	}
}

// awaitsCrossing reports whether polls are needed for a watch, as of the last reading.
func (l *Ledger) awaitsCrossing() bool {
	return l.WatchingGrowth(l.readAt) || l.group.ScaleInHeld && l.Watching(l.readAt) || l.awaitsLatecomers()
}

// confirmDecrements looks at a reading's size before the Ledger takes it in, and returns how
// much of its fall may be ours.
func (l *Ledger) confirmDecrements(desired int) (stacked int) {
	if desired != l.readDesired {
		return 0 // The reading is from before them.
	}
	if desired < l.group.Desired && l.config.StaleFor > 0 {
		stacked = l.watch.unconfirmed
	}
	l.watch.unconfirmed, l.watch.stacked = 0, l.watch.stacked+stacked
	return stacked
}

// Watching reports whether a lowering is still being guarded.
func (l *Ledger) Watching(now time.Time) bool {
	return now.Before(l.watch.until) && l.watch.room > 0
}

// WatchingGrowth reports whether an increase is still being guarded. Flags make that needless
// unless scale-in is held, and its repair could also buy a spare for a new surge.
func (l *Ledger) WatchingGrowth(now time.Time) bool {
	return now.Before(l.growth.until) && (l.group.Protection == cloud.Unprotected || l.group.ScaleInHeld)
}

// WouldLearn reports whether a reading has news that bears on a repair: another
// size, or a live machine that the Ledger does not list.
func (l *Ledger) WouldLearn(read cloud.Group) bool {
	return read.Desired != l.readDesired || read.Unlisted > l.group.Unlisted || slices.ContainsFunc(read.Machines, l.isArrival)
}

// ShowsCrossing reports whether a reading has such a machine, and perhaps no room for it.
func (l *Ledger) ShowsCrossing(read cloud.Group) bool {
	arrivals := count(read.Machines, l.isArrival) + max(0, read.Unlisted-l.group.Unlisted)
	return arrivals > 0 && l.held()+l.knownUnlisted()+arrivals > read.Desired
}

func (l *Ledger) isArrival(read cloud.Machine) bool {
	known := l.machines[Key(read.ProviderID)]
	return read.State != cloud.Leaving && (known == nil || !known.isListed() || known.UID != read.UID)
}

// PlanRepair decides whether to raise the size again, before the cloud makes room
// for a late machine by ending a working one.
func (l *Ledger) PlanRepair(now time.Time) (plan Resize, needed bool) {
	desired := l.group.Desired
	if l.unsettled(now) && l.readDesired == l.uncertainWrite.size {
		// What looks like a stale read may be that write. If it is not, the repair changes nothing.
		desired = min(desired, l.readDesired)
	}
	machines := l.held() + l.knownUnlisted()
	if needed = l.roomOwed(now, desired, machines) > 0; needed {
		// A suspicion is no cause to buy. But a repair that falls short saves nothing.
		machines += l.unseen.suspected
	}
	plan = Resize{From: desired, To: desired + l.roomOwed(now, desired, machines)}
	if l.unsettled(now) {
		// It must not lower the size, whether or not the uncertain write has landed.
		plan.To = max(plan.To, l.uncertainWrite.size, l.group.Desired)
	}
	return plan, needed
}

// roomOwed is how much of the room that so many machines lack may be the doing of our writes.
func (l *Ledger) roomOwed(now time.Time, desired, machines int) (raise int) {
	if l.Watching(now) && desired >= l.watch.expect {
		raise = min(l.watch.room, l.watch.arrivals+l.group.Unlisted, machines-desired)
	}
	if l.Watching(now) {
		raise = max(raise, min(l.watch.stacked, min(machines, l.group.Max)-desired))
	}
	if w := l.growth; l.WatchingGrowth(now) && desired >= w.expect && w.repairs < maxGrowthRepairs {
		surplus := min(machines-w.surge, l.group.Max) - desired
		if w.inherited {
			late := func(m *machine) bool { return m.isLive() && now.Sub(m.launched) < 2*RepairWatch }
			surplus = min(surplus, count(l.listed, late)+l.group.Unlisted)
		}
		raise = max(raise, surplus)
	}
	return max(raise, 0)
}

// Repaired records that a repair has been carried out.
func (l *Ledger) Repaired(now time.Time, plan Resize) {
	l.overwriteUncertain(now)
	l.wrote(now, plan.To)
	l.watch.room = max(0, l.watch.room-(plan.To-plan.From))
	l.watch.arrivals = max(0, l.watch.arrivals-(plan.To-plan.From))
	l.watch.stacked = 0
	l.growth.repairs++
	l.protection.covered = !l.protection.since.IsZero() && !now.Before(l.watch.until) && l.live() <= plan.To
	l.balance(now, l.mark())
	l.emit(Event{Kind: Repaired, Count: plan.To - plan.From})
}
