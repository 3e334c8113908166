package history

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/judge"
)

// landsWithin is how long after it was sent a call can take effect.
const landsWithin = time.Minute + slowestReply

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
	for _, group := range w.groups() {
		truth := w.cloud.State(group)
		counts.Machines, counts.Writes = counts.Machines+len(truth.Machines), counts.Writes+len(truth.Writes)
		for _, m := range truth.Machines {
			v.wantNamedIfParked(m.ProviderID)
			counts.Parks, counts.Starts = counts.Parks+len(m.Parks), counts.Starts+len(m.Starts)
			if m.End == sim.Deleted && !v.registered[m.ProviderID].IsZero() && !v.named[m.ProviderID] {
				v.breach("%s had registered, and was deleted although nobody named its Node", m.ProviderID)
			}
		}
		verdict := judge.Judge(w.record(group))
		for _, breach := range verdict.Breaches {
			v.breach("in %s, %s", group, breach)
		}
		counts.Losses.Add(verdict.Losses)
	}
	return counts
}

// record joins what the cloud knows of a group with what the witness has seen of the shim.
func (w *world) record(group string) judge.Record {
	v := w.witness
	record := judge.Record{PicksAtOnce: true}
	if aws, name := w.aws(group); aws != nil {
		record = aws.Record(name)
	} else {
		for _, m := range w.cloud.State(group).Machines {
			if m.End == sim.ScaledIn {
				record.Machines = append(record.Machines, judge.Machine{ID: m.ProviderID, Units: 1, Picked: m.Ended, Parked: m.Off})
			}
		}
	}
	for i := range record.Machines {
		record.Machines[i].Joined = v.registered[record.Machines[i].ID]
	}
	calls := slices.Clone(v.writes[group])
	for i, change := range record.Changes {
		if change.Kind == judge.ByOperator {
			continue
		}
		// The latest call that asked for it is the one, since an earlier one may have had no effect.
		n := len(calls) - 1
		for n >= 0 && !asksFor(calls[n], change) {
			n--
		}
		if n < 0 {
			v.breach("the size of %s became %d, and no call asked for that", group, change.To)
			continue
		}
		record.Changes[i] = calls[n]
		record.Changes[i].At, record.Changes[i].To, record.Changes[i].TookPlace = change.At, change.To, change.TookPlace
		calls = slices.Delete(calls, n, n+1)
	}
	record.Absences, record.Omissions = v.absences, v.omissions
	record.FlagCalls, record.OperatorFlags = v.flagCalls[group], v.operatorFlags[group]
	return record
}

func asksFor(call, change judge.Change) bool {
	isInTime := !call.Sent.After(change.At) && change.At.Sub(call.Sent) <= landsWithin
	return isInTime && call.Victim == change.Victim && (call.Kind == judge.Remove || call.To == change.To)
}
