package parking

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

const (
	// firstRest ends before the autoscaler's first backoff does, so that its next try starts
	// the same machines. laterRest outlasts its longest, so that the try after that buys.
	firstRest = timers.FirstBackoff - timers.Loop
	laterRest = timers.LongestBackoff + timers.Unneeded
	// maxStartSends is how often one start is sent, if the cloud drops it.
	maxStartSends = 2
	// maxFailedStarts show that a parked machine is of no more use.
	maxFailedStarts = 3
)

var startCancelled = &cloud.Failure{
	ID: cloud.StartCancelled, Code: cloud.StartCancelled, Class: cloud.Other,
	Message: "the cloud gave up starting a parked machine, and gave no reason",
}

// startAttempt follows the attempts to start a parked machine.
type startAttempt struct {
	// wanted says that a slot stands for it.
	wanted bool
	// sends counts our calls for the attempt under way, and dropped says that another is due.
	sends   int
	dropped bool
	// failures counts the attempts that the cloud has failed.
	failures  int
	restUntil time.Time
}

// startable returns up to n machines that may be started if their Nodes are gone. The order is
// the same in every process, so that one which cannot see a start yet repeats it.
func (l *Lot) startable(now time.Time, n int) []*vm {
	vms := l.where(func(v *vm) bool {
		nodeMayBeGone := v.node.state == absent || v.node.state == unchecked
		isResting := now.Before(v.start.restUntil)
		return v.isAtRest() && l.isListed(v) && nodeMayBeGone && !isResting && l.whyRetire(now, v) == ""
	})
	slices.SortFunc(vms, func(a, b *vm) int { return cmp.Or(b.Launched.Compare(a.Launched), cmp.Compare(b.key, a.key)) })
	return vms[:min(n, len(vms))]
}

// LookBeforeStart reports whether an increase of n that was asked for at the given time has to wait
// for a look at Nodes, and returns that look unless one is under way.
func (l *Lot) LookBeforeStart(now, asked time.Time, n int) (call supply.Call, waits bool) {
	unread := slices.DeleteFunc(l.startable(now, n), func(v *vm) bool { return !v.node.triedAt.Before(asked) })
	return l.look(now, unread), len(unread) > 0
}

// Start hands out the start of up to n machines whose Nodes have just been seen to be gone.
func (l *Lot) Start(now time.Time, n int) supply.Call {
	vms := slices.DeleteFunc(l.startable(now, n), func(v *vm) bool { return !v.node.isKnownGone(now) })
	for _, v := range vms {
		v.state = starting
		v.start.sends = 0
	}
	return l.sendStart(now, vms)
}

func (l *Lot) sendStart(now time.Time, vms []*vm) supply.Call {
	if len(vms) == 0 {
		return supply.Call{}
	}
	call := supply.Call{Kind: supply.Start, At: now, Group: l.group}
	for _, v := range vms {
		call.Machines = append(call.Machines, v.Machine)
	}
	l.turns.BeginWrite()
	return call
}

// WantStarts opens a slot for each machine of a start that is still under way or has been accepted.
func (l *Lot) WantStarts(call supply.Call) {
	for _, m := range call.Machines {
		if v := l.find(m.ProviderID); v != nil && v.state == starting {
			v.start.wanted = true
		}
	}
}

// Release closes the slots of up to n starts. A machine that gets power all the same is an ordinary one.
func (l *Lot) Release(n int) {
	for _, v := range l.vms {
		if n > 0 && v.start.wanted {
			v.start.wanted = false
			n--
		}
	}
}

func (l *Lot) startEnded(now time.Time, call supply.Call, err error) {
	for _, m := range call.Machines {
		v := l.find(m.ProviderID)
		write := news.Write{Kind: news.WriteStart, Reason: "scale-up"}
		if v.start.dropped {
			write.Reason = "the cloud dropped an earlier start"
		}
		l.emit(news.Event{Kind: news.Wrote, Write: write, Machine: m.ProviderID, Err: err})
		switch {
		case cloud.WasSent(err):
			v.start.sends++
			v.start.dropped = false
		case v.start.wanted && !cloud.IsRefusal(err):
			// Its caller has been answered, so a passing error is tried again.
			v.start.dropped = true
			l.writeAt = now.Add(timers.Moment)
		case cloud.IsRefusal(err):
			v.start.restUntil = now.Add(firstRest)
			l.failStart(v, supply.AsFailure(err))
		default:
			l.failStart(v, nil)
		}
	}
}

// endStart is for a machine that was starting, and that a reading shows deallocated.
func (l *Lot) endStart(now time.Time, v *vm) {
	s := &v.start
	// With no reason given, the cloud has probably dropped the start for a later operation.
	isWorthSendingAgain := s.wanted && s.sends < maxStartSends && v.node.state == absent
	s.dropped = v.Failure == nil && isWorthSendingAgain
	if s.dropped {
		return
	}
	if v.Failure != nil || s.sends > 0 {
		s.failures++
		s.restUntil = now.Add(firstRest)
	}
	if s.failures > 1 {
		s.restUntil = now.Add(laterRest)
	}
	failure := cmp.Or(v.Failure, startCancelled)
	if v.Failure != nil || s.wanted {
		l.emit(news.Event{Kind: news.CapacityFailed, Count: 1, Machine: v.ProviderID, Failure: failure})
	}
	l.failStart(v, failure)
}

// failStart parks the machine again. Its slot closes, so releasing that writes nothing off.
func (l *Lot) failStart(v *vm, failure *cloud.Failure) {
	if v.start.wanted {
		l.out.FailedStarts = append(l.out.FailedStarts, failure)
	}
	v.state = parked
	v.start = startAttempt{failures: v.start.failures, restUntil: v.start.restUntil}
}

// nextRestart sends again the starts that the cloud has dropped, as it may for a later operation.
func (l *Lot) nextRestart(alarm *clock.Alarm, c Conditions) supply.Call {
	vms := l.where(func(v *vm) bool { return v.start.dropped && v.start.wanted })
	switch {
	case len(vms) == 0 || l.group.Pause.ScaleUp || !c.InCharge:
		return supply.Call{}
	case l.turns.IsWriting() || !alarm.Due(l.writeAt):
		return supply.Call{}
	case !l.turns.IsFresh(alarm.Now, cloud.Grow):
		return l.turns.Read(alarm, cloud.Grow)
	}
	return l.sendStart(alarm.Now, vms)
}
