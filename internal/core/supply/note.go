package supply

import "time"

// Note is what a process that is killed leaves for its successor. Without it nothing is
// harmed, but flags stay set and deletes stay undone. Machines are provider IDs.
type Note struct {
	// Size is the cloud's, and Replaced what readings may still show instead.
	Size     int        `json:"size,omitempty"`
	Replaced []Replaced `json:"replaced,omitempty"`
	// WrittenOff is the part of Size that no operation is filling. It tells a successor that the gap is old.
	WrittenOff int `json:"writtenOff,omitempty"`
	// Flags are the machines that we may have protected. They are needed until HoldUntil.
	Flags     []string  `json:"flags,omitempty"`
	HoldUntil time.Time `json:"holdUntil,omitzero"`
	// ClearLandsUntil is how long a call that clears flags can still take effect.
	ClearLandsUntil time.Time `json:"clearLandsUntil,omitzero"`
	Unsure          Unsure    `json:"unsure,omitzero"`
	Watch           Watch     `json:"repair,omitzero"`
	// Removing and Parking are the machines whose deletes were answered as done.
	Removing []Identity `json:"removing,omitempty"`
	Parking  []Identity `json:"parking,omitempty"`
}

// IsEmpty reports whether a successor could do without the note.
func (n Note) IsEmpty() bool {
	return len(n.Replaced)+len(n.Flags)+len(n.Removing)+len(n.Parking) == 0 && n.WrittenOff == 0 &&
		n.ClearLandsUntil.IsZero() && n.Unsure == Unsure{} && n.Watch == Watch{}
}

// Identity tells a machine from others that have had its provider ID.
type Identity struct {
	Key      string    `json:"key"`
	UID      string    `json:"uid,omitempty"`
	Launched time.Time `json:"launched,omitzero"`
}

// Replaced is a state of the group from before a write of ours. Readings may show it until Until.
type Replaced struct {
	Size    int       `json:"size"`
	Version string    `json:"version,omitempty"`
	Until   time.Time `json:"until"`
}

// Unsure is a write that has been sent, and is not known to have taken effect.
type Unsure struct {
	// Until is when readings stop being able to show it for the first time. It is zero if
	// there is no such write.
	Until time.Time `json:"until"`
	// Size is what the write would leave. If it is Stepwise, it is several decrements, and
	// can leave any size on the way there.
	Size     int  `json:"size"`
	Stepwise bool `json:"stepwise,omitempty"`
}

// Watch is the time after our writes in which a repair may be needed.
type Watch struct {
	// Until is when the last of those writes stops being able to cost a machine.
	Until time.Time `json:"until"`
	// Since is on the cloud's clock. A machine launched before then did not cross any of them.
	Since time.Time `json:"since,omitzero"`
}
