package vmss

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// viewLag is how long a VM's view may still show the power from before an operation
// that has succeeded.
const viewLag = 2 * time.Minute

// move is our latest start or park of one VM.
type move struct {
	op *operation
	// oldFailure is the ID of the failure that the VM had before, which is not this move's.
	oldFailure string
}

func (op *operation) isStart() bool { return op.power == cloud.Starting }

// settles is when readings can be trusted to show what an ended start or park did.
func (op *operation) settles() time.Time {
	if op.succeeded {
		return op.ended.Add(viewLag)
	}
	return op.ended
}

func (op *operation) settled() bool { return !op.ended.IsZero() && !time.Now().Before(op.settles()) }

func (set *scaleSet) addMoves(op *operation, power cloud.Power, machines []cloud.Machine) {
	set.mu.Lock()
	defer set.mu.Unlock()
	op.power, op.lost = power, op.link == ""
	set.powerOps = append(set.powerOps, op)
	stopPollingOldest(set.powerOps)
	if set.growth != nil && op.isStart() {
		set.growth.shared = true
	}
	failures := make(map[identity]string)
	for _, m := range set.last.machines {
		if m.Failure != nil {
			failures[identify(m)] = m.Failure.ID
		}
	}
	for _, m := range machines {
		set.moves[identify(m)] = move{op, failures[identify(m)]}
	}
}

// changingPower reports whether a start or a park of ours may yet show an effect. It needs set.mu.
func (set *scaleSet) changingPower() bool {
	for _, mv := range set.moves {
		if !mv.op.settled() {
			return true
		}
	}
	return len(set.powerOps) > 0
}

// settleMoves ends the operations that a reading shows to be over, and forgets the
// moves that have no more to say. It needs set.mu.
func (set *scaleSet) settleMoves(s snapshot) {
	set.powerOps = slices.DeleteFunc(set.powerOps, func(op *operation) bool {
		// Without an answer it has to wait for an idle set, since a later operation may finish the job.
		answered := op.succeeded || op.reported != nil
		mayBeRunning := op.link != "" || (!answered && s.resource.Busy())
		mayYetLand := op.lost && time.Since(op.accepted) < timers.Effect
		if mayBeRunning || mayYetLand || op.ticket > s.resource.Ticket {
			return false
		}
		op.ended, op.endTicket = time.Now(), s.resource.Ticket
		return true
	})
	if len(set.moves) == 0 {
		return
	}
	listed := make(map[identity]bool, len(s.machines))
	for _, m := range s.machines {
		id := identify(m)
		listed[id] = true
		if mv, ok := set.moves[id]; ok && mv.op.ticket < s.resource.Ticket && mv.done(m) {
			delete(set.moves, id)
		}
	}
	// One listing that lacks a VM does not show that it has gone.
	maps.DeleteFunc(set.moves, func(id identity, mv move) bool {
		return !listed[id] && mv.op.settled() && time.Since(mv.op.ended) > listingLag
	})
}

// done keeps a start that left its VM off, to hide an older failure or to give the operation's.
func (mv move) done(m cloud.Machine) bool {
	switch power := m.Parking.Power; {
	case !isLive(m):
		return true
	case mv.op.isStart():
		return power == cloud.Deallocating || power == cloud.Allocated
	default:
		return power == cloud.Deallocated || mv.op.settled() && time.Since(mv.op.settles()) > droppedFor
	}
}

// showMoves adds what our own starts and parks say to the snapshot's machines. It needs set.mu.
func (set *scaleSet) showMoves(s snapshot, machines []cloud.Machine) []cloud.Machine {
	if len(set.moves) == 0 || !s.mode.parks {
		return machines
	}
	machines = slices.Clone(machines)
	for i, m := range machines {
		mv, ok := set.moves[identify(m)]
		if !ok || !isLive(m) {
			continue
		}
		if open := !mv.op.settled() || s.resource.Ticket < mv.op.endTicket; mv.op.isStart() {
			machines[i] = mv.showStart(m, open, s.resource.Date)
		} else {
			machines[i] = showPark(m, open)
		}
	}
	return machines
}

func showPark(m cloud.Machine, open bool) cloud.Machine {
	if open && isStarting(m) {
		m.Parking.Power = cloud.Deallocating // It is deallocated, and Azure is not quite done.
	}
	m.DeleteDropped = !open && m.Parking.Power == cloud.Allocated
	return m
}

func (mv move) showStart(m cloud.Machine, open bool, now time.Time) cloud.Machine {
	// A VM's new failure ends its start at once, however long the others take.
	failedAnew := m.Parking.Power == cloud.Deallocated && m.Failure != nil && m.Failure.ID != mv.oldFailure
	switch {
	case failedAnew:
		m.Failure = mv.own(*m.Failure, m.Failure.ID)
	case open || isStarting(m):
		m.Parking.Power, m.Parking.Changed, m.Failure = cloud.Starting, now, nil
	case mv.op.reported != nil:
		m.Failure = mv.own(*mv.op.reported, m.ProviderID)
	default:
		m.Failure = nil
	}
	return m
}

// own makes a failure this attempt's.
func (mv move) own(failure cloud.Failure, id string) *cloud.Failure {
	failure.ID, failure.Started = id+" "+strconv.FormatUint(mv.op.ticket, 10), mv.op.started
	return &failure
}
