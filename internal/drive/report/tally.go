package report

import (
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// maxSamples bounds each list of a tally. The oldest go.
const maxSamples = 1000

// Totals are what a group has done since this process began to serve it.
type Totals struct {
	// Asked counts the machines in an autoscaler's increases, and Delivered those that joined.
	Asked, Delivered int
	// Failures are by code, and count as the metric does.
	Failures map[string]int
	// Blocked is the time for which the group could not grow.
	Blocked map[Obstacle]time.Duration
	// WorstWait is the longest time from a request to its Node.
	WorstWait time.Duration
}

// Shortfall is failures of one code in a row, in a group that another writer is in charge of.
type Shortfall struct {
	At    time.Time
	Code  string
	Count int
	// Seen says that readings showed the size above the machines. It stayed so for Lasted after
	// At, and still is if Ongoing.
	Seen, Ongoing bool
	Lasted        time.Duration
}

// span is a time in which the size was above the machines. It begins at the reading before the
// first that showed that, and until is zero while it lasts.
type span struct{ from, until time.Time }

type tally struct {
	Totals
	waits []time.Duration
	// obstacle has stood since obstacleAt.
	obstacle   Obstacle
	obstacleAt time.Time
	// The rest is kept only by a read-only process.
	failed []Shortfall
	spans  []span
	readAt time.Time
}

func keep[T any](list []T, item T) []T { return append(list[max(0, len(list)+1-maxSamples):], item) }

func (t *tally) count(e news.Event, readOnly bool) {
	if e.Kind == news.Registered {
		t.Delivered, t.WorstWait, t.waits = t.Delivered+1, max(t.WorstWait, e.Waited), keep(t.waits, e.Waited)
	}
	if e.Kind != news.CapacityFailed {
		return
	}
	code := plain(e.Failure.Code)
	if readOnly && !e.Repeat {
		t.failed = keep(t.failed, Shortfall{At: e.At, Code: code, Count: 1})
	}
	if e.Past {
		return
	}
	if t.Failures == nil {
		t.Failures = make(map[string]int)
	}
	if t.Failures[code] == 0 && len(t.Failures) >= maxCodes {
		code = otherCode
	}
	t.Failures[code]++
}

func (t *tally) noteSize(now time.Time, group cloud.Group) {
	missing := group.Desired
	for _, m := range group.Machines {
		if m.State != cloud.Leaving && m.Failure == nil {
			missing -= max(m.Units, 1)
		}
	}
	switch open := len(t.spans) > 0 && t.spans[len(t.spans)-1].until.IsZero(); {
	case missing > 0 && !open && t.readAt.IsZero():
		t.spans = keep(t.spans, span{from: now.Add(-timers.Loop)})
	case missing > 0 && !open:
		t.spans = keep(t.spans, span{from: t.readAt.Add(-timers.Jitter)})
	case missing <= 0 && open:
		t.spans[len(t.spans)-1].until = now
	}
	t.readAt = now
}

// NoteObstacle takes in why the group cannot grow now. The time since the last call goes to the
// obstacle of that call.
func (j *Journal) NoteObstacle(now time.Time, obstacle Obstacle) {
	t := &j.tally
	if t.Blocked == nil {
		t.Blocked = make(map[Obstacle]time.Duration)
	}
	if t.obstacle != "" {
		t.Blocked[t.obstacle] += max(0, now.Sub(t.obstacleAt))
	}
	t.obstacle, t.obstacleAt = obstacle, now
}

// Totals returns a copy.
func (j *Journal) Totals() Totals {
	totals := j.tally.Totals
	totals.Failures, totals.Blocked = maps.Clone(totals.Failures), maps.Clone(totals.Blocked)
	return totals
}

// MedianWait is from a request to its Node, over the latest machines. It is zero without any.
func (j *Journal) MedianWait() time.Duration {
	waits := slices.Sorted(slices.Values(j.tally.waits))
	if len(waits) == 0 {
		return 0
	}
	return (waits[(len(waits)-1)/2] + waits[len(waits)/2]) / 2
}

// Shortfalls are oldest first. They are matched with the readings only now, since the cloud's record comes late.
func (j *Journal) Shortfalls(now time.Time) (merged []Shortfall) {
	t := &j.tally
	lastSpan, lastAt := -1, time.Time{}
	for _, f := range slices.SortedStableFunc(slices.Values(t.failed), func(a, b Shortfall) int { return a.At.Compare(b.At) }) {
		i := slices.IndexFunc(t.spans, func(s span) bool { return !f.At.Before(s.from) && (s.until.IsZero() || f.At.Before(s.until)) })
		if i >= 0 {
			f.Seen, f.Ongoing, f.Lasted = true, t.spans[i].until.IsZero(), t.spans[i].until.Sub(f.At)
		}
		if f.Ongoing {
			f.Lasted = now.Sub(f.At)
		}
		if n := len(merged); n > 0 && merged[n-1].Code == f.Code && i == lastSpan && (f.Seen || f.At.Sub(lastAt) < timers.FirstBackoff) {
			merged[n-1].Count++
		} else {
			merged = append(merged, f)
		}
		lastSpan, lastAt = i, f.At
	}
	return merged
}
