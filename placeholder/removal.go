package placeholder

import (
	"errors"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// Batch collects the deletes that share one reading and one call to the cloud.
type Batch struct {
	ledger *Ledger
	// Removals is what to ask of the cloud. No machine is in it twice.
	Removals []cloud.Removal

	entries []batchEntry
	index   map[*machine]int
	// lowering counts the removals that take one off the desired size, and lowered those that have.
	lowering, lowered int
	// deleted counts the removals of machines that hold a place, and parking those that park one.
	deleted, parking int
	// cutsSurplus says that an earlier request keeps the size because of a surplus.
	cutsSurplus bool
}

type batchEntry struct {
	machine *machine
	caller  Caller
	// neverArrived says that the autoscaler is giving up on the machine.
	neverArrived bool
	// parks says that it is to be parked, and retired why a parked one is to be deleted.
	parks   bool
	retired string
	// recorded says that Removed has been called for it.
	recorded bool
}

// PlanRemovals starts an empty batch. Only one that is planned from a reading
// just observed may be carried out; others serve to check a request early.
func (l *Ledger) PlanRemovals() *Batch {
	return &Batch{ledger: l, index: make(map[*machine]int)}
}

// resendWithin is how long after a delete was accepted it may be sent again. Later,
// the node may have been put back to work.
const resendWithin = 90 * time.Second

// AddDropped plans another try for the deletes that the cloud accepted and then
// dropped, and reports whether there are any. The autoscaler has been told that they
// succeeded, and would leave the drained nodes tainted for good.
func (b *Batch) AddDropped(now time.Time) bool {
	before := len(b.entries)
	if b.ledger.unsettled(now) {
		return false
	}
	for _, m := range b.ledger.listed {
		switch {
		case !m.wasDropped():
		case m.isParking() && now.Sub(m.presenceSince) < deleteGrace/2 && b.ledger.awaitsStart():
			// Pods are waiting for that, and the cloud could drop it for this.
		case m.isParking():
			// Its Node tells whether it is still given up. A delete is harder to cancel.
			if old := m.parking.oldNode; old.state == nodeTainted && old.isFresh(now) {
				_, _ = b.add(batchEntry{machine: m, parks: m.deletesAccepted < maxParkSends})
			}
		case !m.joinedTooLate() && m.deletesAccepted == 1 && now.Sub(m.presenceSince) < resendWithin:
			_, _ = b.add(batchEntry{machine: m})
		}
	}
	return len(b.entries) > before
}

func (m *machine) wasDropped() bool {
	return m.presence == deleteAccepted && m.State != cloud.Leaving && (m.DeleteDropped || m.deleteFailed)
}

// Add plans one request to delete machines (rule "deletes"), and returns the indexes of
// the Removals on which it depends. With an error it adds nothing.
func (b *Batch) Add(now time.Time, caller Caller, nodes []Node) ([]int, error) {
	l := b.ledger
	var (
		depends []int
		added   []batchEntry
		guarded bool
		parking = b.parking
	)
	for _, node := range nodes {
		if node.Kind == Real && caller.IsClient() && l.machines[Key(node.ProviderID)] != nil {
			l.ownership = ownership{hasNode: true}
		}
	}
	if l.ownership.foreign {
		return nil, ErrForeignGroup
	}
	named := make(map[*machine]bool, len(nodes))
	for _, node := range nodes {
		m, err := l.victim(now, caller, node)
		if err != nil {
			return nil, err
		}
		if m == nil || named[m] {
			continue
		}
		named[m] = true
		if i, planned := b.index[m]; planned {
			depends = append(depends, i)
			continue
		}
		arrived := m.isRegistered() || node.Kind == Real
		guarded = guarded || arrived || (node.Kind == Bare && m.Failure == nil)
		parks := node.Kind != Invented && l.mayPark(now, caller, m, parking)
		if parks {
			parking++
		}
		added = append(added, batchEntry{machine: m, caller: caller, neverArrived: !arrived && node.Kind == Invented, parks: parks})
	}
	if len(added) > 0 && l.unsettled(now) {
		return nil, ErrUnsettled
	}
	if left := l.Target() - len(b.entries) - len(added); guarded && left < l.group.Min {
		return nil, fmt.Errorf("%w: deleting %d would leave %d, and the minimum is %d",
			ErrBelowMinimum, len(added), left, l.group.Min)
	}
	// A trial comes first, so that an error leaves the batch as it was.
	trial := Batch{ledger: l, lowering: b.lowering, deleted: b.deleted, cutsSurplus: b.cutsSurplus, index: make(map[*machine]int)}
	for _, entry := range added {
		if _, err := trial.add(entry); errors.Is(err, ErrUnsettled) {
			return nil, err
		}
	}
	for _, entry := range added {
		i, _ := b.add(entry)
		depends = append(depends, i)
	}
	b.cutsSurplus = b.cutsSurplus || len(added) > 0 && l.members() > l.group.Desired
	return depends, nil
}

// checkDecrement says why the machine's delete should keep the size, if it should.
func (b *Batch) checkDecrement(m *machine) error {
	l := b.ledger
	size, deleted := l.group.Desired-b.lowering-1, b.deleted
	if m.holdsPlace() {
		deleted++
	}
	// The replacement of an unhealthy machine may be on its way, unseen.
	if size < l.group.CloudMin || m.Unhealthy {
		return errBelowFloor
	}
	err := l.checkFall(size, deleted)
	// A surplus that was just deleted may be launched again. New flags would then keep the
	// cloud from ever finishing the replacement that it stands for.
	replacing := b.cutsSurplus || l.readAt.Sub(l.surplusCutAt) < l.config.StaleFor
	if replacing && l.group.Protection != cloud.Unprotected && !errors.Is(err, errBelowFloor) {
		return errReplacing
	}
	return err
}

// add returns the removal's index, and why it keeps the size, if it does.
func (b *Batch) add(entry batchEntry) (index int, keepsSize error) {
	if entry.parks {
		b.parking++
	} else {
		if keepsSize = b.checkDecrement(entry.machine); keepsSize == nil {
			b.lowering++
		}
		if entry.machine.holdsPlace() {
			b.deleted++
		}
	}
	removal := cloud.Removal{Machine: entry.machine.Machine, KeepSize: keepsSize != nil}
	b.index[entry.machine] = len(b.entries)
	b.entries = append(b.entries, entry)
	b.Removals = append(b.Removals, removal)
	return len(b.entries) - 1, keepsSize
}

// Parks reports whether the i-th machine is to be parked, and not deleted.
func (b *Batch) Parks(i int) bool { return b.entries[i].parks }

// victim returns the machine that a delete of the Node should end, if any.
func (l *Ledger) victim(now time.Time, caller Caller, node Node) (*machine, error) {
	m := l.machines[Key(node.ProviderID)]
	switch {
	case m == nil && node.Kind != Invented:
		return nil, fmt.Errorf("%w: %s", ErrUnknownMachine, node.ProviderID)
	case m != nil && node.Kind != Invented && m.mayBeWorking(now) && !m.isUnlistedParked() && l.gap() > 0:
		// Success would leave a working node drained and tainted for good.
		return nil, fmt.Errorf("%s: %w", node.ProviderID, errUnlisted)
	case m == nil || !m.isLive():
		// An error would make the autoscaler keep its cached listing, and miss new failures.
		return nil, nil
	case node.Kind != Invented:
		return m, nil
	case l.established(m) && l.suspect():
		// This is the first loop, or the verdict would be in.
		return nil, ErrForeignGroup
	case caller.IsClient():
		// The Node may have registered after the listing that gave it an error (rule "registered machines").
		if m.seenBy(caller).loop >= caller.Loop {
			return nil, nil
		}
		return m, nil
	case m.isRegistered() || (m.node == nodeUnknown && m.Failure == nil):
		// This may be an autoscaler that has reconnected in mid-loop, and that told
		// another process about the Node.
		return nil, fmt.Errorf("%w: %s", ErrMayBeWorking, node.ProviderID)
	}
	return m, nil
}
