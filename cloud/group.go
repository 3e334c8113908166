package cloud

import "time"

// Group is one reading of an Auto Scaling group or a scale set. Sizes count
// machines, whatever unit the cloud uses. Times are on the cloud's clock.
type Group struct {
	// ID is the name that the autoscaler sees.
	ID string
	// Min and Max are the bounds to give the autoscaler.
	Min, Max int
	// CloudMin is the size below which the cloud refuses to go.
	CloudMin int
	// CloudMax is the size above which it refuses to go, or zero if that is not known.
	CloudMax int
	// Desired is the number of machines that the cloud has been asked for.
	Desired int
	// Machines leaves out those that wait in a pool outside the desired size.
	Machines []Machine
	// Unlisted is how many machines the cloud's record of launches shows as members,
	// and Machines lacks. Departed are machines that the record shows to have left.
	Unlisted int
	Departed []Departure
	// Shortfall is by how much Machines falls short of a count that the cloud has lately given.
	// It is less certain than Unlisted, and may be of the same machines.
	Shortfall int
	// LaunchesUnread says that this record could not be read just now, so machines
	// may be undated, and Unlisted too low.
	LaunchesUnread bool
	// IDPrefix, if set, starts the provider ID of every machine of this group and of
	// no other. Case is ignored.
	IDPrefix string

	// Now is the cloud's clock at this reading, from the reply's Date header. It
	// may lag, but must not be ahead.
	Now time.Time
	// Version is opaque and comes back in Resize and Delete, for an ETag or the
	// like.
	Version string
	// Weight is how many of the cloud's units of capacity one machine counts for.
	// It is zero on a cloud that counts machines.
	Weight int

	// Surging says that any machines above Desired are the cloud's own doing,
	// and that it will remove them whatever we write. When it is false they are
	// taken to mean that Desired is wrong, and an increase counts from them.
	Surging bool
	// ScaleInHeld says that the cloud is kept from ending any machine for now. It may then pick
	// its victims long after a write, so Read must fill in Unlisted for every purpose.
	ScaleInHeld bool
	// Filling is how many of the missing machines the cloud is still trying to
	// launch. A cloud that keeps retrying reports all of them.
	Filling int
	// Launching says that an attempt to launch is running right now.
	Launching bool
	// Shrinkable says that lowering Desired to no less than the live machines
	// would, as far as the cloud lets us know, end none of them.
	Shrinkable bool
	// Frozen is the reason why the group cannot launch at all, or empty.
	Frozen string
	// Failure is the latest failed attempt to launch, unless a later attempt is
	// running or has succeeded.
	Failure *Failure

	// Protection says whether scaleshim sets the machines' flags against scale-in.
	Protection Protection
	// Parks says that the group's owner wants scale-down to park machines, and that the
	// backend, a Parker, can do so here.
	Parks bool

	// Tags are the group's template and option tags, with their keys decoded.
	Tags []Tag
	// Blueprint comes back in Shape, for a backend that needs it. It may be nil.
	Blueprint Blueprint
	// Findings are settings of the group that an operator should know about.
	Findings []Finding
}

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
	UID   string
	State State
	// Launched is zero if the cloud does not say.
	Launched time.Time
	// Extra says that it was launched to replace a machine that still ran, and not for a gap.
	// It is known only where Launched is.
	Extra bool
	// Failure is set if the cloud marks this very machine as failed.
	Failure *Failure
	// DeleteDropped says that the cloud accepted the last Delete or Park of the machine,
	// and then gave up on it.
	DeleteDropped bool
	// Unhealthy says that the cloud means to replace it.
	Unhealthy bool
	// Protected says that the cloud will not pick it in a scale-in.
	Protected bool
	Parking   Parking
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
	// ProtectAroundWrites sets them before a write, and clears them all afterwards.
	ProtectAroundWrites
	// ProtectForGood only sets them, in a group whose owner wants them on.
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
