package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// shownFor keeps a failed write or a surprise in the status long enough for someone to look.
	shownFor = 24 * time.Hour
	// maxUnexpected is how many surprises a group shows at a time.
	maxUnexpected = 5
)

// watch is what a group keeps only to tell an operator. No decision depends on it.
type watch struct {
	record  recordState
	failing Failing
	// lastFailure, unlike the group's, may come from the cloud's record.
	lastFailure Event
	// sound counts the live machines without a failure, as of the last failure.
	sound int
	told  told
	// failedWrites has the latest write of each kind, if it failed.
	failedWrites []Event
	unexpected   []Event
}

// follow updates the watch, and reports whether the event is worth publishing. It runs under locked.
func (g *group) follow(e *Event) bool {
	w := &g.watch
	switch e.Kind {
	case CapacityFailed:
		return g.followFailure(e)
	case Registered:
		w.failing.succeed(e.At.Add(-e.Took))
	case Wrote:
		w.failedWrites = slices.DeleteFunc(w.failedWrites, func(old Event) bool { return old.Write.Kind == e.Write.Kind })
		if e.Err != nil && (e.Machine == "" || !errors.Is(e.Err, cloud.ErrNotFound)) {
			w.failedWrites = append(w.failedWrites, *e)
		}
	}
	return true
}

func (g *group) followFailure(e *Event) bool {
	readOnly := g.fleet.options.ReadOnly
	if readOnly && e.Failure.Code == placeholder.CapacityWithdrawn {
		return false // The autoscaler in charge may lower its own sizes.
	}
	if !e.FromRecord {
		if earlier, known := g.sight(e.Failure); known {
			e.Repeat = true
			return earlier.past
		}
	}
	g.noteLaunches()
	g.watch.sound = 0
	for _, m := range g.last.Machines {
		if m.State != cloud.Leaving && m.Failure == nil {
			g.watch.sound++
		}
	}
	if g.watch.failing.fail(e.At, 1); !e.At.Before(g.watch.lastFailure.At) {
		g.watch.lastFailure = *e
	}
	historian, able := g.fleet.backend.(cloud.Historian)
	if readOnly && able && e.Failure.Code != placeholder.MachinesLost && !historian.Recognizes(*e.Failure) {
		g.noteUnexpected(time.Now(), fmt.Sprintf("a launch failed for a reason that scaleshim cannot class, and "+
			"would not report as a lack of capacity: %s", e.Failure))
	}
	return true
}

// noteLaunches ends a run of failures that a running machine has followed, unless the trouble
// is that such machines do not join. It runs under locked.
func (g *group) noteLaunches() {
	if last := g.watch.lastFailure.Failure; last != nil && last.Code == placeholder.RegistrationTimeout {
		return
	}
	w, skew, running, undated := &g.watch, g.skew(), 0, false
	for _, m := range g.last.Machines {
		if m.State != cloud.Running || m.Failure != nil {
			continue
		}
		if running++; m.Launched.IsZero() {
			undated = true
		} else {
			w.failing.succeed(m.Launched.Add(-skew))
		}
	}
	// Without dates, only their number shows that one is new.
	if undated && w.failing.Count > 0 && running > w.sound {
		w.failing.succeed(w.failing.Last.Add(time.Nanosecond))
	}
}

// noteUnexpected publishes a surprise, unless one like it is being shown. It runs under locked.
func (g *group) noteUnexpected(now time.Time, problem string) {
	w, event := &g.watch, Event{At: now, Kind: Found, Finding: cloud.Unexpected(problem)}
	w.unexpected = recent(w.unexpected, now)
	like := func(old Event) bool { return gist(old.Finding.Problem) == gist(event.Finding.Problem) }
	if !slices.ContainsFunc(w.unexpected, like) {
		w.unexpected = append(w.unexpected[max(0, len(w.unexpected)+1-maxUnexpected):], event)
		g.emit(event)
	}
}

// gist drops the words that have digits, since IDs differ from one message to the next.
func gist(message string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(message), func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) }), " ")
}

// recent returns a copy of the events that are still to be shown.
func recent(events []Event, now time.Time) []Event {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return now.Sub(e.At) >= shownFor })
}
