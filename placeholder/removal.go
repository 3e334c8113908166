package placeholder

import (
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
	// lowering counts the removals that take one off the desired size.
	lowering int
}

type batchEntry struct {
	machine *machine
	caller  Caller
	// neverArrived says that the autoscaler is giving up on the machine.
	neverArrived bool
}

// PlanRemovals starts an empty batch. Only one that is planned from a reading
// just observed may be carried out; others serve to check a request early.
func (l *Ledger) PlanRemovals() *Batch {
	return &Batch{ledger: l, index: make(map[*machine]int)}
}

// resendWithin is how long after a delete was accepted it may be sent again. Later,
// the node may have been put back to work.
const resendWithin = 90 * time.Second

// AddDropped plans one more try for the deletes that the cloud accepted and then
// dropped, and reports whether there are any. The autoscaler has been told that they
// succeeded, and would leave the drained nodes tainted for good.
func (b *Batch) AddDropped(now time.Time) bool {
	before := len(b.entries)
	for _, m := range b.ledger.listed {
		if m.presence == deleteAccepted && m.DeleteDropped && m.deletesAccepted == 1 && now.Sub(m.presenceSince) < resendWithin {
			b.add(batchEntry{machine: m})
		}
	}
	return len(b.entries) > before
}

// Add plans one request to delete machines (rule "deletes"), and returns the indexes of
// the Removals on which it depends. With an error it adds nothing.
func (b *Batch) Add(now time.Time, caller Caller, nodes []Node) ([]int, error) {
	l := b.ledger
	var (
		depends []int
		added   []batchEntry
		guarded bool
	)
	named := make(map[*machine]bool, len(nodes))
	for _, node := range nodes {
		m, err := l.victim(caller, node)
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
		added = append(added, batchEntry{machine: m, caller: caller, neverArrived: !arrived && node.Kind == Invented})
	}
	if len(added) > 0 && l.unsettled(now) {
		return nil, ErrUnsettled
	}
	if left := l.Target() - len(b.entries) - len(added); guarded && left < l.group.Min {
		return nil, fmt.Errorf("%w: deleting %d would leave %d, and the minimum is %d",
			ErrBelowMinimum, len(added), left, l.group.Min)
	}
	for _, entry := range added {
		depends = append(depends, b.add(entry))
	}
	return depends, nil
}

func (b *Batch) add(entry batchEntry) int {
	l := b.ledger
	atCloudMin := l.group.Desired-b.lowering <= l.group.CloudMin
	// Lowering the size for a failed surge machine would cost a working one later.
	surplus := entry.neverArrived && l.surplus() > len(b.entries)-b.lowering
	removal := cloud.Removal{Machine: entry.machine.Machine, KeepSize: atCloudMin || surplus}
	if !removal.KeepSize {
		b.lowering++
	}
	b.index[entry.machine] = len(b.entries)
	b.entries = append(b.entries, entry)
	b.Removals = append(b.Removals, removal)
	return len(b.entries) - 1
}

// victim returns the machine that a delete of the Node should end, if any.
func (l *Ledger) victim(caller Caller, node Node) (*machine, error) {
	m := l.machines[Key(node.ProviderID)]
	switch {
	case m == nil && node.Kind != Invented:
		return nil, fmt.Errorf("%w: %s", ErrUnknownMachine, node.ProviderID)
	case m == nil || !m.isLive():
		return nil, nil
	case node.Kind != Invented:
		return m, nil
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

// Removed records that the cloud accepted the i-th removal, and whether it lowered
// the desired size as it did. Either way the target falls by one.
func (b *Batch) Removed(now time.Time, i int, lowered bool) {
	l, entry := b.ledger, b.entries[i]
	m := entry.machine
	if entry.neverArrived {
		reason := m.Failure
		if reason == nil {
			reason = l.registrationTimeout(entry.caller)
		}
		l.owe(now, entry.caller, &m.claim, reason)
	}
	m.acceptDelete(now)
	switch {
	case lowered:
		l.wrote(now, l.group.Desired-1)
	case l.unaccounted() <= 0:
	case b.Removals[i].KeepSize:
		l.writtenOff++
		l.lostAt = now
	default:
		l.awaitingDecrement++
	}
	l.balance(now, l.mark())
}

// Refused records that the cloud has considered the i-th removal and turned it down.
// For a while the machine is then listed without an error (rule "errors").
func (b *Batch) Refused(i int) {
	l := b.ledger
	b.entries[i].machine.refuseDelete(l.readAt)
	l.balance(l.readAt, l.mark())
}

// Doubt records that n removals had no certain outcome. Sending one again could
// lower the size twice, so the group takes no write until reads can be trusted.
func (b *Batch) Doubt(now time.Time, n int) { b.ledger.Doubt(now, b.ledger.group.Desired-n) }

// Reason says why the i-th machine is to go, for the log.
func (b *Batch) Reason(i int) string {
	switch entry := b.entries[i]; {
	case entry.machine.DeleteDropped:
		return "the cloud dropped an earlier delete"
	case !entry.neverArrived:
		return "scale-down"
	case entry.machine.Failure != nil:
		return entry.machine.Failure.Code
	}
	return "never registered"
}
