package placeholder

import "errors"

// The reasons for which a Ledger turns a request down.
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
	// ErrForeignGroup means that the group seems to be another cluster's.
	ErrForeignGroup = errors.New("none of the group's machines has a Node in this cluster, so it may be another cluster's: check the discovery tags")
	// ErrUnsettled means that an earlier write may yet show its effect. Other states
	// that should pass within seconds match it too.
	ErrUnsettled = errors.New("the outcome of an earlier write is not known yet: try again in a few seconds")
	// ErrUnprotected is an ErrUnsettled that passes once the flags of ToProtect are set.
	ErrUnprotected error = unsettledError("not every machine that is to stay is known to be protected from scale-in")
)

// unsettledError is an ErrUnsettled with a cause of its own.
type unsettledError string

func (e unsettledError) Error() string { return string(e) + ": try again in a few seconds" }

func (unsettledError) Is(target error) bool { return target == ErrUnsettled }

const (
	errUnlisted       unsettledError = "the cloud's listing lacks machines that may still be working"
	errLaunchesUnread unsettledError = "the cloud's record of launches cannot be read, so a replacement may be running unseen"
	errReplacing      unsettledError = "the cloud may be replacing a machine that has just been deleted"
)
