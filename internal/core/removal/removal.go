// Package removal is the one record of a group's pending deletes.
//
// The group places an Order for each machine that is to go, and may promise or cancel it. The
// capacity carries out the orders that end a machine, and the parking lot those that park one.
package removal

import (
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// Way is how a machine is to go.
type Way uint8

// The ways. The lot changes Park to End for a machine that it cannot park.
const (
	End Way = iota
	Park
)

// Stage is how far an Order has come.
type Stage uint8

const (
	// Wanted has not been sent, or its last attempt had no effect.
	Wanted Stage = iota
	// Sent is under way, or has lost its reply.
	Sent
	// Accepted has been taken on by the cloud, which could still drop it.
	Accepted
)

// Order is the wish to take one machine out of the target.
type Order struct {
	// Machine has only its Key until the order has been matched with a member.
	Machine supply.Identity
	Way     Way
	Stage   Stage
	// Reason is for the log.
	Reason string

	// By is the last time at which it may be sent, unless it is promised.
	By time.Time
	// Promised says that the machine has left the target, so the order is tried until it is done.
	Promised bool
	// Unregistered says that the machine goes for having no Node. It is spared if one shows up.
	Unregistered bool

	// BesideUnplacedNodes says that the cluster has Nodes of this cloud that belong to no known machine.
	BesideUnplacedNodes bool

	// WaitsUntil is set while it waits for the cloud to finish replacing machines.
	WaitsUntil time.Time
	// Decrements says that its last call lowers the size as it ends the machine.
	Decrements bool
	// ShowsBy is when readings show the effect of its last call, at the latest.
	ShowsBy time.Time

	// Unmatched says that it comes from another process's note, and that no listing has shown its
	// machine since.
	Unmatched bool
}

// MayBeSent reports whether it is still to be sent, and somebody still wants that.
func (o *Order) MayBeSent(now time.Time) bool {
	return o.Stage == Wanted && (o.Promised || now.Before(o.By))
}

// IsWaiting reports whether it has been put off for a replacement.
func (o *Order) IsWaiting() bool { return o.Stage == Wanted && !o.WaitsUntil.IsZero() }

// Book has at most one Order for each machine. It is not safe for concurrent use.
type Book struct {
	byKey map[string]*Order
	// sorted has the same orders by key, so that a run replays exactly. It is replaced and never
	// changed, so that orders can be placed and closed while All is being ranged over.
	sorted []*Order
}

// NewBook returns an empty one.
func NewBook() *Book { return &Book{byKey: make(map[string]*Order)} }

// IsEmpty reports whether there is no order at all.
func (b *Book) IsEmpty() bool { return len(b.sorted) == 0 }

// Find returns nil if the machine has no order.
func (b *Book) Find(key string) *Order { return b.byKey[key] }

// All returns the orders as they are now. The caller must not change the slice.
func (b *Book) All() []*Order { return b.sorted }

// Has reports whether any order matches.
func (b *Book) Has(match func(*Order) bool) bool { return slices.ContainsFunc(b.sorted, match) }

// Place adds an order. If the machine has one already, that goes on, for as long as either is wanted.
func (b *Book) Place(order Order) *Order {
	key := order.Machine.Key
	if standing := b.byKey[key]; standing != nil {
		standing.By = clock.Later(standing.By, order.By)
		standing.Unregistered = order.Unregistered
		return standing
	}
	i := b.position(key)
	b.sorted = slices.Concat(b.sorted[:i], []*Order{&order}, b.sorted[i:])
	b.byKey[key] = &order
	return &order
}

func (b *Book) position(key string) int {
	i, _ := slices.BinarySearchFunc(b.sorted, key, func(o *Order, key string) int { return strings.Compare(o.Machine.Key, key) })
	return i
}

// Promise makes the machine count as gone before the cloud has answered.
func (b *Book) Promise(key string) {
	if o := b.byKey[key]; o != nil {
		o.Promised = true
	}
}

// IsPromised reports whether the machine counts as gone.
func (b *Book) IsPromised(key string) bool {
	o := b.byKey[key]
	return o != nil && o.Promised
}

// IsSent reports whether a call for the machine is under way, or has lost its reply.
func (b *Book) IsSent(key string) bool {
	o := b.byKey[key]
	return o != nil && o.Stage == Sent
}

// Cancel sees to it that nothing more is sent for the machine.
func (b *Book) Cancel(key string) {
	switch o := b.byKey[key]; {
	case o == nil:
	case o.Stage == Wanted:
		b.Close(key)
	default:
		// What has been sent can still take effect, so the order stays until readings tell.
		o.Promised = false
		o.Unregistered = false
		o.By = time.Time{}
	}
}

// Close forgets the machine's order.
func (b *Book) Close(key string) {
	if b.byKey[key] == nil {
		return
	}
	i := b.position(key)
	b.sorted = slices.Concat(b.sorted[:i], b.sorted[i+1:])
	delete(b.byKey, key)
}

// Inherit takes on the promises of another process. That may have sent them, so they count as sent
// until readings would show it.
func (b *Book) Inherit(note supply.Note) {
	inherit := func(machines []supply.Identity, way Way) {
		for _, machine := range machines {
			switch o := b.byKey[machine.Key]; {
			case o == nil:
				b.Place(Order{Machine: machine, Way: way, Stage: Sent, Reason: "promised before a restart", Promised: true, Unmatched: true})
			case o.Way == way && o.Machine.UID == machine.UID:
				// We may have given this very promise up, while another process had the notes.
				o.Promised = true
			}
		}
	}
	inherit(note.Removing, End)
	inherit(note.Parking, Park)
}

// Owed returns the promises that a successor would have to keep, as of a reading.
func (b *Book) Owed(way Way, readAt time.Time) (machines []supply.Identity) {
	for _, o := range b.All() {
		isDone := o.Way == End && o.Stage == Accepted && readAt.After(o.ShowsBy)
		// A successor could not know whether an unregistered machine has joined since. If it has
		// not, the autoscaler names it again.
		if o.Way == way && o.Promised && !isDone && !o.Unregistered {
			machines = append(machines, o.Machine)
		}
	}
	return machines
}
