package history

import (
	"cmp"
	"time"
)

const (
	// longestOmission and the stalest read stay within the five minutes of the fault model.
	longestOmission = 5*time.Minute - stalest - 2*tick
	// shownFor ends one omission before the next can begin, since it has room for a listing.
	shownFor = 70 * time.Second
)

// omission hides each group's oldest machines until a time, whatever the other faults.
type omission struct {
	oldest int
	until  time.Time
	// since is when listings began to lack machines, and lastAt when they last did.
	since, lastAt time.Time
}

func omitForLong(w *world, _ string, n time.Duration) {
	w.omission.oldest, w.omission.until = 5-int(n), time.Now().Add(n*longestOmission/4)
	w.witness.omitting(time.Until(w.omission.until))
	w.applyFaults()
}

// limitOmissions ends an omission whose time is up.
func (w *world) limitOmissions() {
	o, now := &w.omission, time.Now()
	if o.oldest == 0 && w.faults.OmitOldest == 0 && w.faults.ListingLag == 0 {
		if now.Sub(o.lastAt) > shownFor {
			*o = omission{}
		}
		return
	}
	switch o.since = cmp.Or(o.since, now); {
	case now.Sub(o.since) >= longestOmission:
		o.oldest, w.faults.OmitOldest, w.faults.ListingLag = 0, 0, 0
	case o.oldest > 0 && !now.Before(o.until):
		o.oldest, o.lastAt = 0, now
	default:
		o.lastAt = now
		return
	}
	w.applyFaults()
}
