package placeholder

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// firstRest ends before the autoscaler's first backoff does, so that its next try starts
	// the same machines. laterRest outlasts its longest, so that the try after that buys.
	firstRest = 4 * time.Minute
	laterRest = 40 * time.Minute
	// maxSends is how often one start is sent, if the cloud drops it.
	maxSends = 2
)

// StartCancelled is the error code of a slot whose parked machine stayed off, with no word
// from the cloud.
const StartCancelled = "StartCancelled"

var startCancelled = &cloud.Failure{
	ID: StartCancelled, Code: StartCancelled, Class: cloud.Other,
	Message: "the cloud gave up starting a parked machine, and gave no reason",
}

// startRecord follows the attempts to start a parked machine (rule "starts").
type startRecord struct {
	// sends counts our writes for the attempt under way. firstSlot and lastSlot are the serials
	// of the slots that were opened with it.
	sends               int
	firstSlot, lastSlot uint64
	// failures counts the attempts that the cloud has failed.
	failures  int
	restUntil time.Time
}

// startable returns the machines that an increase may start if their Nodes are gone. The order
// is the same in every process, so that one which cannot see a start yet repeats it.
func (l *Ledger) startable(now time.Time) (machines []*machine) {
	// A size that is below the machines has to be written, and has no gap for a slot.
	if !l.group.Parks || l.members() > l.group.Desired || l.ownership.foreign {
		return nil
	}
	for _, m := range slices.Backward(l.listed) {
		if m.isIdle() && !now.Before(m.parking.start.restUntil) && l.whyRetire(now, m) == "" {
			if state := m.parking.oldNode.state; state == nodeAbsent || state == nodeUnchecked {
				machines = append(machines, m)
			}
		}
	}
	return machines
}

// NodesToStart returns the Nodes to look at before an increase of n is planned. A machine is
// started only if its Node has just been seen to be gone.
func (l *Ledger) NodesToStart(now time.Time, n int) (queries []NodeQuery) {
	for _, m := range l.startable(now) {
		if len(queries) < n {
			queries = append(queries, m.query())
		}
	}
	return queries
}

func (l *Ledger) planStarts(now time.Time, plan *Increase, n int) {
	for _, m := range l.startable(now) {
		if old := m.parking.oldNode; len(plan.starts) < n && old.state == nodeAbsent && old.isFresh(now) {
			plan.starts, plan.Start = append(plan.starts, m), append(plan.Start, m.Machine)
		}
	}
}

// beginStarts widens the gap by the plan's machines, so that slots open for them.
func (l *Ledger) beginStarts(now time.Time, plan Increase) {
	for _, m := range plan.starts {
		m.become(now, starting)
		m.Parking.Power, m.Failure = cloud.Starting, nil
		record := &m.parking.start
		record.sends, record.firstSlot, record.lastSlot = 1, l.issued+1, l.issued+uint64(len(plan.starts))
		l.group.Launching = true
	}
}

// slotIn returns the index of the open slot that stands for the start, or -1. A start is no new
// try at the launches before it, so it leaves their slots alone while there is another.
func (r startRecord) slotIn(slots []*slot) int {
	if i := slices.IndexFunc(slots, func(s *slot) bool { return s.isOpen() && s.serial >= r.firstSlot }); i >= 0 {
		return i
	}
	return slices.IndexFunc(slots, (*slot).isOpen)
}

// slotsOfLaunches returns the slots that stand for no start.
func (l *Ledger) slotsOfLaunches() []*slot {
	slots := slices.Clone(l.slots)
	for _, m := range l.listed {
		if !m.isStarting() {
			continue
		}
		if i := m.parking.start.slotIn(slots); i >= 0 {
			slots = slices.Delete(slots, i, i+1)
		}
	}
	return slots
}

// StartRefused records that the cloud has turned down a plan's starts, so that the next plan
// leaves those machines out. If Increased has recorded the plan, their slots fail.
func (l *Ledger) StartRefused(now time.Time, plan Increase, reason *cloud.Failure) {
	for _, m := range plan.starts {
		m.parking.start.restUntil = now.Add(firstRest)
		if m.isStarting() {
			m.become(now, parked)
			m.Parking.Power = cloud.Deallocated
			l.failStart(now, m, bounded(reason))
		}
	}
	l.group.Launching = false
	l.balance(now, l.mark())
}

// endStart is for a machine that was starting, and that a reading shows parked.
func (l *Ledger) endStart(now time.Time, m *machine) {
	if record := &m.parking.start; m.Failure != nil || record.sends > 0 {
		record.restUntil = now.Add(firstRest)
		if record.failures++; record.failures > 1 {
			record.restUntil = now.Add(laterRest)
		}
	}
	l.failStart(now, m, cmp.Or(m.Failure, startCancelled))
}

// failStart leaves the slot rolled back, since the machine fills its place in the size again.
// Releasing it then writes nothing off.
func (l *Ledger) failStart(now time.Time, m *machine, failure *cloud.Failure) {
	record := &m.parking.start
	i := record.slotIn(l.slots)
	// If its own slot has been released, a later request must not get the error.
	hasSlot := i >= 0 && l.unaccounted() < 0 && (l.writtenOff == 0 || l.slots[i].serial <= record.lastSlot)
	if failure != startCancelled || hasSlot && l.slots[i].awaited() {
		l.emit(Event{Kind: LaunchFailed, Count: 1, Machine: m.id(), Failure: failure})
	}
	if hasSlot {
		l.slots[i].fail(now, failure)
		l.slots[i].rolledBackAt = now
	}
	record.sends, record.firstSlot, record.lastSlot = 0, 0, 0
}

// mayStartAgain reports whether a start that the cloud has dropped, as it may for a later
// operation, is still wanted.
func (l *Ledger) mayStartAgain(m *machine) bool {
	return m.parking.start.sends < maxSends && m.parking.oldNode.state == nodeAbsent && l.awaitsMachine()
}

func (l *Ledger) awaitsMachine() bool {
	return slices.ContainsFunc(l.slots, func(s *slot) bool { return s.isOpen() && s.owner != 0 && s.failure == nil })
}

func (l *Ledger) awaitsStart() bool {
	return l.awaitsMachine() && slices.ContainsFunc(l.listed, (*machine).isStarting)
}

// DroppedStarts returns the machines to start once more, as of the last reading.
func (l *Ledger) DroppedStarts() (machines []cloud.Machine) {
	for _, m := range l.listed {
		if m.isStarting() && m.Parking.Power == cloud.Deallocated && l.mayStartAgain(m) {
			machines = append(machines, m.Machine)
		}
	}
	return machines
}

// StartedAgain records that the machines of DroppedStarts have had their last try.
func (l *Ledger) StartedAgain(machines []cloud.Machine) {
	for _, read := range machines {
		l.machines[Key(read.ProviderID)].parking.start.sends = maxSends
	}
}
