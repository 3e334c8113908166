package placeholder

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
)

// Sight is the view of the cluster, as it concerns one group. It answers from memory.
// A nil Sight means that there is no view just now, and every Node is then usable at once.
type Sight interface {
	// Look finds the Node that has both the name and the provider ID.
	Look(node Node) (look Look, found bool)
	// Offers reports whether that Node offers a device.
	Offers(node Node, device string) bool
	// Wanted are the devices of the group's template that a pending pod, which fits the group, asks for.
	Wanted() []string
}

// Look is one Node, as the cluster has it.
type Look struct {
	Created time.Time
	// NotReady is why the autoscaler would not count it as ready, or empty.
	NotReady string
}

// startup follows a new machine from its registration until it is delivered (rule "usable").
// The machine has registered, so nothing here can get it an error or a delete.
type startup struct {
	// looked says that its Node has been looked for, and found that the view has had it.
	looked, found bool
	// waitsFor is why the Node is not usable. It is empty before the first look, and from when the Node is.
	waitsFor string
	// lacks are the wanted devices that the Node did not offer at the last look.
	lacks []string
	// usable is never taken back.
	usable bool
	// failure is set if the Node was not usable at its deadline.
	failure *cloud.Failure
	hold    hold
}

// isStarting reports whether the machine has a Node that is not usable yet.
func (m *machine) isStarting() bool { return m.startup != nil && !m.startup.usable }

// isDelivered reports whether the machine has a Node that is or has been usable.
func (m *machine) isDelivered() bool { return m.isRegistered() && !m.isStarting() }

// missedDeadline reports whether the machine's Node has failed to become usable.
func (m *machine) missedDeadline() bool { return m.isStarting() && m.startup.failure != nil }

// beginStartup follows the first sight of a live machine's Node.
func (v *View) beginStartup(now time.Time, caller Caller, m *machine) {
	young := v.isYoung(now, caller, m)
	if young {
		v.joinedAt = now
	}
	if v.config.Watched && (young || m.owner != 0) {
		m.startup = &startup{}
		return
	}
	v.deliver(now, m)
}

// deliver counts the machine as one that the group has delivered.
func (v *View) deliver(now time.Time, m *machine) {
	m.deliveredAt = now
	v.owedBackoff = owedBackoff{}
	if m.owner != 0 {
		v.emit(news.Event{Kind: news.Registered, Count: 1, Machine: m.id(), Took: now.Sub(m.launched), Waited: now.Sub(m.ownedAt)})
	}
}

// LookAtNode follows NoteNode. It takes the first look at a new Node, before the caller is told its group.
func (v *View) LookAtNode(now time.Time, caller Caller, node Node, sight Sight) {
	m := v.machineOf(node)
	if node.Kind != Real || m == nil || m.startup == nil {
		return
	}
	if !m.startup.looked {
		v.look(now, caller, m, sight)
	}
	if node.HasGPULabel {
		// With that label, no GPU and no group, a Node stops all scaling. The autoscaler waits for it by itself.
		m.startup.hold = released
	}
}

// LookAtNodes is for the start of a client's loop.
func (v *View) LookAtNodes(now time.Time, caller Caller, sight Sight) {
	for _, m := range v.members {
		switch {
		case m.startup == nil:
		case m.startup.usable:
			// It was usable a loop ago, so it is in the Nodes that the caller has listed for this one.
			m.startup = nil
		case m.isLive():
			v.look(now, caller, m, sight)
			v.judgeStartup(now, caller, m)
		}
	}
}

// look finds out whether the machine's Node has become usable.
func (v *View) look(now time.Time, caller Caller, m *machine, sight Sight) {
	s := m.startup
	isFirstLook := !s.looked
	s.looked = true
	if sight == nil {
		if s.failure == nil {
			v.markUsable(now, m)
			s.hold = released
		}
		return
	}
	look, found := sight.Look(m.named)
	// The view may be a moment behind the caller's, but not a whole loop.
	unknowable := !found && !s.found && !isFirstLook
	s.found = s.found || found
	s.lacks = v.lackedDevices(m, sight)
	switch {
	case unknowable:
		v.markUsable(now, m)
		return
	case !found:
		s.waitsFor = "is not in the cluster"
	case look.NotReady != "":
		s.waitsFor = look.NotReady
	case len(s.lacks) > 0:
		s.waitsFor = "does not offer " + s.lacks[0]
	default:
		v.markUsable(now, m)
		return
	}
	if s.hold == notHeld && v.wouldBeMisjudged(caller, m, look) {
		s.hold = held
	}
}

func (v *View) markUsable(now time.Time, m *machine) {
	m.startup.usable = true
	m.startup.waitsFor = ""
	v.deliver(now, m)
}

// lackedDevices returns the devices that the machine's Node has yet to offer.
func (v *View) lackedDevices(m *machine, sight Sight) (lacks []string) {
	wanted := m.startup.lacks // A failure is not mended by the pod's going elsewhere.
	if m.startup.failure == nil {
		wanted = sight.Wanted()
	}
	for _, device := range wanted {
		if !sight.Offers(m.named, device) && !v.isUsedWithout(device, sight) {
			lacks = append(lacks, device)
		}
	}
	return lacks
}

// isUsedWithout reports whether the group has working Nodes, and none offers the device. The autoscaler
// copies one of those, so it does not grow the group for a pod that asks for the device.
func (v *View) isUsedWithout(device string, sight Sight) bool {
	working := func(m *machine) bool {
		if !m.isLive() || !m.isDelivered() {
			return false
		}
		look, found := sight.Look(m.named)
		return found && look.NotReady == ""
	}
	offering := func(m *machine) bool { return working(m) && sight.Offers(m.named, device) }
	return !slices.ContainsFunc(v.members, offering) && slices.ContainsFunc(v.members, working)
}

// judgeStartup ends the wait for a Node that has had its time.
func (v *View) judgeStartup(now time.Time, caller Caller, m *machine) {
	s := m.startup
	if s.usable || s.failure != nil {
		return
	}
	if !m.ownedBy(caller) {
		if !v.isYoung(now, caller, m) {
			m.startup = nil // Nobody is waiting for it, so it is an ordinary Node that is not ready.
		}
		return
	}
	m.noteShown(now, caller) // A Node that is there at once is in no listing as unregistered.
	if !v.overdue(now, caller, &m.claim) {
		return
	}
	s.failure = bounded(&cloud.Failure{
		Code: cloud.NodeNotUsable, Class: cloud.Other,
		Message: fmt.Sprintf("the Node %s has joined, but after %s it still %s", m.named.Name, v.waitLimit(caller), s.waitsFor),
	})
	// The autoscaler would soon take the group's size for wrong.
	s.hold = released
	v.emitMachineFailure(m, s.failure)
	if !m.seenBy(caller).timedOut {
		v.owe(now, s.failure)
	}
}
