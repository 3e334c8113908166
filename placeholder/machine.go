package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// goneFor is how long the ID of a machine that has gone still resolves. The
	// autoscaler caches a listing for two minutes, and longer if it is stalled.
	goneFor = 30 * time.Minute

	// deleteGrace is how long a machine may outlast a delete that the cloud
	// accepted, without starting to leave, before the delete counts as refused.
	deleteGrace = 2 * time.Minute
)

// machine is a member of the group, or a recent one.
type machine struct {
	claim
	cloud.Machine

	// spelling is the provider ID as the machine's Node has it, once known.
	spelling string
	// firstRead and lastRead are the first and last readings that held it.
	firstRead, lastRead time.Time
	// launched is on our clock. It is zero for a machine of unknown age.
	launched time.Time
	// registered is when a real Node was first asked about. It is never cleared.
	registered time.Time
	// deleted is when the cloud accepted our delete, or zero.
	deleted time.Time
	// failed is when a reading first marked it as failed, or zero.
	failed time.Time

	// gone says that it is not in Ledger.listed.
	gone bool
	// spare says that it arrived with no slot open for it.
	spare bool
	// vetted says that if it had a Node we would know: we saw it being bought, or
	// an autoscaler has been through all Nodes since we first read it.
	vetted bool
	// refused says that the cloud would not delete it.
	refused bool
}

func (m *machine) live() bool {
	return !m.gone && m.State != cloud.Leaving && m.deleted.IsZero()
}

func (m *machine) isRegistered() bool { return !m.registered.IsZero() }

// young reports whether the autoscaler could still be waiting for the machine.
func (m *machine) young(now time.Time, caller Caller) bool {
	return now.Sub(m.launched) < caller.provisionTime()
}

// promising reports whether nothing is known to keep the machine from working.
func (m *machine) promising() bool {
	return m.live() && m.State != cloud.Stopped && m.Failure == nil && !m.refused
}

// id is the spelling to list the machine under.
func (m *machine) id() string {
	if m.spelling != "" {
		return m.spelling
	}
	return m.ProviderID
}

// update takes in what a reading says about the machine.
func (m *machine) update(now time.Time, read cloud.Machine) {
	read.Failure = bounded(read.Failure)
	m.Machine, m.lastRead, m.gone = read, now, false
	switch {
	case read.Failure == nil:
		m.failed = time.Time{}
	case m.failed.IsZero():
		m.failed = now
	}
	if !m.deleted.IsZero() && read.State != cloud.Leaving && now.Sub(m.deleted) > deleteGrace {
		m.deleted, m.refused = time.Time{}, true
	}
}
