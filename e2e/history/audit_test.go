package history

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim"
)

const (
	// blindSpot is how long before our write a change can go unseen on AWS: a stale
	// read of several pages, and then the write's own way there.
	blindSpot = stalest + 4*slowestReply
	// slowRead leaves no time for the two reads and the write that a repair needs.
	slowRead = 1500 * time.Millisecond
)

// cloudCall is a read of one group, or a write of its size.
type cloudCall struct {
	span
	failed bool
	// read is nil for a write.
	read *cloud.Group
}

// audit compares what happened in the cloud with what was asked for. Nothing else
// is running by then.
func (w *world) audit() tally {
	v := w.witness
	counts := tally{Histories: 1, Backoffs: v.backoffs}
	switch {
	case w.history.Protected:
		counts.Protected++
	case w.onAWS():
		counts.Unprotected++
	case w.history.parks():
		counts.Parking++
	}
	for id := range v.shown {
		if isSlot(id) {
			counts.Placeholders++
		}
	}
	for _, group := range groups {
		truth := w.cloud.State(group)
		counts.Machines += len(truth.Machines)
		falls := w.auditWrites(group, truth, &counts)
		for _, m := range truth.Machines {
			v.wantNamedIfParked(m.ProviderID)
			counts.Repeats += max(0, m.Decrements-1)
			counts.Parks, counts.Starts = counts.Parks+len(m.Parks), counts.Starts+len(m.Starts)
			switch {
			case m.Decrements > 1+w.successors(m.Decremented):
				v.breach("%s lowered the size %d times", m.ProviderID, m.Decrements)
			case m.End == sim.ScaledIn && m.Off:
				v.breach("%s was parked, and the cloud ended it after a write of ours", m.ProviderID)
			case v.registered[m.ProviderID].IsZero():
			case m.End == sim.Deleted && !v.named[m.ProviderID]:
				v.breach("%s had registered, and was deleted although nobody named its Node", m.ProviderID)
			case m.End == sim.ScaledIn:
				w.auditLoss(group, truth, m, falls, &counts.Lost)
			}
		}
	}
	if *strict && counts.Lost != (losses{}) {
		v.breach("harm that is otherwise only counted: %+v", counts.Lost)
	}
	return counts
}

// successors counts the shims that may have sent a delete at the given time without having seen
// their predecessor's. They must give the decrement back, and any lost machine is judged as usual.
func (w *world) successors(at time.Time) (n int) {
	for _, death := range w.witness.deaths {
		if w.onAWS() && (span{death, death.Add(blindSpot)}).overlaps(at, at) {
			n = 1
		}
	}
	return n
}

// race is one of those that docs/guarantees.md describes.
type race int

const (
	shrinkRace race = iota
	lateDelete
	lostUpdate
)

// fall is a write of ours that lowered the size, and the race that it could lose.
type fall struct {
	at   time.Time
	race race
}

func (w *world) auditWrites(group string, truth sim.State, counts *tally) (falls []fall) {
	unmatched := slices.Clone(w.witness.increases)
	for _, write := range truth.Writes {
		// An increase makes one write, and the next may come in the instant that it ends.
		i := slices.IndexFunc(unmatched, func(i increase) bool {
			return i.group == group && i.size == write.To && i.overlaps(write.At, write.At)
		})
		byIncrease := i >= 0
		if byIncrease {
			unmatched = slices.Delete(unmatched, i, i+1)
		}
		switch {
		case !byIncrease && write.To < write.From:
			counts.Lowerings++
			falls = append(falls, fall{write.At, shrinkRace})
		case !byIncrease:
			counts.Repairs++
		case write.To >= write.From:
		case w.onAWS() && w.overwroteUnseen(group, write):
			counts.Overwrites++
			falls = append(falls, fall{write.At, lostUpdate})
		default:
			w.witness.breach("an increase took %s from %d to %d", group, write.From, write.To)
		}
	}
	for _, m := range truth.Machines {
		if m.Decrements > 0 {
			falls = append(falls, fall{m.Decremented, lateDelete})
		}
	}
	return falls
}

// overwroteUnseen reports whether the size that a write replaced was another writer's or a
// dead shim's, and so new that the group's last reading did not show it.
func (w *world) overwroteUnseen(group string, write sim.Write) bool {
	recent := func(at time.Time) bool { return span{at, at.Add(blindSpot)}.overlaps(write.At, write.At) }
	for _, call := range slices.Backward(w.witness.calls[group]) {
		if call.read != nil && !call.failed && !call.to.After(write.At) && call.read.Desired != write.From {
			return recent(call.to) && slices.ContainsFunc(slices.Concat(w.witness.othersWrites[group], w.witness.deaths), recent)
		}
	}
	return false
}

// auditLoss counts a registered machine that the cloud ended after a write of ours, or
// calls it a breach. It is counted only on AWS without protection, after a launch or
// another writer crossed that write in the same group, and if the repair could not have been made.
func (w *world) auditLoss(group string, truth sim.State, victim sim.Machine, falls []fall, lost *losses) {
	for _, f := range falls {
		watch := span{f.at, clock.Earlier(victim.Ended, f.at.Add(placeholder.RepairWatch))}
		crossers := slices.DeleteFunc(slices.Clone(truth.Machines), func(m sim.Machine) bool {
			return !span{f.at.Add(-blindSpot), watch.to}.overlaps(m.Launched, m.Launched)
		})
		overShrink := f.race == lateDelete && slices.ContainsFunc(w.witness.othersWrites[group], func(at time.Time) bool {
			return span{f.at.Add(-blindSpot), f.at}.overlaps(at, at)
		})
		// A lost update needs no launch, if the larger size had made room for a surplus.
		crossed := len(crossers) > 0 || overShrink || f.race == lostUpdate
		caused := !f.at.After(victim.Ended) && !victim.SurplusSince.After(watch.to) && crossed
		if !w.onAWS() || w.history.Protected || !caused || !w.repairWasImpossible(group, watch, crossers) {
			continue
		}
		*[...]*int{shrinkRace: &lost.ShrinkRace, lateDelete: &lost.LateDelete, lostUpdate: &lost.LostUpdate}[f.race]++
		return
	}
	w.witness.breach("%s had registered, and the cloud ended it at %s, after a write of ours", victim.ProviderID, victim.Ended.Sub(w.started))
}

// repairWasImpossible reports whether the shim died during the watch, someone else set the
// size, or the shim was still trying when the watch ended and the cloud kept it from
// getting further. A shim that saw the surplus and did nothing has no excuse, and neither
// has one that did not look.
func (w *world) repairWasImpossible(group string, watch span, crossers []sim.Machine) bool {
	during := func(at time.Time) bool { return watch.overlaps(at, at) }
	if slices.ContainsFunc(w.witness.deaths, during) || slices.ContainsFunc(w.witness.othersWrites[group], during) {
		return true
	}
	var last *cloudCall
	for _, call := range w.witness.calls[group] {
		if call.from.Before(watch.to) && !call.from.Before(watch.from) && (last == nil || !call.from.Before(last.from)) {
			last = &call
		}
	}
	switch {
	case last == nil || watch.to.Sub(last.to) > guardEvery:
		return false
	case last.failed:
		return true
	case last.read == nil:
		return false
	}
	shown := func(m sim.Machine) bool {
		return m.Launched.After(last.from) || m.End != sim.Alive && !m.Ended.After(last.from) ||
			slices.ContainsFunc(last.read.Machines, func(read cloud.Machine) bool { return read.ProviderID == m.ProviderID })
	}
	live := len(slices.DeleteFunc(slices.Clone(last.read.Machines), func(m cloud.Machine) bool { return m.State == cloud.Leaving }))
	hidden := live <= last.read.Desired || slices.ContainsFunc(crossers, func(m sim.Machine) bool { return !shown(m) })
	return hidden || last.to.Sub(last.from) >= slowRead || !last.to.Before(watch.to)
}

// guardEvery is the time between two of the shim's looks at a size that it has lowered.
const guardEvery = 2250 * time.Millisecond
