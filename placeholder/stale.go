package placeholder

import (
	"slices"
	"time"
)

// overwrite is a desired size that we replaced, and that reads may still show.
type overwrite struct {
	size int
	at   time.Time
}

// uncertainWrite is a write that may have taken effect without showing in reads yet.
type uncertainWrite struct {
	until time.Time
	// size is what it would have made the desired size.
	size int
}

// wrote records that we changed the desired size.
func (l *Ledger) wrote(now time.Time, size int) {
	if l.config.StaleFor > 0 {
		l.overwritten = append(l.overwritten, overwrite{size: l.group.Desired, at: now})
	}
	l.keepFlags(now)
	if l.group.Desired >= l.growth.expect {
		l.growth.expect = size
	}
	if l.group.Desired >= l.watch.expect {
		l.watch.expect = size
	}
	l.group.Desired, l.readDesired, l.firmSize = size, size, size
}

// overwriteUncertain is for a write that replaces whatever an uncertain one has left. If that
// was several decrements, it can be any size on the way down.
func (l *Ledger) overwriteUncertain(now time.Time) {
	if !l.unsettled(now) {
		return
	}
	least := l.uncertainWrite.size
	for size := least; size <= max(least, l.group.Desired-1); size++ {
		l.overwritten = append(l.overwritten, overwrite{size: size, at: now})
	}
}

// correctStale returns the desired size to believe, given the one that was read.
func (l *Ledger) correctStale(now time.Time, read int) int {
	l.readDesired = read
	l.overwritten = slices.DeleteFunc(l.overwritten, func(o overwrite) bool {
		return now.Sub(o.at) > l.config.StaleFor
	})
	if slices.ContainsFunc(l.overwritten, func(o overwrite) bool { return o.size == read }) {
		return l.group.Desired
	}
	if l.unsettled(now) && read == l.uncertainWrite.size && read != l.group.Desired {
		// The write did land, and later reads may again be from before it.
		l.wrote(now, read)
		l.uncertainWrite = uncertainWrite{}
	}
	return read
}

// Stale reports whether the last reading seemed to be from before one of our
// writes. Another one is then worth waiting for.
func (l *Ledger) Stale() bool { return l.readDesired != l.group.Desired }

// Doubt records that a write of the desired size had no certain outcome. Until
// reads can be trusted to show it, no write is computed from them (rule "increases").
func (l *Ledger) Doubt(now time.Time, size int) {
	l.keepFlags(now)
	l.uncertainWrite = uncertainWrite{until: now.Add(l.config.StaleFor), size: size}
	l.firmSize = min(l.firmSize, size)
}

// mayPredateWrite reports whether a reading may be from before a write of ours, or of an earlier process.
func (l *Ledger) mayPredateWrite(now time.Time) bool {
	return len(l.overwritten) > 0 || l.unsettled(now) || now.Sub(l.unseen.firstRead) < l.config.StaleFor
}

func (l *Ledger) unsettled(now time.Time) bool { return now.Before(l.uncertainWrite.until) }
