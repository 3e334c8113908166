package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/clock"
)

// idleFor is how long a writer sleeps when nothing is due. Work wakes it sooner.
const idleFor = time.Hour

// queue is the work of a group's writer, in the order in which it is done.
type queue struct {
	// repairDue says that a launch may have crossed a write.
	repairDue bool
	// requests are the increases and deletes that have no answer yet, oldest first.
	requests []*request
	// resendAt is the earliest time for deletes that no request is waiting for.
	resendAt time.Time
	lowering lowering
	// protectAt and unprotectAt are the earliest times to flag latecomers, and to clear flags.
	protectAt, unprotectAt time.Time

	// removals are those of the job under way, by their machines' placeholder.Key.
	removals map[string]*removal
	// waiting is what the job under way is waiting for, if that can be cut short.
	waiting waiting
}

// job is one turn of the writer: read, plan, send, settle, record.
type job func(context.Context)

// runWriter is the only goroutine that writes to the group's cloud. A job that has
// begun is finished, even after ctx has ended.
func (g *group) runWriter(ctx context.Context) {
	for pause := time.Duration(0); clock.SleepOr(ctx, pause, g.wakeWriter) == nil; {
		pause = g.doNextJob(ctx)
	}
}

// doNextJob returns how long the writer may sleep afterwards.
func (g *group) doNextJob(ctx context.Context) (pause time.Duration) {
	pause = g.fleet.traits.PollEvery // It stands after a panic, which must not spin.
	defer g.containPanic(g.abortJob)
	var (
		next job
		due  time.Time
	)
	g.locked(func(now time.Time) {
		if next, due = g.nextJob(now); next != nil {
			g.fence = writerTicket
		}
	})
	if next == nil {
		return time.Until(due)
	}
	next(ctx)
	g.locked(g.endJob)
	return 0
}

// nextJob returns the most urgent job that is due, or else when one will be. It runs
// under locked.
func (g *group) nextJob(now time.Time) (next job, due time.Time) {
	q := &g.queue
	if q.repairDue {
		q.repairDue = false
		return g.checkForCrossing, now
	}
	due = now.Add(idleFor)
	isDue := func(at time.Time) bool {
		due = clock.Earlier(due, at)
		return !at.After(now)
	}
	if len(g.latecomers(now)) > 0 && isDue(q.protectAt) {
		q.protectAt = now.Add(g.fleet.traits.PollEvery)
		return g.protectLatecomers, now
	}
	for _, r := range q.requests {
		if isDue(r.notBefore) {
			if r.isDelete() {
				return g.deleteMachines, now
			}
			return func(context.Context) { g.increase(r) }, now
		}
	}
	if g.ledger.PlanRemovals().AddDropped(now) && isDue(q.resendAt) {
		q.resendAt = now.Add(g.fleet.traits.PollEvery)
		return g.deleteMachines, now
	}
	if g.loweringWanted(now) && isDue(q.lowering.due) {
		q.lowering.postpone(now, g.fleet.traits.PollEvery)
		return g.lower, now
	}
	if at, wanted := g.unprotectAt(now); wanted && isDue(at) {
		return g.unprotect, now
	}
	if next = g.nextParkingJob(now, isDue); next != nil {
		return next, now
	}
	return nil, due
}

// endJob discards every read that began before now. It runs under locked.
func (g *group) endJob(now time.Time) {
	g.fence, g.queue.waiting, g.queue.removals = g.fleet.nextTicket(), waiting{}, nil
	g.fleet.wakePoll.send()
	if g.hasJustGrown(now) {
		g.fleet.wakeGuard.send()
	}
}

// abortJob ends a job that panicked, and may have sent a write. It runs under locked.
func (g *group) abortJob(now time.Time) {
	g.endJob(now)
	g.poll.once = true
	for _, r := range slices.Clone(g.queue.requests) {
		g.answer(r, ErrPanicked)
	}
}
