package placeholder

import (
	"fmt"
	"slices"
	"time"
)

// Release closes the slots with the given IDs, and returns how many it closed.
// The target falls at once, whatever the cloud does (rule "release"). An ID that is no
// open slot is ignored: the machine has come, or the delete is a repeat.
func (l *Ledger) Release(now time.Time, caller Caller, ids []string) int {
	named := make(map[string]bool, len(ids))
	for _, id := range ids {
		named[id] = true
	}
	released := l.release(func(s *slot) bool {
		if named[s.id] {
			failure := s.failure
			if failure == nil {
				failure = l.launchTimeout(caller)
			}
			l.owe(now, caller, &s.claim, failure)
		}
		return named[s.id]
	})
	l.noteMiscount(caller, len(named)-released)
	return released
}

// Decrease closes up to n slots, and returns how many it closed. It never ends a
// machine, and fails only if there is no slot at all: autoscaler 1.36 asks for the
// whole of a timed-out increase back, even if part of it arrived.
func (l *Ledger) Decrease(caller Caller, n int) (int, error) {
	if l.ownership.foreign {
		return 0, ErrForeignGroup
	}
	l.noteTimeout(caller)
	if len(l.slots) == 0 {
		return 0, fmt.Errorf("%w: all %d machines of the target exist; delete them by ID", ErrNoOpenSlots, l.Target())
	}
	// Failed slots go first, and then the oldest, which have waited longest.
	chosen := make(map[*slot]bool, min(n, len(l.slots)))
	for _, failed := range []bool{true, false} {
		for _, s := range l.slots {
			if len(chosen) < n && (s.failure != nil) == failed {
				chosen[s] = true
			}
		}
	}
	return l.release(func(s *slot) bool { return chosen[s] }), nil
}

func (l *Ledger) release(chosen func(*slot) bool) int {
	before := len(l.slots)
	l.slots = slices.DeleteFunc(l.slots, func(s *slot) bool {
		if !chosen(s) {
			return false
		}
		if s.isOpen() {
			l.writtenOff++
		}
		return true
	})
	return before - len(l.slots)
}
