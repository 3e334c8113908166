package armsim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

const overprovisionLasts = 30 * time.Second

// advance plays, in order, whatever has come due.
func (set *scaleSet) advance(now time.Time) {
	for {
		at := set.nextEvent()
		if at.IsZero() || at.After(now) {
			set.finish(now)
			return
		}
		set.advanceMoves(at)
		set.decideLaunches(at)
		set.ageVMs(at)
		set.finish(at)
	}
}

func (set *scaleSet) nextEvent() (next time.Time) {
	consider := func(times ...time.Time) {
		for _, t := range times {
			if !t.IsZero() && (next.IsZero() || t.Before(next)) {
				next = t
			}
		}
	}
	consider(set.pending...)
	for _, v := range set.vms {
		consider(v.readyAt, v.surplusUntil, v.goneAt, v.move.due)
	}
	return next
}

func (set *scaleSet) decideLaunches(at time.Time) {
	before := len(set.pending)
	set.pending = slices.DeleteFunc(set.pending, func(due time.Time) bool { return !due.After(at) })
	launched := 0
	for range before - len(set.pending) {
		switch {
		case set.launch.Successes > 0 || set.launch.Outcome == sim.Succeed:
			set.launch.Successes = max(set.launch.Successes-1, 0)
			if set.model.Overprovision && launched%5 == 0 {
				set.addVM(at).surplusUntil = at.Add(overprovisionLasts)
			}
			v := set.addVM(at)
			set.takeFromStandbyPool(v)
			if set.model.Overprovision {
				v.updatingUntil = at.Add(2 * overprovisionLasts)
			}
			if set.extensionFailure != nil {
				v.failure, set.running.err = set.extensionFailure, set.extensionFailure
			}
			launched++
		case set.launch.Outcome == sim.StockOut:
			set.stockOut(at)
		case set.launch.Outcome == sim.DiesBooting:
			v := set.addVM(at)
			v.neverRan, v.readyAt = true, at.Add(sim.DiesAfter)
		default:
			set.silent++
		}
	}
}

func (set *scaleSet) stockOut(at time.Time) {
	failure := &wireError{
		Code: cmp.Or(set.stockOutCode, "ZonalAllocationFailed"),
		Message: cmp.Or(set.launch.Message,
			fmt.Sprintf("Allocation failed. This zone has too little capacity for %s.", set.model.Size)),
	}
	set.running.err = failure
	if set.sim.options.RollBack {
		set.running.rollBack++
	}
	switch options := set.sim.options; {
	case options.TakesBack:
		v := set.addVM(at)
		v.neverRan, v.takenBack, v.readyAt = true, true, at.Add(TakenBackAfter)
	case !options.RollBack && !options.LeavesGap:
		v := set.addVM(at)
		v.failure, v.neverRan, v.power, v.readyAt = failure, true, "", time.Time{}
	}
}

func (set *scaleSet) unusableKey() *wireError {
	return &wireError{Code: "KeyVaultAccessForbidden", Message: cmp.Or(set.launch.Message, "The disk's key cannot be used.")}
}

func (set *scaleSet) ageVMs(at time.Time) {
	due := func(t time.Time) bool { return !t.IsZero() && !t.After(at) }
	for _, v := range set.vms {
		switch {
		case due(v.goneAt):
			set.decrement(v)
		case due(v.surplusUntil):
			set.remove(at, v, sim.Reclaimed)
		case due(v.readyAt) && v.takenBack:
			v.end, v.ended, v.goneAt = sim.Reclaimed, at, at
		case due(v.readyAt) && v.neverRan:
			v.failure = set.unusableKey()
			v.power, v.readyAt, v.changed = "", time.Time{}, at
			if set.running != nil {
				set.running.err = v.failure
			}
		case due(v.readyAt):
			v.readyAt, v.changed = time.Time{}, at
		}
	}
	set.vms = slices.DeleteFunc(set.vms, func(v *vm) bool { return due(v.goneAt) })
}

// finish ends the operation in progress if it has nothing left to wait for.
func (set *scaleSet) finish(at time.Time) {
	op := set.running
	switch {
	case op == nil, len(set.pending) > 0, set.silent > 0 && set.sim.options.Stall,
		slices.ContainsFunc(set.vms, func(v *vm) bool { return !v.readyAt.IsZero() || v.move.bySet }),
		set.model.Overprovision && slices.ContainsFunc(set.vms, func(v *vm) bool { return !v.counts() }),
		slices.ContainsFunc(op.deleting, func(v *vm) bool { return v.goneAt.After(at) }):
		return
	}
	op.status, op.ended, op.deleting = "Succeeded", at, nil
	if set.failed = op.err != nil; set.failed {
		op.status = "Failed"
	}
	if op.rollBack > 0 {
		set.capacity = max(set.capacity-op.rollBack, 0)
		set.version++
	}
	set.running, set.settled = nil, at
}

func (set *scaleSet) provisioningState() string {
	switch {
	case set.running != nil, slices.ContainsFunc(set.vms, func(v *vm) bool { return !v.counts() }):
		return "Updating"
	case set.failed:
		return "Failed"
	}
	return "Succeeded"
}
