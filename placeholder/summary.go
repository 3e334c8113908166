package placeholder

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Summary is the state of a group in numbers.
type Summary struct {
	Bounds
	Target int
	// Running, Booting, Failed, Deleting, Parked and Starting divide the machines among them.
	Running, Booting, Failed, Deleting int
	Parked, Starting                   int
	Placeholders, WrittenOff           int
	OwesBackoff                        bool
	// Foreign says that the group seems to be another cluster's.
	Foreign bool
}

// Phase is what an Entry looks like to an operator.
type Phase string

// The phases.
const (
	PhasePlaceholder Phase = "placeholder"
	PhaseBooting     Phase = "booting"
	PhaseRunning     Phase = "running"
	PhaseFailed      Phase = "failed"
	PhaseDeleting    Phase = "deleting"
	PhaseParked      Phase = "parked"
	PhaseStarting    Phase = "starting"
)

// Entry is a slot or a machine, with what a listing leaves out.
type Entry struct {
	ID         string
	Phase      Phase
	Registered bool
	// Deadline is zero if none is running.
	Deadline time.Time
	// Failure may not have been listed yet.
	Failure *cloud.Failure
	// WaitsFor is why its Node is not usable, if it has one. HeldBack says that the Node maps to no group.
	WaitsFor string
	HeldBack bool
}

// Summarize counts as the given client would see things, and changes nothing.
func (v *View) Summarize(now time.Time, client Caller) Summary {
	s := Summary{
		Bounds: Bounds{v.config.Group, v.supply.Min, v.supply.Max}, Target: v.target(),
		Placeholders: len(v.slots), WrittenOff: v.supply.WrittenOff, OwesBackoff: v.owes(now), Foreign: v.ownership.foreign,
	}
	for _, m := range v.members {
		switch v.phase(now, client, m) {
		case PhaseBooting:
			s.Booting++
		case PhaseFailed:
			s.Failed++
		case PhaseDeleting:
			s.Deleting++
		case PhaseStarting:
			s.Starting++
		case PhaseParked:
			s.Parked++
		default:
			s.Running++
		}
	}
	return s
}

// Entries describes the slots, the machines that are not delivered, and the rest, in that
// order, with the given client's deadlines. It changes nothing.
func (v *View) Entries(now time.Time, client Caller) []Entry {
	entries := make([]Entry, 0, len(v.slots)+len(v.members))
	for _, s := range v.slots {
		entry := Entry{ID: s.id, Phase: PhasePlaceholder, Failure: s.failure}
		if deadline, running := v.deadline(client, &s.claim); running {
			entry.Deadline = deadline
		}
		entries = append(entries, entry)
	}
	var registered []Entry
	for _, m := range v.members {
		entry := Entry{ID: m.id(), Phase: v.phase(now, client, m), Registered: m.isRegistered()}
		if m.isDelivered() {
			registered = append(registered, entry)
			continue
		}
		entry.Failure = cmp.Or(m.Failure, m.Setback)
		if m.isStarting() {
			entry.Failure = m.startup.failure
			entry.WaitsFor = m.startup.waitsFor
			entry.HeldBack = v.HoldsBack(client, m.named)
		}
		if deadline, running := v.deadline(client, &m.claim); running && m.isLive() && m.ownedBy(client) {
			entry.Deadline = deadline
		}
		entries = append(entries, entry)
	}
	return append(entries, registered...)
}

func (v *View) phase(now time.Time, client Caller, m *machine) Phase {
	switch {
	case m.Place == supply.Idle && m.IsStarting:
		return PhaseStarting
	case m.Place == supply.Idle:
		return PhaseParked
	case !m.isLive():
		return PhaseDeleting
	case m.missedDeadline():
		return PhaseFailed
	case m.isStarting():
		return PhaseBooting
	case m.isRegistered():
		return PhaseRunning
	case m.Failure != nil || m.errorShown():
		return PhaseFailed
	case m.State == cloud.Creating:
		return PhaseBooting
	case v.config.ReadOnly:
		return PhaseRunning // Nobody will name its Node.
	case v.isYoung(now, client, m):
		return PhaseBooting
	}
	return PhaseRunning
}

// InFlight reports whether the cloud may soon have news of a launch, and since when nothing has moved.
func (v *View) InFlight(now time.Time) (since time.Time, inFlight bool) {
	creating := func(m *machine) bool {
		if v.failedInLaunch(m) {
			return true
		}
		// A spot machine can be taken back as soon as it runs.
		justLaunched := m.awaited() && now.Sub(m.launched) < timers.Loop
		booting := m.promising(now) && !m.isRegistered()
		return booting && (m.State == cloud.Creating || justLaunched)
	}
	return v.movedAt, len(v.slots) > 0 || slices.ContainsFunc(v.members, creating)
}

// Undecided reports whether the caller has asked for capacity of which the cloud has said
// neither yes nor no.
func (v *View) Undecided(caller Caller) bool {
	return slices.ContainsFunc(v.slots, func(s *slot) bool { return s.ownedBy(caller) && s.failure == nil }) ||
		slices.ContainsFunc(v.members, func(m *machine) bool { return m.ownedBy(caller) && v.failedInLaunch(m) })
}

// failedInLaunch reports whether the machine's error waits for the cloud to end its attempt (rule "partial fill").
func (v *View) failedInLaunch(m *machine) bool {
	return v.supply.Launching && m.isLive() && m.Failure != nil && !m.isRegistered()
}
