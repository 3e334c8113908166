package report

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/failing"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// maxUnexpected is how many surprises a group shows at a time.
const maxUnexpected = 5

// Journal is what one group keeps to tell an operator. Its events pass through it on their way to
// the Reporter. It is not safe for concurrent use.
type Journal struct {
	JournalConfig
	record recordState
	// failures follows the cloud's record as well as what this process has seen.
	failures failing.Tracker
	backoff  backoff
	// failedWrites has the latest write of each kind, if it failed.
	failedWrites []news.Event
	unexpected   []news.Event
	// problems are the findings that have been published and are still there.
	problems []string
	tally    tally
	outbox   []news.Event
}

// JournalConfig does not change.
type JournalConfig struct {
	Group string
	// ReadOnly says that another writer is in charge of the group.
	ReadOnly  bool
	StartedAt time.Time
	// Recognizes is that of cloud.Historian.
	Recognizes func(cloud.Failure) bool
}

// Troubles are what a Journal has to say in the status.
type Troubles struct {
	LastFailure   *cloud.Failure
	LastFailureAt time.Time
	Failing       failing.Run
	// BackoffEnd estimates when the autoscaler will try the group again, or is zero. BackoffStart is
	// when that backoff began.
	BackoffStart, BackoffEnd time.Time
	// FailedWrites has the latest write of each kind, if it failed.
	FailedWrites []news.Event
	Unexpected   []cloud.Finding
}

// Troubles are those that still matter.
func (j *Journal) Troubles(now time.Time) Troubles {
	failures := j.failures.Summary(now)
	s := Troubles{LastFailure: failures.Failure, LastFailureAt: failures.At, Failing: failures.Run, FailedWrites: recent(j.failedWrites, now)}
	if j.backoff.until.After(now) {
		s.BackoffStart = j.backoff.since
		s.BackoffEnd = j.backoff.until
	}
	for _, surprise := range recent(j.unexpected, now) {
		s.Unexpected = append(s.Unexpected, surprise.Finding)
	}
	return s
}

// NoteReading keeps what the journal needs of a reading.
func (j *Journal) NoteReading(now time.Time, group cloud.Group) {
	j.failures.Observe(now, group)
	if j.ReadOnly {
		j.tally.noteSize(now, group)
	}
}

// Inherit takes in the failures that another process has seen. The last of them goes to the history alone.
func (j *Journal) Inherit(failures failing.Summary) {
	if !j.failures.Inherit(failures) {
		return
	}
	j.record.countedUntil = failures.At
	j.noteSeen(failures.Failure)
	if !slices.ContainsFunc(j.record.recorded, func(r recordedFailure) bool { return r.Covers(failures.Failure) }) {
		j.outbox = append(j.outbox, news.Event{At: failures.At, Group: j.Group, Kind: news.CapacityFailed, Count: 1, Failure: failures.Failure, Past: true})
	}
}

// CloudNow is the time on the cloud's clock. It may lag.
func (j *Journal) CloudNow(now time.Time) time.Time { return now.Add(j.failures.Skew()) }

// Add takes in events. Those that are worth publishing come out of Take.
func (j *Journal) Add(now time.Time, events ...news.Event) {
	for _, e := range events {
		e.Group = j.Group
		if e.At.IsZero() {
			e.At = now
		}
		switch e.Kind {
		case news.CapacityFailed:
			if e.Failure.Code == cloud.NodeNotUsable && !e.FromRecord {
				j.backoff.start(now) // The autoscaler's own timeout follows, or else a refusal.
			}
			j.addFailure(now, e)
			continue
		case news.Registered:
			j.failures.Follow(e.At, e)
		case news.Told:
			// It backs off only while it is waiting for an increase of its own.
			if !now.After(j.backoff.waitsUntil) {
				j.backoff.start(now)
			}
		case news.Wrote:
			j.failedWrites = slices.DeleteFunc(j.failedWrites, func(old news.Event) bool { return old.Write.Kind == e.Write.Kind })
			if e.Err != nil && (e.Machine == "" || !errors.Is(e.Err, cloud.ErrNotFound)) {
				j.failedWrites = append(j.failedWrites, e)
			}
		}
		j.outbox = append(j.outbox, e)
	}
}

// Take returns the events to publish.
func (j *Journal) Take() (events []news.Event) {
	events, j.outbox = j.outbox, nil
	for _, e := range events {
		j.tally.count(e, j.ReadOnly)
	}
	return events
}

// NoteFindings publishes each finding once, and again only if it goes and comes back.
func (j *Journal) NoteFindings(now time.Time, findings []cloud.Finding) {
	problems := make([]string, len(findings))
	for i, finding := range findings {
		problems[i] = gist(finding.Problem)
		if !slices.Contains(j.problems, problems[i]) {
			j.Add(now, news.Event{Kind: news.Found, Finding: finding})
		}
	}
	j.problems = problems
}

func (j *Journal) addFailure(now time.Time, e news.Event) {
	if j.ReadOnly && e.Failure.Code == cloud.CapacityWithdrawn {
		return // The autoscaler in charge may lower its own sizes.
	}
	if i := slices.IndexFunc(j.record.recorded, func(r recordedFailure) bool { return r.Covers(e.Failure) }); i >= 0 && !e.FromRecord {
		// The history has it already. The log has too, unless it is from before our time.
		if j.record.recorded[i].past {
			e.Repeat = true
			j.outbox = append(j.outbox, e)
		}
		return
	}
	if !e.FromRecord {
		j.noteSeen(e.Failure)
	}
	if e.FromRecord && e.At.Before(j.record.countedUntil) {
		j.failures.Redate(e.At)
	} else {
		j.failures.Follow(e.At, e)
	}
	if j.ReadOnly && e.Failure.Code != cloud.MachinesLost && !j.Recognizes(*e.Failure) {
		j.noteUnexpected(now, fmt.Sprintf("a launch failed for a reason that scaleshim cannot class, and "+
			"would not report as a lack of capacity: %s", e.Failure))
	}
	j.outbox = append(j.outbox, e)
}

// noteUnexpected publishes a surprise, unless one like it is being shown.
func (j *Journal) noteUnexpected(now time.Time, problem string) {
	event := news.Event{At: now, Kind: news.Found, Finding: cloud.Unexpected(problem)}
	j.unexpected = recent(j.unexpected, now)
	like := func(old news.Event) bool { return gist(old.Finding.Problem) == gist(event.Finding.Problem) }
	if !slices.ContainsFunc(j.unexpected, like) {
		j.unexpected = append(j.unexpected[max(0, len(j.unexpected)+1-maxUnexpected):], event)
		j.Add(now, event)
	}
}

// gist drops the words that have digits, since IDs differ from one message to the next.
func gist(message string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(message), func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) }), " ")
}

// recent returns a copy of the events that are still to be shown.
func recent(events []news.Event, now time.Time) []news.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e news.Event) bool { return now.Sub(e.At) >= timers.Shown })
}
