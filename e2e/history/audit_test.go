package history

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

const (
	// blindSpot is how long before our write a change can go unseen on AWS: a stale read of
	// several pages, the flags, and then the write's own way there.
	blindSpot = stalest + 5*slowestReply
	// A launch can land crossing after a write.
	crossing = 30 * time.Second
	// hold adds the time that AWS may take to pick.
	hold = crossing + 30*time.Second
)

// write is a Resize or a Delete of the shim's.
type write struct {
	span
	// shielded says that every machine with a Node had a flag, and that AWS was free to pick.
	shielded bool
	// growsInHold says that it is a Grow under the flags of an earlier write.
	growsInHold bool
}

// audit compares what happened in the cloud with what was asked for. Nothing else
// is running by then.
func (w *world) audit() tally {
	v := w.witness
	counts := tally{Histories: 1, Backoffs: v.backoffs}
	for id := range v.shown {
		if isSlot(id) {
			counts.Placeholders++
		}
	}
	for _, group := range groups {
		truth := w.cloud.State(group)
		counts.Machines, counts.Writes = counts.Machines+len(truth.Machines), counts.Writes+len(truth.Writes)
		for _, m := range truth.Machines {
			v.wantNamedIfParked(m.ProviderID)
			counts.Parks, counts.Starts = counts.Parks+len(m.Parks), counts.Starts+len(m.Starts)
			switch {
			case m.Decrements > 1 && !w.crossedUnshielded(group, m.Decremented):
				v.breach("%s lowered the size %d times", m.ProviderID, m.Decrements)
			case m.End == sim.ScaledIn && m.Off:
				v.breach("%s was parked, and the cloud ended it after a write of ours", m.ProviderID)
			case v.registered[m.ProviderID].IsZero():
			case m.End == sim.Deleted && !v.named[m.ProviderID]:
				v.breach("%s had registered, and was deleted although nobody named its Node", m.ProviderID)
			case m.End != sim.ScaledIn:
			case w.onAWS() && (w.latecomerWasAbandoned(group, m) || w.crossedUnshielded(group, m.SurplusSince)):
				counts.Unpreventable++
			default:
				v.breach("%s had registered, and the cloud ended it at %s, after a write of ours", m.ProviderID, m.Ended.Sub(w.started))
			}
		}
	}
	return counts
}

// latecomerWasAbandoned is the first loss that no client can prevent: the machine launched during a
// write, and the shim was dead or cut off before it was picked.
func (w *world) latecomerWasAbandoned(group string, m sim.Machine) bool {
	return slices.ContainsFunc(w.witness.writes[group], func(ours write) bool {
		absent := func(s span) bool { return s.overlaps(ours.from, m.Ended) }
		return ours.overlaps(m.Launched.Add(-crossing), m.Launched.Add(blindSpot)) && slices.ContainsFunc(w.witness.absences, absent)
	})
}

// crossedUnshielded is the second: what happened at the given time followed a write without the
// shield, which crossed someone else's change.
func (w *world) crossedUnshielded(group string, at time.Time) bool {
	return slices.ContainsFunc(w.witness.writes[group], func(ours write) bool {
		crossed := func(change time.Time) bool { return ours.overlaps(change, change.Add(blindSpot)) }
		return !ours.shielded && ours.overlaps(at.Add(-crossing), at) && slices.ContainsFunc(w.witness.changes[group], crossed)
	})
}
