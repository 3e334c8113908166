package capacity

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
)

// gap divides what the members leave of the size.
//
// Invariant: writtenOff and bought are not negative, and together fit into the unfilled units.
type gap struct {
	// writtenOff is the part that nobody wants any more.
	writtenOff int
	// bought is the part that we asked for. It is wanted whatever the cloud is doing.
	bought int
	// fillingUntil is how long the machines of a finished operation may still appear.
	fillingUntil time.Time
	// inherited is what a predecessor had written off, at the size that its note has.
	inherited int
}

func (g *gap) check(unfilled int) error {
	if g.writtenOff < 0 || g.bought < 0 || g.writtenOff+g.bought > unfilled {
		return fmt.Errorf("%d written-off and %d bought units do not fit into a gap of %d", g.writtenOff, g.bought, unfilled)
	}
	return nil
}

// fitInto restores the invariant. A machine that arrives fills what is wanted first.
func (g *gap) fitInto(unfilled int) {
	g.writtenOff = min(max(g.writtenOff, 0), unfilled)
	g.bought = min(g.bought, unfilled-g.writtenOff)
}

// unfilled is what the members leave of the size.
func (c *Capacity) unfilled() int { return max(0, c.belief.size-c.roster.units((*member).fillsPlace)) }

// missing is the part of that which is wanted.
func (c *Capacity) missing() int { return c.unfilled() - c.gap.writtenOff }

// slotUnits is the least that the next machine counts for.
func (c *Capacity) slotUnits() int { return max(c.group.SlotUnits, 1) }

// slots is how many machines it may take to fill the units.
func (c *Capacity) slots(units int) int { return (units + c.slotUnits() - 1) / c.slotUnits() }

// isFilling reports whether the machines of an operation that went well may still appear.
func (c *Capacity) isFilling() bool { return c.readAt.Before(c.gap.fillingUntil) && !c.group.GaveUp }

// followFilling writes off a gap that is not ours and that nobody is filling. It is for a cloud
// that fills only when asked. wanted is how much of the gap was wanted before the reading, and
// risen by how much others have raised the size since.
func (c *Capacity) followFilling(wanted, risen int) {
	if c.group.Filling > 0 || risen > 0 {
		c.gap.fillingUntil = c.readAt.Add(c.habits.ListingLag)
	}
	expected := max(c.gap.bought, c.group.Filling)
	if c.isFilling() {
		expected = max(expected, wanted+risen)
	}
	c.gap.writtenOff = max(c.gap.writtenOff, c.unfilled()-expected)
}

// judgeFoundGap is followFilling for a gap that we did not see open. It may be the machines of an
// operation that has just succeeded, which would be bought again if it were written off. old is the
// part that is known to be older than that.
func (c *Capacity) judgeFoundGap(old int) {
	c.gap.fillingUntil = c.readAt.Add(c.habits.ListingLag)
	if settled := c.group.SettledAt; !settled.IsZero() && c.group.Filling == 0 {
		age := c.group.Now.Sub(settled)
		c.gap.fillingUntil = clock.Earlier(c.gap.fillingUntil, c.gap.fillingUntil.Add(-age))
	}
	c.followFilling(c.unfilled()-old, 0)
}

// unitsRead is what the last reading's own machines fill of its size.
func (c *Capacity) unitsRead() (sum int) {
	for _, m := range c.group.Machines {
		if m.State != cloud.Leaving {
			sum += max(m.Units, 1)
		}
	}
	return sum
}
