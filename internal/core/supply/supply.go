// Package supply holds the values that pass between the parts of a group: what the cloud
// has, what is asked of it, and the calls that follow. The parts import this package, and
// not each other.
package supply

import (
	"errors"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// Key is the form in which provider IDs are compared. Azure spells one ID differently
// from API to API.
func Key(providerID string) string { return strings.ToLower(providerID) }

// Supply is what a group has, and what is still to come. Counts are in machines. One that
// has not come yet is a slot, and counts as the smallest that the group launches.
type Supply struct {
	Members []Member
	// Missing is the slots that somebody still wants. The cloud is trying to fill Filling of
	// them, and parked machines are starting for Starting of them.
	Missing, Filling, Starting int
	// WrittenOff is the slots that the size still holds, and that nobody wants.
	WrittenOff int
	// Surplus is how many members the cloud will remove by itself.
	Surplus int
	// Min and Max bound the target.
	Min, Max int

	// FillsOnlyWhenAsked is that of Habits.
	FillsOnlyWhenAsked bool
	// Launching, Frozen, Failure and LaunchesUnread are those of cloud.Group.
	Launching      bool
	Frozen         string
	Failure        *cloud.Failure
	LaunchesUnread bool
	// FailedStarts has a reason for each slot whose parked machine has just failed to start.
	FailedStarts []*cloud.Failure
	// Departed are the machines that the cloud knows to have left.
	Departed []cloud.Departure

	// ReadAt is when the last reading began, and CloudNow the cloud's clock at that time.
	ReadAt, CloudNow time.Time
}

// Member is one machine of a group, as it was last listed.
type Member struct {
	cloud.Machine
	Key string
	// Life tells apart the machines that have had this key, as when an instance returns from a
	// warm pool. The capacity alone decides when a new one begins.
	Life  uint64
	Place Place
	// Slots is how many it fills. A large machine may fill several.
	Slots int
	// Unlisted says that the last reading lacks it.
	Unlisted bool
	// HasNode says that its Node was asked about while it still seemed to be Idle.
	HasNode bool
	// IsStarting says that it is Idle, and on its way back.
	IsStarting bool
}

// Place is what a member counts for.
type Place uint8

const (
	// Live counts toward the target, even while listings lack it.
	Live Place = iota
	// Leaving is being ended without our asking.
	Leaving
	// Removing is being ended for a caller.
	Removing
	// Idle is parked, or on its way there or back. It counts toward the size alone.
	Idle
)

// Outcome is how a purchase or the removal of one machine has ended.
type Outcome struct {
	// Machine is a Key, or empty for a purchase.
	Machine string
	Err     error
}

// AsFailure makes a write's error fit for a placeholder.
func AsFailure(err error) *cloud.Failure {
	if refusal, hasReason := errors.AsType[*cloud.Failure](err); hasReason {
		return refusal
	}
	return &cloud.Failure{Code: cloud.WriteFailed, Message: err.Error(), Class: cloud.Other}
}
