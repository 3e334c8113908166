package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// Summary is the state of a group in numbers.
type Summary struct {
	Target, Desired int
	// Running, Booting, Failed, Deleting, Parked and Starting divide the machines among them.
	Running, Booting, Failed, Deleting int
	Parked, Starting                   int
	// Blocked counts the parked machines whose Node's name another machine has taken.
	Blocked                  int
	Placeholders, WrittenOff int
	OwesBackoff              bool
	// Foreign is the last verdict of Ledger.Foreign.
	Foreign bool
	// Unlisted counts machines that the cloud's listing lacks, and that may be working.
	Unlisted int
	// ProtectedSince is since when there have been flags for us to clear, or zero.
	ProtectedSince time.Time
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
}

// Summarize counts as the given client would see things, and changes nothing.
func (l *Ledger) Summarize(now time.Time, client Caller) Summary {
	s := Summary{
		Target: l.Target(), Desired: l.group.Desired,
		Placeholders: len(l.slots), WrittenOff: l.writtenOff, OwesBackoff: l.owes(now),
		Foreign: l.ownership.foreign, Unlisted: l.knownUnlisted(), ProtectedSince: l.protection.since,
	}
	for _, m := range l.listed {
		switch m.phase(now, client) {
		case PhaseBooting:
			s.Booting++
		case PhaseFailed:
			s.Failed++
		case PhaseDeleting:
			s.Deleting++
		case PhaseStarting:
			s.Starting++
		case PhaseParked:
			if s.Parked++; m.parking.oldNode.state == nodeOfAnother {
				s.Blocked++
			}
		default:
			s.Running++
		}
	}
	return s
}

// Entries describes the slots, the unregistered machines and the rest, in that
// order, with the given client's deadlines. It changes nothing.
func (l *Ledger) Entries(now time.Time, client Caller) []Entry {
	entries := make([]Entry, 0, len(l.slots)+len(l.listed))
	for _, s := range l.slots {
		entry := Entry{ID: s.id, Phase: PhasePlaceholder, Failure: s.failure}
		if deadline, running := l.deadline(client, &s.claim); running {
			entry.Deadline = deadline
		}
		entries = append(entries, entry)
	}
	var registered []Entry
	for _, m := range l.listed {
		entry := Entry{ID: m.id(), Phase: m.phase(now, client), Registered: m.isRegistered()}
		if m.isRegistered() {
			registered = append(registered, entry)
			continue
		}
		entry.Failure = m.Failure
		if deadline, running := l.deadline(client, &m.claim); running && m.isLive() && m.ownedBy(client) {
			entry.Deadline = deadline
		}
		entries = append(entries, entry)
	}
	return append(entries, registered...)
}

func (m *machine) phase(now time.Time, client Caller) Phase {
	switch {
	case m.isParked() || m.isParking():
		return PhaseParked
	case m.isStarting():
		return PhaseStarting
	case !m.isLive():
		return PhaseDeleting
	case m.isRegistered():
		return PhaseRunning
	case m.Failure != nil || m.errorShown():
		return PhaseFailed
	case m.State == cloud.Creating || m.young(now, client):
		return PhaseBooting
	}
	return PhaseRunning
}

// InFlight reports whether the cloud may soon have news of a launch or of parking, and since
// when nothing has moved.
func (l *Ledger) InFlight() (since time.Time, inFlight bool) {
	creating := func(m *machine) bool {
		// A spot machine can be taken back as soon as it runs.
		fresh := m.awaited() && l.readAt.Sub(m.launched) < time.Minute
		return m.promising() && (m.State == cloud.Creating || fresh) && !m.isRegistered()
	}
	moving := func(m *machine) bool {
		return creating(m) || m.isParking() || m.isStarting() || m.isParked() && !m.isIdle()
	}
	return l.movedAt, len(l.slots) > 0 || l.awaitsCrossing() || slices.ContainsFunc(l.listed, moving)
}

// Undecided reports whether the caller has asked for capacity of which the cloud has said
// neither yes nor no.
func (l *Ledger) Undecided(caller Caller) bool {
	return slices.ContainsFunc(l.slots, func(s *slot) bool { return s.ownedBy(caller) && s.failure == nil })
}
