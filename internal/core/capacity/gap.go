package capacity

import "time"

// gap is what the members leave of the size.
func (c *Capacity) gap() int { return max(0, c.size-c.units((*member).fillsPlace)) }

// missing is the part of the gap that is wanted.
func (c *Capacity) missing() int { return c.gap() - c.writtenOff }

// balance fits the parts of the gap into it. A machine that arrives fills what is wanted first.
func (c *Capacity) balance() {
	c.writtenOff = min(max(c.writtenOff, 0), c.gap())
	c.bought = min(c.bought, c.missing())
}

// risen is by how much the size has just been raised without us: by someone else since the last
// reading, when it was as given, or by a predecessor that left a note.
func (c *Capacity) risen(size int, blind bool) int {
	switch {
	case !blind:
	case len(c.replaced) > 0:
		size = c.replaced[0].Size
	default:
		return 0
	}
	return max(0, c.size-size)
}

// isFilling reports whether the machines of an operation that went well may still appear.
func (c *Capacity) isFilling() bool { return c.readAt.Before(c.fillingUntil) && !c.group.GaveUp }

// followFilling writes off a gap that is not ours and that nobody is filling. missing is
// what was missing before the reading.
func (c *Capacity) followFilling(began time.Time, missing, risen int) {
	if c.group.Filling > 0 || risen > 0 {
		c.fillingUntil = began.Add(c.traits.ListingLag)
	}
	expected := max(c.bought, c.group.Filling)
	if c.isFilling() {
		expected = max(expected, missing+risen)
	}
	c.writtenOff = max(c.writtenOff, c.gap()-expected)
}
