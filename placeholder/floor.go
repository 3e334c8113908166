package placeholder

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// absenceProves is how long a machine must be absent, from the cloud's listings and
	// from the autoscaler's questions, before it is believed not to exist.
	absenceProves = 3 * time.Minute
	// nodeVouchesFor is the longest that a Node keeps an absent machine counted. Some
	// Nodes outlive their place in the group, as that of a detached instance does.
	nodeVouchesFor = time.Hour
	// unplacedVouchFor is the same for a Node that may be of any group, or of none.
	unplacedVouchFor = 30 * time.Minute
)

// unseen is what tells of machines that no listing has shown.
type unseen struct {
	// foundGap is the part of the gap that only a listing showed: we neither bought it
	// nor saw its machines go. foundAt is when it last grew.
	foundGap int
	foundAt  time.Time
	// cut is by how much others have lately lowered the size. That closes a gap at once, but any
	// machines in it stay until the cloud has picked them, which it was last kept from at cutAt.
	cut   int
	cutAt time.Time
	// grewAt is when the cloud may last have been adding machines.
	grewAt time.Time
	// ourNodes counts the Nodes that have the group's prefix and no machine, and
	// otherNodes those whose IDs do not tell their group.
	ourNodes, otherNodes int
	// suspected is how many machines the floor counted on suspicion alone, at the writes that
	// are being watched.
	suspected int
	// uncounted is by how much the machines outnumbered the size when all were listed.
	uncounted int
	// shortfall is that of the last reading which had one to give, and counted says that there
	// has been such a reading. firstRead is the time of the Ledger's first.
	shortfall int
	counted   bool
	firstRead time.Time
}

// checkFall decides whether a write may leave the cloud with the given size, once the
// given number of machines has been deleted by ID. Every write that lowers the size
// is planned through it (rule "the floor").
func (l *Ledger) checkFall(size, deleted int) error {
	switch {
	case l.ownership.foreign:
		return ErrForeignGroup
	case size < l.floor()-deleted:
		return errBelowFloor
	case l.group.LaunchesUnread:
		return errLaunchesUnread
	case l.group.Protection != cloud.Unprotected && !l.allProtected():
		return ErrUnprotected
	}
	return nil
}

var errBelowFloor = errors.New("the cloud would end a machine of its own choice")

// floor is the most machines that may exist. A listing proves that a machine is there,
// and never that it is not.
func (l *Ledger) floor() int { return l.held() + l.mayBeUnlisted() }

// mayBeUnlisted adds up the evidence, although two pieces may be of one machine.
func (l *Ledger) mayBeUnlisted() int {
	u, n := l.unseen, l.knownUnlisted()
	proves := max(absenceProves, l.config.ListingLag)
	// A parked machine has no Node that could vouch for it.
	if u.otherNodes > 0 || l.group.Parks {
		proves = unplacedVouchFor
	}
	if l.readAt.Sub(u.foundAt) < proves {
		n += u.foundGap
	}
	if l.group.Parks {
		n += min(l.gap(), l.mayHaveBeenParked())
	}
	if l.readAt.Sub(u.grewAt) < l.config.ListingLag {
		n = max(n, l.gap())
	}
	// Neither a count nor a stray Node is enough alone, since most clusters have such Nodes.
	return max(n, min(l.group.Shortfall, u.otherNodes))
}

// knownUnlisted counts only machines that something positive tells of.
func (l *Ledger) knownUnlisted() int {
	n := l.group.Unlisted + l.unseen.ourNodes
	if len(l.machines) > len(l.listed) {
		for _, m := range l.machines {
			if m.mayBeWorking(l.readAt) {
				n++
			}
		}
	}
	return n
}

// mayHaveBeenParked counts the unlisted machines that no Node vouches for. Someone may have
// deallocated them since.
func (l *Ledger) mayHaveBeenParked() (n int) {
	for _, m := range l.machines {
		if m.presence == unlisted && !m.mayBeWorking(l.readAt) && l.readAt.Sub(m.presenceSince) < unplacedVouchFor {
			n++
		}
	}
	return n
}

func (m *machine) mayBeWorking(now time.Time) bool {
	vouchedFor := m.isHidden() || now.Sub(clock.Later(m.presenceSince, m.askedAt)) < absenceProves
	return m.presence == unlisted && vouchedFor && now.Sub(m.presenceSince) < nodeVouchesFor
}

// shortfallOf returns the Shortfall to go by. It matters only to a new Ledger: an older one
// has seen each machine listed, or launched.
func (u *unseen) shortfallOf(now time.Time, read cloud.Group, purpose cloud.Purpose) int {
	u.firstRead = cmp.Or(u.firstRead, now)
	switch {
	case now.Sub(u.firstRead) >= unplacedVouchFor || purpose != cloud.Grow && purpose != cloud.Shrink:
		return 0
	case !read.LaunchesUnread:
		u.shortfall, u.counted = read.Shortfall, true
	case !u.counted:
		return 1 // For all that is known.
	}
	return u.shortfall
}

// noteCut looks at a reading before the Ledger takes it in.
func (l *Ledger) noteCut(now time.Time, read cloud.Group) {
	u := &l.unseen
	fall := max(0, l.group.Desired-read.Desired)
	if now.Sub(u.cutAt) >= RepairWatch && !l.group.ScaleInHeld {
		u.cut = 0
	}
	if l.config.StaleFor > 0 && (fall > 0 || l.group.ScaleInHeld) {
		u.cut, u.cutAt = min(u.cut+fall, u.foundGap), now
	}
}

// noteExtras follows a reading's arrivals. Only one that was launched for a gap proves it real.
func (l *Ledger) noteExtras(now time.Time, arrived []*machine, purpose cloud.Purpose) {
	for _, m := range arrived {
		m.mayBeExtra = l.config.StaleFor > 0
	}
	launchesRead := (purpose == cloud.Grow || purpose == cloud.Shrink) && !l.group.LaunchesUnread
	for _, m := range l.listed {
		if m.mayBeExtra {
			known := !m.Launched.IsZero() || launchesRead && now.Sub(m.firstRead) >= l.config.StaleFor
			m.mayBeExtra = l.unseen.foundGap > 0 && m.isLive() && (m.Extra || !known)
		}
	}
}

// noteGap follows a reading that left the given number of slots to be opened.
func (l *Ledger) noteGap(now time.Time, found int) {
	u := &l.unseen
	if now.Sub(u.foundAt) >= unplacedVouchFor {
		u.foundGap = 0
	}
	if found > 0 {
		u.foundAt = now
	}
	room := max(0, l.group.Desired-l.members()+count(l.listed, func(m *machine) bool { return m.mayBeExtra }))
	if u.foundGap = min(u.foundGap+found, room+u.cut); l.group.Launching {
		u.grewAt = now
	}
	if excess := l.size() - l.group.Desired; excess > u.uncounted || l.knownUnlisted() == 0 {
		u.uncounted = excess
	}
}

// NoteUnplaced tells the Ledger, before a plan, of the real Nodes that the autoscaler has
// lately asked about and that belong to no machine of any group.
func (l *Ledger) NoteUnplaced(providerIDs []string) {
	prefix := Key(l.group.IDPrefix)
	l.unseen.otherNodes = count(providerIDs, func(string) bool { return prefix == "" })
	l.unseen.ourNodes = count(providerIDs, func(id string) bool { return prefix != "" && strings.HasPrefix(Key(id), prefix) })
}
