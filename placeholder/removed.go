package placeholder

import (
	"cmp"
	"time"
)

// Removed records that the cloud accepted the i-th removal, and whether it lowered
// the desired size as it did. Either way the target falls by one. For a caller that
// cannot wait for the reply, it is called once more before that, with lowered false.
func (b *Batch) Removed(now time.Time, i int, lowered bool) {
	l, entry := b.ledger, &b.entries[i]
	if !entry.recorded {
		entry.recorded = true
		m := entry.machine
		if entry.neverArrived {
			l.owe(now, entry.caller, &m.claim, cmp.Or(m.Failure, l.registrationTimeout(entry.caller)))
		}
		if l.members() > l.group.Desired {
			l.surplusCutAt = now
		}
		m.deletedUnregistered = entry.neverArrived
		m.acceptDelete(now)
		if m.parking != nil {
			m.parking.accepted, l.movedAt = entry.parks, now
		}
	}
	switch {
	case lowered:
		write := Resize{From: l.group.Desired, To: l.group.Desired - 1}
		l.wrote(now, write.To)
		l.guard(now, write)
		l.watch.unconfirmed++
		b.lowered++
	case l.unaccounted() <= 0:
	case b.Removals[i].KeepSize:
		l.writtenOff++
		l.lostAt = now
	default:
		l.awaitingDecrement++
	}
	l.balance(now, l.mark())
}

// Left records the least size that the cloud's replies have given, after Removed has been called
// for them all. If it is not the expected one, the decrements came on top of someone else's write
// that the reading did not show yet (rule "the repair").
func (b *Batch) Left(now time.Time, size int) {
	l := b.ledger
	switch stacked := l.group.Desired - size; {
	case stacked < 0 && b.lowered > 0:
		// Otherwise the true size could be taken for a stale read of the one that we began from.
		l.noteSize(now, size, 0)
		for l.group.Desired = size + b.lowered; l.group.Desired > size; {
			l.wrote(now, l.group.Desired-1)
		}
		l.noteGap(now, l.balance(now, l.mark()))
	case stacked > 0 && stacked <= min(b.lowering, l.watch.unconfirmed):
		// That may have been for the same machine. More is another writer's shrink, which readings will show.
		l.wrote(now, size)
		l.watch.unconfirmed, l.watch.stacked = 0, l.watch.stacked+stacked
		l.balance(now, l.mark())
	}
}

// Failed records that the i-th removal did not go through this time. If its caller has
// been told otherwise, AddDropped plans it again, unless the machine has joined after all.
func (b *Batch) Failed(i int) {
	m := b.entries[i].machine
	if m.deleteFailed = true; m.presence == deleteAccepted && m.joinedTooLate() {
		b.Refused(i)
	}
}

func (m *machine) joinedTooLate() bool { return m.deletedUnregistered && m.isRegistered() }

// Refused records that the cloud has considered the i-th removal and turned it down.
// For a while the machine is then listed without an error (rule "errors").
func (b *Batch) Refused(i int) {
	l, entry := b.ledger, b.entries[i]
	if entry.machine.refuseDelete(l.readAt); entry.parks {
		entry.machine.parking.refused = true
	}
	l.balance(l.readAt, l.mark())
}

// Doubt records that n removals had no certain outcome. Sending one again could
// lower the size twice, so the group takes no write until reads can be trusted.
func (b *Batch) Doubt(now time.Time, n int) {
	l := b.ledger
	write := Resize{From: l.group.Desired, To: l.group.Desired - min(n, b.lowering)}
	l.Doubt(now, write.To)
	l.guard(now, write)
}

// Reason says why the i-th machine is to go, for the log.
func (b *Batch) Reason(i int) string {
	switch entry := b.entries[i]; {
	case entry.retired != "":
		return entry.retired
	case entry.machine.DeleteDropped || entry.machine.deleteFailed:
		return "the cloud dropped an earlier delete"
	case !entry.neverArrived:
		return "scale-down"
	case entry.machine.Failure != nil:
		return entry.machine.Failure.Code
	}
	return "never registered"
}
