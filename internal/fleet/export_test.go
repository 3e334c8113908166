package fleet

import (
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

// WithLedger runs a test's own code where the fleet would call a ledger.
func (f *Fleet) WithLedger(id string, do func(*placeholder.Ledger)) {
	if g, err := f.group(id); err == nil {
		g.locked(func(time.Time) { do(g.ledger) })
	}
}
