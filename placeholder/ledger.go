// Package placeholder keeps the ledger of one node group: which capacity is
// missing, whose it is, what the autoscaler is told about it, and which writes
// to the cloud are safe.
//
// A Ledger does no I/O, starts no goroutines and reads no clock. Its owner feeds
// it readings and requests, and carries out its plans. A write has two steps, a
// Plan method before the call to the cloud and a record of the outcome after it,
// and the owner must not call Observe between them. The rules that the comments
// cite by name are in docs/architecture.md.
package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// MaxSlots is the most placeholders that one group lists. It is the size of the
// largest supported Kubernetes cluster, and keeps a listing inside a gRPC reply.
const MaxSlots = 5000

// Config holds what does not change in the life of a Ledger.
type Config struct {
	// Group is the group's ID.
	Group string
	// Epoch goes into placeholder IDs. It must differ from that of every earlier
	// ledger for the group, and hold no slash.
	Epoch string
	// RegistrationTimeout, if set, shortens the wait for capacity to register.
	RegistrationTimeout time.Duration
	// PartialFillWait is the longest that an error waits for booting machines.
	PartialFillWait time.Duration
	// StaleFor and ListingLag are the backend's cloud.Traits.
	StaleFor, ListingLag time.Duration
	// MaxParked and MaxParkedAge limit the parked machines, if the group parks.
	MaxParked    int
	MaxParkedAge time.Duration
}

// Ledger is the state of one group. It is not safe for concurrent use.
//
// Between calls, each machine that the cloud is short of is in exactly one of
// three places: an open slot, writtenOff or awaitingDecrement. Check tests that.
type Ledger struct {
	config Config

	// group is the last reading without its machines, corrected by our writes.
	group cloud.Group
	// readAt is when that reading arrived. It is zero before the first.
	readAt time.Time
	// readDesired is the desired size as it was read, without the correction.
	readDesired int

	// listed are the machines of the last reading, in the cloud's order.
	listed []*machine
	// machines holds those, the unlisted and the recently gone, by Key.
	machines map[string]*machine
	// lostAt is when a machine last stopped being live.
	lostAt time.Time
	// surplusCutAt is when we last deleted a machine while they outnumbered the size.
	surplusCutAt time.Time
	// joinedAt is when a young machine last registered.
	joinedAt time.Time

	// slots are the placeholders, oldest first.
	slots []*slot
	// issued counts the placeholder IDs handed out.
	issued uint64
	// writtenOff is capacity that the autoscaler has given up on, and that the
	// cloud should be made to give up on too.
	writtenOff int
	// awaitingDecrement is capacity that the cloud will take off the desired size by
	// itself. Lowering the size for it as well would cost a working machine.
	awaitingDecrement int
	// movedAt is when capacity was last asked for, or last arrived.
	movedAt time.Time
	// firmSize is the last size that we wrote, or that was read too late to be from before a write.
	firmSize int

	unseen         unseen
	ownership      ownership
	protection     protection
	overwritten    []overwrite
	uncertainWrite uncertainWrite
	watch          watch
	growth         growthWatch
	owedBackoff    owedBackoff
	miscount       miscount
	events         []Event
}

// New returns the ledger of a group that has not been read yet.
func New(config Config) *Ledger {
	return &Ledger{config: config, machines: make(map[string]*machine)}
}

// Target is the size that the autoscaler is told. Whenever it is above the live
// machines, placeholders make up the difference (rule "placeholders").
func (l *Ledger) Target() int {
	if len(l.slots) == 0 {
		return max(0, l.live()-l.surplus())
	}
	// Surplus machines are counted too. Otherwise the autoscaler would think that
	// nothing is upcoming, and ignore the errors on the slots.
	return l.live() + len(l.slots)
}

// size is the number of machines that the cloud means to have. Azure has reported
// capacities far below a set's VM count, so the machines count instead, unless
// the cloud says that it will remove the extra ones.
func (l *Ledger) size() int {
	if l.group.Surging {
		return l.group.Desired
	}
	return max(l.group.Desired, l.members())
}

// gap is the number of machines that the cloud is short of.
func (l *Ledger) gap() int { return max(0, l.group.Desired-l.members()) }

// surplus is the number of machines that the cloud is going to remove by itself.
func (l *Ledger) surplus() int { return max(0, l.members()-l.size()) }

func (l *Ledger) live() int { return count(l.listed, (*machine).isLive) }

// members are the machines that fill a place in the size: the live and the parked.
func (l *Ledger) members() int { return count(l.listed, (*machine).isMember) }

// held also counts those that are on their way from one of the two to the other.
func (l *Ledger) held() int { return count(l.listed, (*machine).holdsPlace) }

func count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
