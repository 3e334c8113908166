package placeholder

import (
	"errors"
	"fmt"
)

// Check returns an error if the Ledger contradicts itself, which is a bug. It is
// meant for tests, and takes time in proportion to the group's size.
func (l *Ledger) Check() error {
	var broken []error
	require := func(holds bool, format string, args ...any) {
		if !holds {
			broken = append(broken, fmt.Errorf(format, args...))
		}
	}
	// Only a gap too large to list may have no place.
	require(l.unaccounted() == 0 || l.unaccounted() > 0 && l.gap() > MaxSlots,
		"the gap of %d is not %d open slots, %d written off and %d awaiting a decrement",
		l.gap(), count(l.slots, (*slot).isOpen), l.writtenOff, l.awaitingDecrement)
	require(l.writtenOff >= 0 && l.awaitingDecrement >= 0 && l.watch.room >= 0, "a count is negative")
	require(len(l.slots) <= MaxSlots, "there are %d slots", len(l.slots))

	ids := make(map[string]bool, len(l.slots))
	for _, s := range l.slots {
		ids[s.id] = true
	}
	require(len(ids) == len(l.slots), "two slots have one ID")

	present := 0
	for _, m := range l.machines {
		if m.isListed() {
			present++
		}
		require(m.isHidden() || !m.isParked() && !m.isStarting(), "%s is parked and not hidden", m.ProviderID)
		require(!m.isHidden() || !m.isLive() && !m.isRegistered() && m.owner == 0, "%s is hidden and has a life", m.ProviderID)
	}
	require(present == len(l.listed) && count(l.listed, (*machine).isListed) == present,
		"%d machines are listed, and %d are in a state that is", len(l.listed), present)
	if err := errors.Join(broken...); err != nil {
		return fmt.Errorf("the ledger of %q is inconsistent: %w", l.config.Group, err)
	}
	return nil
}
