package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// A cloud dates a machine by its creation. One that comes from a standby pool, or is attached, can be
// days old when it first has a reason to join the cluster (rule "arrivals").

// hasUnexplainedGap reports whether the size has room that no increase of ours has made. An old machine
// that listings have omitted could be in it.
func (v *View) hasUnexplainedGap() bool {
	wasFoundMissing := func(s *slot) bool { return s.isOpen() && !s.bought && !s.unconfirmed }
	return v.supply.WrittenOff > 0 || slices.ContainsFunc(v.slots, wasFoundMissing)
}

// dateByArrival is for a machine that was certainly no member at the last reading.
func (m *machine) dateByArrival(now time.Time) {
	isNew := m.firstRead.Equal(now)
	// A younger one may only have been listed late, and has been booting since its creation.
	if isNew && now.Sub(m.launched) > timers.Omission {
		m.launched = now
	}
}
