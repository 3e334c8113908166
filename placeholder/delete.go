package placeholder

import (
	"cmp"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Victim is a machine that a delete is to end.
type Victim struct {
	Key string
	// Invented says that the caller takes it for unregistered.
	Invented bool
	// Reason is for the log.
	Reason string
}

// NoteDeleteAsked comes before PlanDelete. An autoscaler that names the real Node of one of the group's
// machines shows that the group is this cluster's.
func (v *View) NoteDeleteAsked(caller Caller, nodes []Node) {
	for _, node := range nodes {
		if caller.IsClient() && node.Kind == Real && v.machineOf(node) != nil {
			v.ownership.noteNode()
		}
	}
}

// PlanDelete returns the machines that a delete of the Nodes should end (rule "deletes"). going has
// the machines that other requests are about to end. With an error, none may be.
func (v *View) PlanDelete(now time.Time, caller Caller, nodes []Node, going map[string]bool) (victims []Victim, err error) {
	if v.ownership.foreign {
		return nil, ErrForeignGroup
	}
	named := make(map[*machine]bool, len(nodes))
	// The target falls by leaving. The minimum applies only if one of those machines may be working.
	leaving := 0
	minimumApplies := false
	for _, node := range nodes {
		m, err := v.victim(now, caller, node)
		if err != nil {
			return nil, err
		}
		if m == nil || named[m] {
			continue
		}
		named[m] = true
		victims = append(victims, Victim{Key: m.Key, Invented: node.Kind == Invented, Reason: m.reasonToDelete(node)})
		if m.isLive() && !going[m.Key] {
			leaving++
			minimumApplies = minimumApplies || m.mayHaveArrived(node)
		}
	}
	if left := v.target() - len(going) - leaving; minimumApplies && left < v.supply.Min {
		return nil, fmt.Errorf("%w: deleting %d would leave %d, and the minimum is %d", ErrBelowMinimum, leaving, left, v.supply.Min)
	}
	return victims, nil
}

// mayHaveArrived reports whether the machine, as a delete names it, could be in the cluster.
func (m *machine) mayHaveArrived(node Node) bool {
	if m.isRegistered() || node.Kind == Real {
		return true
	}
	// A bare provider ID says nothing either way, so only a failure rules it out.
	return node.Kind == Bare && m.Failure == nil
}

func (m *machine) reasonToDelete(node Node) string {
	if node.Kind != Invented || m.isRegistered() {
		return "scale-down"
	}
	if failure := cmp.Or(m.Failure, m.Setback); failure != nil {
		return failure.Code
	}
	return "no Node has its provider ID"
}

// victim returns the machine that a delete of the Node should end, if any.
func (v *View) victim(now time.Time, caller Caller, node Node) (*machine, error) {
	m := v.machineOf(node)
	switch {
	case node.Kind == Invented:
		return v.unregisteredVictim(now, caller, node)
	case m == nil || node.Unsure || m.hasAnotherNode(node):
		return nil, fmt.Errorf("%w: %s", ErrUnknownMachine, node.ProviderID)
	case m.Place != supply.Live:
		return nil, nil // It is going already.
	}
	return m, nil
}

// unregisteredVictim is victim for a machine that the caller takes for unregistered. It has not been drained,
// so it is ended only if it is known to have no Node (rule "registered machines").
func (v *View) unregisteredVictim(now time.Time, caller Caller, node Node) (*machine, error) {
	m := v.machineOf(node)
	if m == nil || !m.isLive() {
		// It has gone. An error would make the autoscaler keep its cached listing, and miss new failures.
		return nil, nil
	}
	if v.isEstablished(now, m) && v.Suspect(now) {
		if v.isOfUnknownAge(now, m) {
			return nil, ErrUnknownAge
		}
		// This is the first loop, or the group would have been judged foreign.
		return nil, ErrForeignGroup
	}
	if caller.IsClient() {
		if m.seenBy(caller).loop >= caller.Loop {
			return nil, nil // The Node has registered after the listing that gave it an error.
		}
		return m, nil
	}
	// This may be an autoscaler that has reconnected in mid-loop, and that told another process about the Node.
	mayHaveJoinedUnseen := m.node == nodeUnknown && m.Failure == nil
	if m.isRegistered() || mayHaveJoinedUnseen {
		return nil, fmt.Errorf("%w: %s", ErrMayBeWorking, node.ProviderID)
	}
	return m, nil
}

// Deleted records that a caller's delete of a machine counts as done. A Sync must follow.
func (v *View) Deleted(now time.Time, caller Caller, victim Victim) {
	m := v.machines[victim.Key]
	if m == nil {
		return
	}
	if m.isLive() {
		m.Place = supply.Removing // The next supply may lack it, and it is not lost.
	}
	if victim.Invented && !m.isRegistered() && !v.mayHaveLostItsNode(caller, m) {
		v.noteGivenUp(now, caller, &m.claim, cmp.Or(m.Failure, m.Setback, v.registrationTimeout(caller)))
	}
}

// DeleteRefused records that the cloud has considered the delete of a machine and turned it down.
// For a while the machine is then listed without an error (rule "errors").
func (v *View) DeleteRefused(now time.Time, key string) {
	if m := v.machines[key]; m != nil {
		m.refusedUntil = now.Add(timers.FirstBackoff)
	}
}
