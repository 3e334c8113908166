package group

// quietLoops without an increase show that a client wants no more of what is in flight.
const quietLoops = 2

// Handover is a client's start among capacity in flight that is not its own (rule "the
// handover"). Each target is shown without that capacity, and each maximum as the true
// target. So the client can ask only for what is already coming, and adopts it.
type Handover struct {
	Active bool
	// lastBusy is the last loop that had an increase, or could not have had one.
	lastBusy uint64
}

// BeginHandover is for a client's first loop, or one that shows it a new group.
func BeginHandover(loop uint64) Handover { return Handover{Active: true, lastBusy: loop - 1} }

// NoteIncrease is for a loop in which the client has asked for more.
func (h *Handover) NoteIncrease(loop uint64) { h.lastBusy = loop }

// Follow ends the handover when its time has come, at the start of a loop. unread says that some
// group may have capacity in flight that has not been read yet.
func (h *Handover) Follow(loop uint64, unread bool, anyAdoptable func() bool) {
	switch {
	case !h.Active:
	case unread:
		h.lastBusy = loop
	default:
		h.Active = loop <= h.lastBusy+quietLoops && anyAdoptable()
	}
}
