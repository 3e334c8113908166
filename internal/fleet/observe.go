package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// ticket orders the starts of reads and the ends of writes, where a clock could show
// a tie.
type ticket uint64

// writerTicket is the fence while the writer has a job, and the ticket of the
// writer's own reads: no other reading may come between a plan and its record.
const writerTicket ticket = math.MaxUint64

func (f *Fleet) nextTicket() ticket { return ticket(f.tickets.Add(1)) }

// observe takes in a reading from a listing or a poll.
func (g *group) observe(began ticket, reading cloud.Reading) {
	defer g.containPanic(func(time.Time) {})
	g.take(began, reading, cloud.Poll)
}

// take tells the ledger of a reading that began at the given ticket, unless it is
// out of date.
func (g *group) take(began ticket, reading cloud.Reading, purpose cloud.Purpose) {
	f := g.fleet
	g.locked(func(now time.Time) {
		if reading.Err != nil {
			if g.readErr == nil {
				g.emit(Event{Kind: ReadFailed, Err: reading.Err})
			}
			g.readErr = reading.Err
			return
		}
		f.readableAt.Store(&now)
		if began < g.fence {
			if g.ledger.WatchingGrowth(now) {
				g.suspectCrossing(now, reading)
			}
			return
		}
		retagged := !slices.Equal(g.last.Tags, reading.Group.Tags)
		g.fence, g.last, g.readAt, g.readErr = began, reading.Group, now, nil
		if reading.Group.Parks = g.parks(); reading.Group.Parks {
			f.wakeNodes.send()
		}
		// The index changes with the ledger, so that a listed machine always resolves.
		for _, met := range f.index(g, g.ledger.Observe(now, reading.Group, purpose)) {
			g.ledger.Resolve(now, met.caller, met.node)
		}

		if began == writerTicket || g.queue.lowering.by != nil {
			g.ledger.NoteUnplaced(f.unplaced.recent(now))
		}

		if retagged {
			g.readOptions()
			g.rebuildTemplate()
		}
		g.reportFindings(now)
		if g.shapeDue(now) {
			f.wakeShapes.send()
		}
		if _, inFlight := g.ledger.InFlight(); inFlight {
			f.wakePoll.send()
		}
		if _, needed := g.ledger.PlanRepair(now); needed && began != writerTicket {
			g.queue.repairDue = true
			g.queue.waiting.cutShort(forBudget)
		}
		g.wakeWriter.send()
	})
}

// containPanic keeps a bug in one group's background work from ending the process,
// which would forget which machines have registered. It must be deferred, and runs
// cleanUp under locked.
func (g *group) containPanic(cleanUp func(now time.Time)) {
	if cause := recover(); cause != nil {
		g.fleet.options.OnPanic(cause)
		// The check at the end of locked may be what panicked, and may do so again.
		defer func() { _ = recover() }()
		g.locked(func(now time.Time) {
			g.panickedAt = now
			cleanUp(now)
			g.reportFindings(now)
		})
	}
}
