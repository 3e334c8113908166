package fleet

import (
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/nodetemplate"
	"github.com/scaleshim/scaleshim/placeholder"
)

// epochLength base32 characters make it unlikely that any two ledgers share IDs.
const epochLength = 10

// group is a ledger with what it takes to run it.
type group struct {
	id    string
	fleet *Fleet
	log   *slog.Logger
	// turn is held by the group's one writer, from its read until its last record.
	turn chan struct{}

	mu     sync.Mutex
	ledger *placeholder.Ledger
	// last is the latest reading, as the backend gave it, and readAt its time.
	last   cloud.Group
	readAt time.Time
	// readErr is why the latest attempt to read failed, if it did.
	readErr error
	// Readings with a ticket below fence are out of date (rule 11), and so are all
	// but the writer's own while writing is set.
	fence   uint64
	writing bool
	// preempt interrupts a writer that only has a lowering to do.
	preempt func()
	// waiting counts the callers that want the turn.
	waiting int
	// polledAt is when the last poll began, and polling says that it has not ended.
	// recheck asks for a poll although nothing is in flight.
	polledAt         time.Time
	polling, recheck bool

	deletes  []*deleteRequest
	lowering lowering
	options  nodetemplate.Options
	template template
	// optionFindings come from the option tags. logged holds the problems that
	// have been logged and are still there.
	optionFindings []cloud.Finding
	logged         []string
	lastFailure    *cloud.Failure
	lastFailureAt  time.Time
}

func (f *Fleet) newGroup(id string) *group {
	return &group{
		id: id, fleet: f, log: f.log.With("group", id), turn: make(chan struct{}, 1),
		ledger: placeholder.New(placeholder.Config{
			Group:               id,
			Epoch:               strings.ToLower(rand.Text()[:epochLength]),
			RegistrationTimeout: f.options.RegistrationTimeout,
			PartialFillWait:     f.options.PartialFillWait,
			StaleFor:            f.traits.StaleFor,
		}),
	}
}

// callerFor applies the group's provision time to a caller. It needs g.mu.
func (g *group) callerFor(caller placeholder.Caller) placeholder.Caller {
	if g.options.ProvisionTime != nil {
		caller.ProvisionTime = *g.options.ProvisionTime
	}
	return caller
}

// unlock reports what the ledger has to tell, and releases g.mu. The report comes
// second, so that a slow log holds up no other caller.
func (g *group) unlock() {
	events := g.ledger.Events()
	for _, event := range events {
		if event.Kind == placeholder.LaunchFailed || event.Kind == placeholder.TimedOut {
			g.lastFailure, g.lastFailureAt = event.Failure, time.Now()
		}
	}
	g.mu.Unlock()
	for _, event := range events {
		g.report(event)
	}
}

// observe takes in a reading that began at the given ticket, unless it is out of
// date. A writer passes ownRead as its ticket.
func (g *group) observe(ticket uint64, reading cloud.Reading, purpose cloud.Purpose) {
	if reading.Err != nil {
		g.readFailed(reading.Err)
		return
	}
	f, now := g.fleet, time.Now()
	f.readableAt.Store(&now)

	// The index changes with the ledger, so that a listed machine always resolves.
	f.mu.Lock()
	g.mu.Lock()
	defer g.logFindings()
	defer g.unlock()
	defer f.mu.Unlock()
	if ticket != ownRead {
		if g.writing || ticket < g.fence {
			return
		}
		g.fence = ticket
	}
	retagged := !slices.Equal(g.last.Tags, reading.Group.Tags)
	g.last, g.readAt, g.readErr = reading.Group, now, nil
	f.index(g, g.ledger.Observe(now, reading.Group, purpose))

	if retagged {
		g.readOptions()
		g.rebuildTemplate()
	}
	if g.shapeDue(now) {
		f.wakeShapes.send()
	}
	if _, inFlight := g.ledger.InFlight(); inFlight {
		f.wakePoll.send()
	}
}

func (g *group) readFailed(err error) {
	g.mu.Lock()
	first := g.readErr == nil
	g.readErr = err
	g.mu.Unlock()
	if first {
		g.log.Warn("cannot read the group; serving its last good state", "error", brief(err))
	}
}
