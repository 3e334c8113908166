package capacity

import (
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// belief is what we take the cloud's size to be. For as long as reads can lag behind our own
// write, that write is a floor (rule "the floor").
//
// Invariant: in a dispute, size is at least written. Outside one, mayBeLower is false.
type belief struct {
	size int
	// written is the size that our last write left.
	written int
	// replaced are the sizes that we have overwritten, and that readings may still show.
	replaced []supply.Replaced
	// unsure is a write that has been sent, and is not known to have landed.
	unsure supply.Unsure

	// disputedUntil is set by a size that we do not know, read while reads could still lag behind our
	// write. It may be from before that write, or someone's change since. A read from that time on settles it.
	disputedUntil time.Time
	// mayBeLower says that such a size was below ours.
	mayBeLower bool
}

func (b *belief) check() error {
	switch {
	case b.size < 0:
		return errors.New("the size is believed to be negative")
	case b.isDisputed() && b.size < b.written:
		return errors.New("a disputed size has been believed, although it is below our own write")
	case !b.isDisputed() && b.mayBeLower:
		return errors.New("a settled dispute still holds up writes")
	}
	return nil
}

func (b *belief) isUnsure() bool { return !b.unsure.Until.IsZero() }

// isShownByReadings is false while a reading can be older than a write of ours.
func (b *belief) isShownByReadings() bool { return len(b.replaced) == 0 && !b.isUnsure() }

func (b *belief) isDisputed() bool { return !b.disputedUntil.IsZero() }

// sizeNews is what the size in a reading means.
type sizeNews uint8

const (
	// nothingNew is the size that we believe, or one that may be older.
	nothingNew sizeNews = iota
	// ourWriteLanded is the unsure write, or a step of it.
	ourWriteLanded
	// mayBeOlderThanOurWrite is a size that we do not know, while reads can lag.
	mayBeOlderThanOurWrite
	// changedByOthers is any other.
	changedByOthers
)

// interpret says what the size in a reading means, given the version in the one before. It changes
// nothing. readsLag is false for a cloud whose size follows its writes.
func (b *belief) interpret(size int, version, lastVersion string, readsLag bool) sizeNews {
	// On Azure a Grow can write the size that is there already. Only the version shows that it has landed.
	hasChanged := size != b.size || version != lastVersion
	isOverwritten := slices.ContainsFunc(b.replaced, func(r supply.Replaced) bool { return r.Size == size && r.Version == version })
	isAStep := b.unsure.Stepwise && b.unsure.Size < size && size < b.size
	switch {
	case isOverwritten:
		return nothingNew
	case b.isUnsure() && hasChanged && (size == b.unsure.Size || isAStep):
		return ourWriteLanded
	case size == b.size:
		return nothingNew
	case !readsLag || len(b.replaced) == 0:
		return changedByOthers
	case size == b.written:
		// It may be older or newer than the higher size that we believe.
		return nothingNew
	}
	return mayBeOlderThanOurWrite
}

// expire forgets what a reading that began at that time can no longer show.
func (b *belief) expire(began time.Time) {
	b.replaced = slices.DeleteFunc(b.replaced, func(r supply.Replaced) bool { return r.Until.Before(began) })
	if b.disputedUntil.Before(began) {
		b.endDispute()
	}
}

func (b *belief) endDispute() {
	b.disputedUntil = time.Time{}
	b.mayBeLower = false
}

// dispute takes in a size that may be older than our last write. The higher one is believed meanwhile.
func (b *belief) dispute(size int) {
	b.disputedUntil = b.replaced[len(b.replaced)-1].Until
	if size < b.size {
		b.mayBeLower = true
	} else {
		b.size = size
	}
}

// wrote records a change of the size that is ours. Readings may show the old one until staleUntil.
func (b *belief) wrote(size int, oldVersion string, staleUntil time.Time) {
	b.replaced = append(b.replaced, supply.Replaced{Size: b.size, Version: oldVersion, Until: staleUntil})
	if b.isDisputed() && b.written != b.size {
		// Either may have been the one that this write has replaced.
		b.replaced = append(b.replaced, supply.Replaced{Size: b.written, Version: oldVersion, Until: staleUntil})
	}
	b.size = size
	b.written = size
	b.endDispute()
}
