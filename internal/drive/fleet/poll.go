package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// pollBatch groups share one Read, and pollers Reads run at once, so that one slow group does not
// hold up the rest.
const (
	pollBatch = 10
	pollers   = 4
)

// poll is the state of a group's polling.
type poll struct {
	// began is when the last poll did, and running says that it has not ended.
	began   time.Time
	running bool
	// once asks for a poll although nothing is in flight.
	once bool
	// hurryUntil is set while an autoscaler waits for a verdict.
	hurryUntil time.Time
}

// pollLoop follows the groups that have capacity in flight. The backend's call
// budget sets the pace when there are many.
func (s *source) pollLoop(ctx context.Context) {
	free := make(chan struct{}, pollers)
	for {
		select {
		case free <- struct{}{}:
		case <-ctx.Done():
			return
		}
		batch, pause := s.duePolls(time.Now())
		if len(batch) > 0 {
			s.fleet.spawn(func() {
				s.pollGroups(ctx, batch)
				<-free
				s.wakePoll.Send()
			})
			continue
		}
		<-free
		if wait.SleepOr(ctx, pause, s.wakePoll) != nil {
			return
		}
	}
}

func (s *source) pollGroups(ctx context.Context, batch []*driver) {
	ids := make([]string, len(batch))
	for i, d := range batch {
		ids[i] = d.id
	}
	// The limit covers the wait for the call budget as well as the calls.
	limited, cancel := context.WithTimeout(ctx, timers.Loop)
	defer cancel()
	began := s.fleet.now()
	for i, reading := range s.read(limited, cloud.Poll, ids) {
		if ctx.Err() == nil {
			batch[i].step(group.Reading{Reading: reading, Began: began})
		}
		batch[i].locked(func(time.Time) { batch[i].poll.running = false })
	}
}

// duePolls claims the groups that have waited longest. If none is due, it says
// how long until one may be.
func (s *source) duePolls(now time.Time) (batch []*driver, pause time.Duration) {
	type candidate struct {
		*driver
		due time.Time
	}
	var candidates []candidate
	for _, d := range s.all() {
		d.locked(func(time.Time) {
			if due, wanted := d.nextPoll(now); wanted {
				candidates = append(candidates, candidate{d, due})
			}
		})
	}
	if len(candidates) == 0 {
		return nil, s.fleet.traits.ListEvery
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return a.due.Compare(b.due) })
	if candidates[0].due.After(now) {
		return nil, candidates[0].due.Sub(now)
	}
	// Groups that are nearly due come along, so that they fall into step and share calls.
	for _, c := range candidates[:min(pollBatch, len(candidates))] {
		if c.due.Sub(now) < s.fleet.traits.PollEvery/2 {
			c.locked(func(time.Time) { c.poll = poll{began: now, running: true, hurryUntil: c.poll.hurryUntil} })
			batch = append(batch, c.driver)
		}
	}
	return batch, 0
}

// nextPoll runs under locked.
func (d *driver) nextPoll(now time.Time) (due time.Time, wanted bool) {
	pause, wanted := d.core.PollPause(now)
	switch {
	case now.Before(d.poll.hurryUntil):
		pause = d.fleet.traits.PollEvery / verdictPace
	case d.poll.once:
		pause = d.fleet.traits.PollEvery
	}
	return d.poll.began.Add(pause), !d.poll.running && (wanted || d.poll.once)
}

// pollOnce has the group read soon, even if nothing is in flight.
func (d *driver) pollOnce() {
	d.locked(func(time.Time) { d.poll.once = true })
	d.source.wakePoll.Send()
}
