package placeholder

import "time"

// Bounds is a group as the autoscaler identifies it.
type Bounds struct {
	ID       string
	Min, Max int
}

// target is the group's size. Whenever it is above the live machines, placeholders make up the
// difference (rule "placeholders").
func (v *View) target() int {
	if len(v.slots) == 0 {
		return max(0, v.live-v.supply.Surplus) + v.outline.size
	}
	// Surplus machines are counted too. Otherwise the autoscaler would think that
	// nothing is upcoming, and ignore the errors on the slots.
	return v.live + len(v.slots)
}

// Target is the size that the caller is told.
func (v *View) Target(now time.Time, caller Caller) int {
	if caller.Handover {
		// The caller then asks for what is on its way, and adopts it (rule "the handover").
		return max(0, v.target()-v.Adoptable(now, caller))
	}
	return v.target()
}

// NoteBoundsAsked comes before a caller is told the Bounds.
func (v *View) NoteBoundsAsked(caller Caller) {
	v.judgeForeign(caller)
}

// Bounds are the group's own, narrowed to what the caller may do just now.
func (v *View) Bounds(caller Caller) Bounds {
	b := Bounds{ID: v.config.Group, Min: v.supply.Min, Max: v.supply.Max}
	if v.ownership.foreign {
		// The autoscaler leaves alone a group that has no room either way.
		b.Min = v.target()
		b.Max = v.target()
	}
	if caller.Handover {
		// The caller can ask for no more than is on its way.
		b.Max = min(b.Max, v.target())
		b.Min = min(b.Min, b.Max)
	}
	return b
}
