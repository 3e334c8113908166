package capacity

// TrustGaps takes away the wait on a gap that was found open, to show that the proof needs it.
func (c *Capacity) TrustGaps() { c.doubt = doubt{} }
