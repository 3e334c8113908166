package placeholder

import "errors"

// The reasons for which a View turns a request down.
var (
	// ErrPastMaximum means that the group may not grow that far.
	ErrPastMaximum = errors.New("past the maximum size")
	// ErrBelowMinimum means that the group may not lose that many working machines.
	ErrBelowMinimum = errors.New("below the minimum size")
	// ErrFrozen means that the cloud would accept an increase and launch nothing.
	ErrFrozen = errors.New("the group cannot launch machines")
	// ErrOwedBackoff comes with the *cloud.Failure that the caller missed.
	ErrOwedBackoff = errors.New("the last scale-up failed")
	// ErrNoOpenSlots means that a decrease found nothing to release.
	ErrNoOpenSlots = errors.New("no capacity is awaited")
	// ErrUnknownMachine means that a Node names no machine of the group.
	ErrUnknownMachine = errors.New("no such machine in the group")
	// ErrMayBeWorking means that a machine was called unregistered by a caller who
	// cannot know that.
	ErrMayBeWorking = errors.New("the machine may have a Node: call Refresh first, or name the real Node")
	// ErrUnknownAge means that only their ages would tell whether the machines are another cluster's.
	ErrUnknownAge = errors.New("none of the group's machines has a Node, and their ages cannot be read just now")
	// ErrForeignGroup means that the group seems to be another cluster's.
	ErrForeignGroup = errors.New("none of the group's machines has a Node in this cluster, so it may be another cluster's: check the discovery tags")
)
