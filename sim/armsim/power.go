package armsim

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// The power states that a VM can rest in.
const (
	running     = "running"
	stopped     = "stopped"
	deallocated = "deallocated"
)

// step is how far a deallocation or a start of one VM has come.
type step int

const (
	resting step = iota
	deallocating
	// allocating waits for hardware, and still shows as deallocated.
	allocating
	poweringOn
)

// move is a change of a VM's power that is under way. The VM's own power and failure
// stay as they were until it ends, so a move that is dropped leaves no trace.
type move struct {
	step step
	// due is when the step ends. It is zero if it hangs.
	due time.Time
	// bySet says that the set's operation waits for it.
	bySet bool
}

func (v *vm) off() bool {
	return v.move.step != resting || v.power == deallocated || v.power == stopped
}

func (v *vm) shownPower() string {
	switch v.move.step {
	case deallocating:
		return "deallocating"
	case poweringOn:
		return "starting"
	}
	return v.power
}

func (set *scaleSet) deallocate(now time.Time, v *vm, bySet bool) (begun bool) {
	switch {
	case v.end != sim.Alive, v.neverRan, v.move.step == deallocating, v.move.step == resting && v.power == deallocated:
		return false
	case bySet && v.protected:
		return false // The operation succeeds all the same.
	}
	v.move, v.readyAt = move{deallocating, set.deallocationDue(now), bySet}, time.Time{}
	return true
}

func (set *scaleSet) deallocationDue(now time.Time) time.Time {
	if set.holdDeallocations {
		return time.Time{}
	}
	return now.Add(set.sim.options.DeallocateTime)
}

func (set *scaleSet) start(now time.Time, v *vm, bySet bool) {
	if v.end != sim.Alive || v.neverRan || !v.off() || v.move.step == allocating || v.move.step == poweringOn {
		return
	}
	if v.move.step == deallocating {
		v.power = deallocated
	}
	v.move = move{allocating, set.allocationDue(now), bySet}
}

func (set *scaleSet) allocationDue(now time.Time) time.Time {
	return now.Add(set.launch.Delay + set.sim.options.StartTime/2)
}

// retryStarts makes the starts that wait for hardware follow a new Launch.
func (set *scaleSet) retryStarts(now time.Time) {
	for _, v := range set.vms {
		if v.move.step == allocating {
			v.move.due = set.allocationDue(now)
		}
	}
}

func (set *scaleSet) dropMoves() {
	for _, v := range set.vms {
		if v.move.bySet {
			v.move = move{}
		}
	}
}

func (set *scaleSet) advanceMoves(at time.Time) {
	for _, v := range set.vms {
		if v.move.due.IsZero() || v.move.due.After(at) {
			continue
		}
		switch v.move.step {
		case deallocating:
			v.rest(at, deallocated, nil)
		case allocating:
			set.allocate(at, v)
		case poweringOn:
			v.rest(at, running, nil)
			v.starts = append(v.starts, at)
		}
	}
}

func (v *vm) rest(at time.Time, power string, failure *wireError) {
	v.move, v.power, v.failure, v.changed = move{}, power, failure, at
}

func (set *scaleSet) allocate(at time.Time, v *vm) {
	var failure *wireError
	switch launch := &set.launch; {
	case sim.Spend(&launch.Successes) || launch.Outcome == sim.Succeed:
		v.move.step, v.move.due = poweringOn, at.Add(set.sim.options.StartTime/2)
		return
	case launch.Outcome == sim.Silent:
		v.move.due = time.Time{}
		return
	case launch.Outcome == sim.DiesBooting:
		failure = set.unusableKey()
	default:
		failure = &wireError{
			Code:    cmp.Or(set.stockOutCode, "AllocationFailed"),
			Message: cmp.Or(launch.Message, "Allocation failed. There is no room to start a "+v.size+" here."),
		}
	}
	if v.move.bySet {
		set.running.err = failure
	}
	v.rest(at, v.power, failure)
}
