package placeholder

import (
	"cmp"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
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

// PlanDelete returns the machines that a delete of the Nodes should end (rule "deletes"). going has
// the machines that other requests are about to end. With an error, none may be.
func (v *View) PlanDelete(now time.Time, caller Caller, nodes []Node, going map[string]bool) (victims []Victim, err error) {
	for _, node := range nodes {
		if node.Kind == Real && caller.IsClient() && v.machines[supply.Key(node.ProviderID)] != nil {
			v.ownership = ownership{hasNode: true}
		}
	}
	if v.ownership.foreign {
		return nil, ErrForeignGroup
	}
	named, added, guarded := make(map[*machine]bool, len(nodes)), 0, false
	for _, node := range nodes {
		m, err := v.victim(now, caller, node)
		if err != nil {
			return nil, err
		}
		if m == nil || named[m] {
			continue
		}
		named[m] = true
		victim := Victim{Key: m.Key, Invented: node.Kind == Invented, Reason: "scale-down"}
		arrived := m.isRegistered() || node.Kind == Real
		if !arrived && victim.Invented {
			victim.Reason = cmp.Or(m.Failure, m.Setback, &cloud.Failure{Code: "no Node has its provider ID"}).Code
		}
		if m.isLive() && !going[m.Key] {
			added, guarded = added+1, guarded || arrived || node.Kind == Bare && m.Failure == nil
		}
		victims = append(victims, victim)
	}
	if left := v.target() - len(going) - added; guarded && left < v.supply.Min {
		return nil, fmt.Errorf("%w: deleting %d would leave %d, and the minimum is %d", ErrBelowMinimum, added, left, v.supply.Min)
	}
	return victims, nil
}

// victim returns the machine that a delete of the Node should end, if any.
func (v *View) victim(now time.Time, caller Caller, node Node) (*machine, error) {
	m := v.machines[supply.Key(node.ProviderID)]
	switch {
	case m == nil && node.Kind != Invented:
		return nil, fmt.Errorf("%w: %s", ErrUnknownMachine, node.ProviderID)
	case m == nil || m.Place != supply.Live || node.Kind == Invented && !m.isMember():
		// An error would make the autoscaler keep its cached listing, and miss new failures.
		return nil, nil
	case node.Kind != Invented:
		return m, nil
	case v.isOfUnknownAge(now, m) && v.isEstablished(now, m) && v.Suspect(now):
		return nil, ErrUnknownAge
	case v.isEstablished(now, m) && v.Suspect(now):
		// This is the first loop, or the verdict would be in.
		return nil, ErrForeignGroup
	case caller.IsClient() && m.seenBy(caller).loop >= caller.Loop:
		// The Node has registered after the listing that gave it an error (rule "registered machines").
		return nil, nil
	case !caller.IsClient() && (m.isRegistered() || m.node == nodeUnknown && m.Failure == nil):
		// This may be an autoscaler that has reconnected in mid-loop, and that told
		// another process about the Node.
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
	if victim.Invented && !m.isRegistered() {
		v.owe(now, caller, &m.claim, cmp.Or(m.Failure, m.Setback, v.registrationTimeout(caller)))
	}
}

// DeleteRefused records that the cloud has considered the delete of a machine and turned it down.
// For a while the machine is then listed without an error (rule "errors").
func (v *View) DeleteRefused(now time.Time, key string) {
	if m := v.machines[key]; m != nil {
		m.refusedUntil = now.Add(timers.FirstBackoff)
	}
}

// JoinedEarly returns the machines that have Nodes although the cloud is still creating them.
func (v *View) JoinedEarly() (keys []string) {
	for _, m := range v.members {
		if m.State == cloud.Creating && m.isRegistered() {
			keys = append(keys, m.Key)
		}
	}
	return keys
}
