package capacity

// largest is the most units that a member or the next machine has.
func (c *Capacity) largest() int {
	_, largest := c.roster.extremes((*member).mayExist)
	return max(largest, c.slotUnits())
}

// isWeighted reports whether the machines differ in their units.
func (c *Capacity) isWeighted() bool { return c.largest() > c.slotUnits() }

// surplus is by how much the units exceed the size. It leaves out an overshoot: the cloud fills
// the last units of a weighted group with whatever machine it can get.
func (c *Capacity) surplus(units int) int {
	excess := max(0, units-c.belief.size)
	if isOvershoot := excess < c.largest() && c.group.Replacements.AtLeast == 0; isOvershoot {
		return 0
	}
	return excess
}

// cloudEndsSurplus reports whether the cloud will end machines above the size by itself.
func (c *Capacity) cloudEndsSurplus() bool {
	return c.group.Surging && c.roster.units(c.shield.isFlaggedByOthers) <= c.belief.size
}

// lastingExcess is the listed units above the size that are there to stay. A Grow that did not
// count them would buy nothing.
func (c *Capacity) lastingExcess() int {
	listed := c.roster.units((*member).isListed)
	if c.surplus(listed) > 0 && c.cloudEndsSurplus() {
		return 0
	}
	return max(0, listed-c.belief.size)
}

// unitsBeingReplaced is how many of the members may have lost their places to replacements. The
// cloud's record can show one that the listing does not, behind a gap or an omitted machine.
func (c *Capacity) unitsBeingReplaced() int {
	return max(c.surplus(c.roster.units((*member).mayExist)), c.group.Replacements.AtLeast)
}

// isReplacing reports whether the cloud is about to end machines that it has replaced launch-first.
// A surplus of any other cause looks the same, and passes as soon.
func (c *Capacity) isReplacing() bool { return c.unitsBeingReplaced() > 0 && c.cloudEndsSurplus() }
