package placeholder

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// flagsStay is how long the flags outlast a write. By then a launch that crossed it
	// has landed, AWS has picked its victim, and reads show both.
	flagsStay = 90 * time.Second
	// flagsAbandoned is how long flags must stand unchanged before a process that no
	// autoscaler is calling may clear them. A leader would have done so long before.
	flagsAbandoned = 5 * time.Minute
)

// protection follows the group's flags against scale-in (rule "protection"). It is zero
// while there are none.
type protection struct {
	// since is when flags were first set or seen, and changedAt when they or the size
	// last changed.
	since, changedAt time.Time
	// ours says that this process set some of them.
	ours bool
	// othersFall is by how much someone else has lowered the size meanwhile. They want
	// that many machines gone, which is no surplus of ours to repair.
	othersFall int
	// covered says that the size has been raised to the machines since we last lowered
	// it. A surplus after that is the cloud's own: a replacement that the flags hold up.
	covered bool
	// clearing says that we have begun to clear them.
	clearing bool
}

// ToProtect returns the machines whose flags must be set before a write. A flag that we
// did not set ourselves is set again, since the reading may be from before it was cleared.
func (l *Ledger) ToProtect(now time.Time) []cloud.Machine {
	if l.group.Protection == cloud.Unprotected {
		return nil
	}
	return l.pick(func(m *machine) bool {
		cleared := !m.Protected && now.Sub(m.protectedAt) > l.config.StaleFor
		return m.State != cloud.Creating && (m.protectedAt.IsZero() || cleared)
	})
}

// Latecomers returns the machines that have arrived since the flags were set, and that the cloud
// could pick for a surplus. It may do so only after they have joined, as when it has been kept from
// terminating. successor says that this process answers for flags that it did not set.
func (l *Ledger) Latecomers(now time.Time, successor bool) []cloud.Machine {
	p := l.protection
	if p.since.IsZero() || p.covered || p.clearing || !p.ours && !successor || l.floor() <= l.group.Desired+p.othersFall {
		return nil
	}
	return l.pick(func(m *machine) bool {
		return m.State != cloud.Creating && !m.flagged() && now.Sub(m.launched) < flagsAbandoned
	})
}

// ProtectedLatecomers records that their flags are set. That does not put off the clearing:
// replacements for a surplus that the flags hold up could otherwise keep them for ever.
func (l *Ledger) ProtectedLatecomers(now time.Time, machines []cloud.Machine) {
	l.setProtectedAt(machines, now)
}

// awaitsLatecomers reports whether a launch may yet cross the write that the flags are for.
func (l *Ledger) awaitsLatecomers() bool {
	p := l.protection
	return !p.since.IsZero() && !p.clearing && l.readAt.Sub(p.changedAt) < flagsStay
}

func (l *Ledger) pick(match func(*machine) bool) (picked []cloud.Machine) {
	for _, m := range l.listed {
		if m.isLive() && match(m) {
			picked = append(picked, m.Machine)
		}
	}
	return picked
}

// allProtected reports whether the last reading shows that the cloud could pick only a
// machine that has not joined.
func (l *Ledger) allProtected() bool {
	exposed := l.pick(func(m *machine) bool {
		return (m.State != cloud.Creating || m.isRegistered()) && (m.protectedAt.IsZero() || !m.Protected)
	})
	return len(exposed) == 0 && l.mayBeUnlisted() == 0
}

// CheckGrowth holds an increase's write up while the listing may lack machines. They cannot be
// protected, and the write may overwrite a larger size.
func (l *Ledger) CheckGrowth(plan Increase) error {
	if l.group.Protection != cloud.Unprotected && plan.To != plan.From && l.mayBeUnlisted() > 0 {
		return ErrUnprotected
	}
	return nil
}

// Protected records an attempt to set the machines' flags. One that failed may have set
// some, so they are cleared later all the same.
func (l *Ledger) Protected(now time.Time, machines []cloud.Machine, succeeded bool) {
	p := &l.protection
	p.since, p.changedAt, p.ours, p.covered, p.clearing = cmp.Or(p.since, now), now, true, false, false
	if succeeded {
		l.setProtectedAt(machines, now)
	}
}

// Unprotecting records that the machines' flags are about to be cleared.
func (l *Ledger) Unprotecting(now time.Time, machines []cloud.Machine) {
	l.setProtectedAt(machines, time.Time{})
	// Whatever reads still show of them is worth another try once they can be trusted.
	l.protection.changedAt, l.protection.clearing = now.Add(l.config.StaleFor-flagsStay), true
}

func (l *Ledger) setProtectedAt(machines []cloud.Machine, at time.Time) {
	for _, read := range machines {
		if m := l.machines[Key(read.ProviderID)]; m != nil {
			m.protectedAt = at
		}
	}
}

// keepFlags makes any flags outlast a write.
func (l *Ledger) keepFlags(now time.Time) {
	if !l.protection.since.IsZero() {
		l.protection.changedAt = now
	}
}

func (m *machine) flagged() bool { return m.Protected || !m.protectedAt.IsZero() }

// noteSize looks at a reading's size before the Ledger takes it in.
func (l *Ledger) noteSize(now time.Time, desired, ourPart int) {
	if p := &l.protection; !p.since.IsZero() && desired != l.group.Desired {
		p.changedAt = now
		if !l.unsettled(now) {
			// Above the firm size, a fall may only be that of reads which catch up with a write of ours.
			p.othersFall = max(0, p.othersFall+min(l.group.Desired, l.firmSize)-desired-ourPart)
		}
	}
	if !l.mayPredateWrite(now) {
		l.firmSize = desired
	}
}

// noteFlags takes any flag for ours, or for that of a process before us.
func (l *Ledger) noteFlags(now time.Time) {
	p := &l.protection
	switch managed := l.group.Protection == cloud.ProtectAroundWrites; {
	case managed && len(l.pick((*machine).flagged)) > 0:
		p.since, p.changedAt = cmp.Or(p.since, now), cmp.Or(p.changedAt, now)
	case !managed || now.Sub(p.changedAt) >= flagsStay && l.knownUnlisted() == 0:
		*p = protection{}
	}
}

// UnprotectAt returns when PlanUnprotect will have something to say, if it will. leading
// says that an autoscaler is calling this process, which so is no standby.
func (l *Ledger) UnprotectAt(leading bool) (at time.Time, wanted bool) {
	p, wait := l.protection, flagsAbandoned
	if p.ours || leading {
		wait = flagsStay
	}
	return p.changedAt.Add(wait), !p.since.IsZero() && l.group.Protection == cloud.ProtectAroundWrites
}

// PlanUnprotect decides, from a cloud.Shrink reading that has just been observed, whose
// flags to clear. If that would let the cloud end one of them for a surplus that may be
// our doing, it plans a repair instead.
func (l *Ledger) PlanUnprotect(now time.Time) (repair Resize, machines []cloud.Machine) {
	desired := l.group.Desired
	repair = Resize{From: desired, To: desired}
	// Our writes never lower the maximum, so a surplus above it is someone else's too.
	room := desired + l.protection.othersFall
	switch {
	case l.Stale() || l.unsettled(now) || l.group.LaunchesUnread:
	case l.protection.covered && l.mayBeUnlisted() == 0:
		machines = l.pick((*machine).flagged)
	case l.live() > room && l.group.Max > desired:
		repair.To = min(desired+l.live()-room, l.group.Max)
	case l.live()+l.mayBeUnlisted() <= room || l.group.Max <= desired && l.mayBeUnlisted() == 0:
		machines = l.pick((*machine).flagged)
	}
	return repair, machines
}
