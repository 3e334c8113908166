package placeholder

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Released counts the slots that a request has closed. The cloud's size has room for the Open
// ones, which are to be written off before the next Sync.
type Released struct{ Slots, Open int }

// Release closes the slots with the given IDs.
// The target falls at once, whatever the cloud does (rule "release"). An ID that is no
// open slot is ignored: the machine has come, or the delete is a repeat.
func (v *View) Release(now time.Time, caller Caller, ids []string) Released {
	named := make(map[string]bool, len(ids))
	for _, id := range ids {
		named[id] = true
	}
	var chosen []*slot
	for _, s := range v.slots {
		if named[s.id] {
			chosen = append(chosen, s)
			v.noteGivenUp(now, caller, &s.claim, cmp.Or(s.failure, v.launchTimeout(caller)))
		}
	}
	released := v.release(chosen)
	v.noteOverlooked(caller, len(named)-released.Slots)
	return released
}

// Decrease closes up to n slots. It never ends a
// machine, and fails only if there is no slot at all: autoscaler 1.36 asks for the
// whole of a timed-out increase back, even if part of it arrived.
func (v *View) Decrease(caller Caller, n int) (Released, error) {
	if v.ownership.foreign {
		return Released{}, ErrForeignGroup
	}
	v.noteTimeout(caller)
	if len(v.slots) == 0 {
		// The autoscaler misses the Nodes that are held back, and ends each loop in which it is refused.
		v.releaseNodes()
		return Released{}, fmt.Errorf("%w: all %d machines of the target exist; delete them by ID", ErrNoOpenSlots, v.target())
	}
	// Failed slots go first, and then the oldest, which have waited longest.
	var failed, waiting []*slot
	for _, s := range v.slots {
		if s.failure != nil {
			failed = append(failed, s)
		} else {
			waiting = append(waiting, s)
		}
	}
	inTurn := slices.Concat(failed, waiting)
	return v.release(inTurn[:min(n, len(inTurn))]), nil
}

func (v *View) release(slots []*slot) Released {
	v.closeSlots(slots)
	return Released{Slots: len(slots), Open: count(slots, (*slot).isOpen)}
}
