package fleet

import (
	"context"
	"crypto/rand"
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
	// wakeWriter says that the queue may have work, and stopWriter ends the writer.
	wakeWriter signal
	stopWriter context.CancelFunc

	// absence belongs to the goroutine that lists the groups.
	absence absence
	// droppedAt is when it last stopped being served. The Fleet's lock guards it.
	droppedAt time.Time

	// Everything below is reached only through locked.
	mu     sync.Mutex
	ledger *placeholder.Ledger
	// last is the latest reading, as the backend gave it, and readAt its time.
	last   cloud.Group
	readAt time.Time
	// readErr is why the latest attempt to read failed, if it did.
	readErr error
	// A reading whose ticket is below fence began before a later reading or the end
	// of a write, and is discarded.
	fence ticket

	queue    queue
	poll     poll
	parking  parking
	options  nodetemplate.Options
	window   optionsWindow
	template template
	// optionFindings come from the option tags. reported holds the problems that
	// have been published and are still there.
	optionFindings []cloud.Finding
	reported       []string
	// lastFailure is the latest CapacityFailed, and panickedAt the time of the
	// latest panic.
	lastFailure Event
	panickedAt  time.Time
	watch       watch
	// outbox is what the call of locked that is under way has to tell.
	outbox outbox
}

type outbox struct {
	events  []Event
	answers []*request
}

func (f *Fleet) newGroup(id string) *group {
	return &group{
		id: id, fleet: f, wakeWriter: newSignal(),
		ledger: placeholder.New(placeholder.Config{
			Group:               id,
			Epoch:               strings.ToLower(rand.Text()[:epochLength]),
			RegistrationTimeout: f.options.RegistrationTimeout,
			PartialFillWait:     f.options.PartialFillWait,
			StaleFor:            f.traits.StaleFor,
			ListingLag:          f.traits.ListingLag,
			MaxParked:           f.options.Parking.Max,
			MaxParkedAge:        f.options.Parking.MaxAge,
		}),
	}
}

// locked is the one way to the ledger and the rest of the group's state. It unlocks
// even on a panic, checks the ledger in tests, and publishes events and answers only
// afterwards, so that a slow log holds up no other caller.
func (g *group) locked(do func(now time.Time)) {
	var out outbox
	defer func() {
		for _, event := range out.events {
			g.fleet.publish(event)
		}
		for _, r := range out.answers {
			close(r.done)
		}
	}()
	g.mu.Lock()
	defer g.mu.Unlock()
	do(time.Now())
	g.emit()
	out, g.outbox = g.outbox, outbox{}
}

// query is locked, for a function that has a result.
func query[T any](g *group, ask func(now time.Time) T) (result T) {
	g.locked(func(now time.Time) { result = ask(now) })
	return result
}

// callerFor applies the group's provision time to a caller. It runs under locked.
func (g *group) callerFor(caller placeholder.Caller) placeholder.Caller {
	if g.options.ProvisionTime != nil {
		caller.ProvisionTime = *g.options.ProvisionTime
	}
	return caller
}
