// Package sim is what the simulated clouds have in common: the controls that
// let one scenario run on either of them.
//
// A simulator starts no goroutines. It catches up with time.Now on each request
// and each control call, so it works in real time and under testing/synctest.
package sim

import (
	"net/http"
	"time"
)

// Cloud is a simulated cloud, safe for concurrent use. Controls panic on a
// group that was never added, which is a mistake in the caller.
type Cloud interface {
	// Handler serves the cloud's own wire protocol.
	http.Handler

	AddGroup(spec GroupSpec)
	// RemoveGroup deletes a group at once. Its name can then be used again.
	RemoveGroup(group string)
	// SetLaunch decides what becomes of launches from now on, those for capacity
	// that the cloud is still trying to fill included.
	SetLaunch(group string, launch Launch)
	// SetDesired changes the size as another writer would.
	SetDesired(group string, size int)
	// Evict reclaims a spot machine, if it is still there. AWS replaces it;
	// Azure deletes it and lowers the capacity.
	Evict(providerID string)
	// Surge launches a replacement for every machine without changing the
	// desired size, and removes the old ones after the given time.
	Surge(group string, lasts time.Duration)
	// RaceNextShrink makes one missing machine launch just before the next write
	// that lowers the group's size is applied.
	RaceNextShrink(group string)
	SetFaults(faults Faults)

	// State is the truth about a group, whatever the faults.
	State(group string) State
	// Calls counts the API requests so far, by operation. Tokens do not count.
	Calls() map[string]int
}

// GroupSpec describes a group that the rig's discovery spec matches. Machines
// are Linux on amd64, with 2 CPUs and 8 GiB.
type GroupSpec struct {
	Name     string
	Min, Max int
	// Running machines exist from the start, launched a day ago. Desired is
	// raised to Running if it is lower; the rest is left to Launch.
	Desired, Running int
	// Labels become node-template label tags.
	Labels map[string]string
	// Options become autoscaling-options tags.
	Options map[string]string
	Launch  Launch
	// Undiscovered leaves the discovery tag off.
	Undiscovered bool
	// Parks opts an Azure scale set in to parking, by its tag. Launch then decides how
	// starts end too.
	Parks bool
}

// Outcome is how a launch ends.
type Outcome int

// The outcomes of a launch.
const (
	// Succeed gives a running machine.
	Succeed Outcome = iota
	// StockOut fails after the write was accepted: InsufficientInstanceCapacity
	// on AWS, ZonalAllocationFailed on Azure.
	StockOut
	// Silent gives neither a machine nor an error.
	Silent
	// DiesBooting gives a machine that fails after DiesAfter, without ever running:
	// an unusable disk key. AWS ends it and tries again, and Azure leaves it failed.
	DiesBooting
)

// DiesAfter is how long a machine lasts under the outcome DiesBooting.
const DiesAfter = 6 * time.Second

// Launch is how a group answers a demand for machines.
type Launch struct {
	// Successes launches succeed before Outcome applies.
	Successes int
	Outcome   Outcome
	// Delay passes before the machine is listed or the failure shows.
	Delay time.Duration
	// Message replaces the failure's usual text, if set.
	Message string
}

// Faults make the API unreliable. Each count is used up by the next requests
// that it applies to.
type Faults struct {
	// Latency delays every reply, and Hang blocks it until the caller gives up
	// or the faults are replaced.
	Latency time.Duration
	Hang    bool
	// Hangs block single requests until the caller gives up.
	Hangs int
	// WriteDelay lets a write take effect at once, and delays its reply.
	WriteDelay time.Duration
	// Throttles and ServerErrors reject requests, which have no effect.
	Throttles, ServerErrors int
	// BadCredentials rejects every request, as after a token has expired.
	BadCredentials bool
	// LostReplies apply a write and then drop the connection.
	LostReplies int
	// LateWrites are answered with a server error, and take effect LateBy afterwards.
	LateWrites int
	LateBy     time.Duration
	// StaleBy makes reads show the past, on a cloud that has stale reads.
	StaleBy time.Duration
	// OmitOldest leaves that many machines out of every group's listing, and
	// ListingLag those that are younger than it. On AWS, a new machine is listed before
	// OmitOldest can take it.
	OmitOldest int
	ListingLag time.Duration
	// EmptyBodies answer listings of all groups with status 200 and nothing else,
	// and EmptyListings with a list that has no group in it.
	EmptyBodies, EmptyListings int
	// RepeatTokens makes every page of a listing point to the same next one.
	RepeatTokens bool
	// PageSize shortens pages, if set.
	PageSize int
	// Skew is added to every time that the cloud reports.
	Skew time.Duration
	// Unreadable names a group whose own reads fail, where the API has such.
	Unreadable string
}

// Hides reports whether a listing leaves out its nth machine, counting from zero.
func (f Faults) Hides(n int, age time.Duration) bool {
	return n < f.OmitOldest || f.ListingLag > 0 && age < f.ListingLag
}

// Spend uses up one of a count of faults, and reports whether there was one.
func Spend(count *int) bool {
	if *count <= 0 {
		return false
	}
	*count--
	return true
}

// State is the truth about a group.
type State struct {
	Desired int
	// Machines are all that the group has ever had, oldest first.
	Machines []Machine
	// Writes are the size writes that took effect through the API, in order.
	Writes []Write
}

// Machine is a machine that exists or once did.
type Machine struct {
	// ProviderID is spelt as its Node would spell it.
	ProviderID string
	Launched   time.Time
	// Failed marks a machine that is listed but will never run.
	Failed bool
	// End is set as soon as the cloud begins to remove the machine, at Ended.
	End   End
	Ended time.Time
	// Units is how much of the size it fills, on a cloud that has weights.
	Units int
	// Decrements counts how often deleting it lowered the desired size.
	Decrements int
	// Protected says that it has AWS's flag against scale-in.
	Protected bool
	// NodeName is what its kubelet calls its Node, on a cloud that tells.
	NodeName string
	// Address is its private IPv4 address, on AWS.
	Address string
	// Off says that it is being deallocated or has no power, and Deallocated that it has
	// none. Parks are the times at which a deallocation through the API began, and Starts
	// those at which it got power again.
	Off, Deallocated bool
	Parks, Starts    []time.Time
}

// End is why a machine went.
type End int

// The ends of a machine.
const (
	Alive End = iota
	// Deleted by ID, through the API.
	Deleted
	// ScaledIn is the cloud's choice of victim after a write through the API.
	ScaledIn
	// Reclaimed by an eviction, a surge, a rollback or another writer.
	Reclaimed
)

// Write is a change of the desired size.
type Write struct {
	At       time.Time
	From, To int
}

// Working returns the machines that run and are not being removed.
func (s State) Working() []Machine {
	var working []Machine
	for _, m := range s.Machines {
		if m.End == Alive && !m.Failed && !m.Off {
			working = append(working, m)
		}
	}
	return working
}
