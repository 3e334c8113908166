package cloud

import "time"

// Group is one reading of an Auto Scaling group or a scale set. Times are on the
// cloud's clock.
type Group struct {
	// ID is the name that the autoscaler sees.
	ID string
	// UID, if set, tells apart groups that have had the same ID.
	UID string
	// Min and Max are the bounds to give the autoscaler. They count machines.
	Min, Max int
	// Desired is the size that the cloud has been asked for. It counts the cloud's units,
	// of which a machine has one unless Machine.Units says otherwise.
	Desired int
	// CloudMin and CloudMax are the sizes past which the cloud refuses to go, in units.
	// CloudMax is zero if it is not known.
	CloudMin, CloudMax int
	// SlotUnits is the least that the next machine counts for. Zero means one.
	SlotUnits int
	// LargestUnits is the most that it counts for. It may be zero if all machines count the same.
	LargestUnits int
	// Machines leaves out those that wait in a pool outside the desired size.
	Machines []Machine
	// Outline is set by a List that has never read the group's machines, and has no time to. It is their provider
	// IDs up to the last slash. The group must be at rest, with a machine for each unit as far as the cloud says.
	Outline string
	// Departed are machines that the cloud knows to have left.
	Departed []Departure
	// LaunchesUnread says that the record of launches could not be read just now. A
	// machine without a date may then be of any age above UndatedAge.
	LaunchesUnread bool
	UndatedAge     time.Duration

	// Now is the cloud's clock at this reading, from the reply's Date header. It
	// may lag, but must not be ahead.
	Now time.Time
	// Version is opaque and comes back in Resize and Delete, for an ETag or the
	// like.
	Version string

	// Surging says that the cloud removes any machines above Desired by itself, unless they
	// are Protected. When it is false they stay, and an increase counts from them.
	Surging bool
	// ScaleInHeld says that the cloud is kept from ending any machine for now. It may then pick
	// its victims long after a write.
	ScaleInHeld bool
	// Replacements are what the cloud has launched ahead of machines that it has yet to end.
	Replacements Replacements
	// Refreshing says that it has lately been replacing all machines in turn, and ScaledIn that it
	// has lately picked a victim.
	Refreshing, ScaledIn bool
	// Filling is how many of the missing units the cloud is still trying to
	// launch. A cloud that keeps retrying reports all of them.
	Filling int
	// Launching says that an attempt to launch is running right now.
	Launching bool
	// GaveUp says that the last attempt has ended badly, whoever made it, on a cloud
	// that tries once.
	GaveUp bool
	// SettledAt is when the last operation ended on such a cloud, or zero if it does not say.
	SettledAt time.Time
	// Shrinkable says that lowering Desired to no less than the live machines
	// would, as far as the cloud lets us know, end none of them.
	Shrinkable bool
	// OnlyShrinksEmpty says that this holds only while the group has no machine at all.
	OnlyShrinksEmpty bool
	// Frozen is the reason why the group cannot launch at all, or empty.
	Frozen string
	// ThrottledUntil is on our clock. The cloud has asked for no Resize before then.
	ThrottledUntil time.Time
	// Pause is set by ReadPause.
	Pause Pause
	// Failure is the latest failed attempt to launch, unless a later attempt is
	// running or has succeeded.
	Failure *Failure

	// Protection says whether scaleshim sets the machines' flags against scale-in.
	Protection Protection
	// Parks says that the group's owner wants scale-down to park machines, and that the
	// backend, a Parker, can do so here.
	Parks bool

	// Cluster is the same for groups whose tags put them in the same cluster, and is empty if
	// they name none. Owned says that an operator has tagged the group as this cluster's.
	Cluster string
	Owned   bool

	// Tags are the group's template and option tags, with their keys decoded.
	Tags []Tag
	// Blueprint comes back in Shape, for a backend that needs it. It may be nil.
	Blueprint Blueprint
	// Findings are settings of the group that an operator should know about.
	Findings []Finding
}

// Replacements counts units. It is a range, since a cloud's record may not say which machine a
// launch was to replace.
type Replacements struct{ AtLeast, AtMost int }

// Blueprint is a backend's own record of what a reading says about the group's
// next machine.
type Blueprint interface {
	// Key changes whenever a reading shows that Shape or Price may have changed.
	Key() string
}

// Machine is one member of a group.
type Machine struct {
	// ProviderID is what its Node's spec.providerID should be. Case is ignored
	// when matching.
	ProviderID string
	// UID tells apart machines that have had the same ProviderID. It may be
	// empty where IDs are never reused.
	UID string
	// NodeName is what its kubelet is likely to call its Node, in lower case. It may be empty.
	NodeName string
	State    State
	// Launched is zero if the cloud does not say.
	Launched time.Time
	// FilledGap says that the cloud's record shows it to fill a place that was empty. It is false
	// for a launch ahead of the machine that it replaces, and if there is no record.
	FilledGap bool
	// LaunchedFrom names its launch settings, as Shape.LaunchesFrom does. It may be empty.
	LaunchedFrom string
	// Units is how much of the desired size it fills. Zero means one.
	Units int
	// Failure is set if the cloud marks this very machine as failed.
	Failure *Failure
	// Setback is set instead if a step has failed on a machine that runs, and may still join.
	Setback *Failure
	// DeleteDropped says that the cloud accepted the last Delete or Park of the machine,
	// and then gave up on it.
	DeleteDropped bool
	// Unhealthy says that the cloud means to replace it.
	Unhealthy bool
	// Protected says that the cloud will not pick it in a scale-in.
	Protected bool
	// RefusesFlag says that the cloud would not change that just now, although the machine runs, as under a launch hook.
	RefusesFlag bool
	Parking     Parking
}

// Departure is the cloud's word that a machine is no member any more.
type Departure struct {
	// UID is the machine's, and is not empty.
	UID string
	// Failure is set if its launch failed.
	Failure *Failure
}

// Protection is what scaleshim does with a group's flags against scale-in.
type Protection uint8

// All but Unprotected need a backend that is a Protector.
const (
	// Unprotected leaves the flags alone.
	Unprotected Protection = iota
	// ProtectAroundWrites sets the missing ones before the size is lowered, and clears those afterwards.
	ProtectAroundWrites
	// ProtectForGood does the same in a group whose machines are launched with the flag.
	ProtectForGood
)

// State is where a machine is in its life. All but Leaving are live: they fill
// a place in the desired size.
type State uint8

// The states of a machine.
const (
	// Running is also the state to report when in doubt.
	Running State = iota
	// Creating has not been seen to run yet, and may have failed to.
	Creating
	// Stopped is powered off or deallocated.
	Stopped
	// Leaving is being deleted.
	Leaving
)

// Failure is the cloud's account of a launch that went wrong.
type Failure struct {
	// ID is the same on every reading of one attempt.
	ID string
	// Started is when the attempt began.
	Started time.Time
	// Code is the cloud's own name for the cause, and is never empty.
	Code    string
	Message string
	Class   Class
}

// Class says whether another group might do better. The values are the
// autoscaler's.
type Class int32

// The classes of failure.
const (
	OutOfResources Class = 1
	Other          Class = 99
)
