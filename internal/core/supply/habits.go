package supply

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// Habits are the ways in which clouds differ, one field for each. A rule asks for the habit that
// it depends on, and never which cloud it is.
type Habits struct {
	// FillsOnlyWhenAsked says that the cloud works on a gap only during an operation. Otherwise it
	// keeps trying for as long as the gap is in the size.
	FillsOnlyWhenAsked bool
	// DeletesInOwnTime says that a delete is an operation too. It lowers the size when the cloud
	// gets to it, whatever we ask, and the cloud may drop it.
	DeletesInOwnTime bool
	// PicksAtOnce says that a size below the machines ends some in the same operation, so no
	// repair could come in time.
	PicksAtOnce bool
	// HidesNewMachines says that a machine can be working before any listing has shown it.
	HidesNewMachines bool

	// SizeLag and ListingLag are how long after a change a reading may lack it.
	SizeLag, ListingLag time.Duration
	// DeleteBatch and ProtectBatch are the most machines in one call, or zero for any number.
	DeleteBatch, ProtectBatch int
}

// HabitsOf spells out what the contract of cloud.Traits says.
func HabitsOf(traits cloud.Traits) Habits {
	return Habits{
		FillsOnlyWhenAsked: traits.TriesOnce,
		DeletesInOwnTime:   traits.TriesOnce,
		PicksAtOnce:        traits.TriesOnce,
		HidesNewMachines:   traits.TriesOnce,
		SizeLag:            traits.StaleFor,
		ListingLag:         traits.ListingLag,
		DeleteBatch:        traits.DeleteBatch,
		ProtectBatch:       traits.ProtectBatch,
	}
}

// Lag is how long after a change a reading may still show any part of the group as it was.
func (h Habits) Lag() time.Duration { return max(h.SizeLag, h.ListingLag) }
