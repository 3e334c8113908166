package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// RecordReach is how far back the cloud's record is read for a group that is new to us.
	RecordReach = 24 * time.Hour
	// recordDelay lets the first listing's polls have the call budget first.
	recordDelay = 700 * time.Millisecond
	// recordEvery is the usual pause between readings. After an error it doubles, up to maxRecordPause.
	recordEvery    = time.Minute
	maxRecordPause = 16 * time.Minute

	// maxSightings bounds the failures that a group keeps for matching, and sightingLasts is
	// longer than a cloud takes over one launch.
	maxSightings  = 256
	sightingLasts = 2 * time.Hour
	// leastSkew is more than a reply's delay and the rounding of its date account for.
	leastSkew = 3 * time.Second
)

// recordState is a group's place in the cloud's record. Times are on the cloud's clock.
type recordState struct {
	// resume is where the next reading starts. It is zero before the first.
	resume time.Time
	// taken has the times of the records that the next reading may bring again.
	taken map[string]time.Time
	// A failure can show in a reading of the group and in the record, in either order.
	// sighted are the latest of the first sort, and recorded of the second.
	sighted  []*cloud.Failure
	recorded []recordedFailure
}

type recordedFailure struct {
	cloud.Record
	// past says that it went to the history alone.
	past bool
}

// recordLoop fills the history with what the cloud remembers of each new group. A read-only
// Fleet goes on reading: another writer can cause a failure, and clean up after it, between
// two listings.
func (f *Fleet) recordLoop(ctx context.Context) {
	select {
	case <-f.ready:
	case <-ctx.Done():
	}
	for pause, retry := recordDelay, recordEvery; clock.Sleep(ctx, pause) == nil; {
		readCtx, cancel := context.WithTimeout(ctx, listTimeout+time.Duration(len(f.all()))*time.Second)
		err := f.ReadRecord(readCtx)
		cancel()
		if pause, retry = retry, min(2*retry, maxRecordPause); err == nil {
			pause, retry = recordEvery, recordEvery
		}
		if ctx.Err() == nil {
			f.noteRecordError(err)
		}
	}
}

// ReadRecord reads the cloud's record of the groups that need it. Run does so by itself.
func (f *Fleet) ReadRecord(ctx context.Context) error {
	historian, able := f.backend.(cloud.Historian)
	if !able {
		return nil
	}
	now := f.CloudNow()
	var ids []string
	since, due := now, make(map[*group]time.Time)
	for _, g := range f.all() {
		if resume := query(g, func(time.Time) time.Time { return g.watch.record.resume }); resume.IsZero() || f.options.ReadOnly {
			ids, due[g] = append(ids, g.id), clock.Later(resume, now.Add(-RecordReach))
			since = clock.Earlier(since, due[g])
		}
	}
	if len(ids) == 0 {
		return nil
	}
	history, err := historian.History(ctx, ids, since, now)
	if err != nil {
		return err
	}
	slices.SortStableFunc(history.Records, func(a, b cloud.Record) int { return a.At.Compare(b.At) })
	for g, since := range due {
		var own []cloud.Record
		for _, r := range history.Records {
			if r.Group == g.id && !r.At.Before(since) {
				own = append(own, r)
			}
		}
		g.takeRecords(own, clock.Later(since, history.Resume))
	}
	return nil
}

// takeRecords publishes those that are new. They are oldest first.
func (g *group) takeRecords(records []cloud.Record, resume time.Time) {
	defer g.containPanic(func(time.Time) {})
	g.locked(func(now time.Time) {
		s := &g.watch.record
		if s.resume.IsZero() {
			// The run of failures may have begun already, and can only be traced backwards.
			slices.Reverse(records)
			s.taken = make(map[string]time.Time)
		}
		for _, r := range records {
			if _, known := s.taken[r.ID]; !known {
				s.taken[r.ID] = r.At
				g.takeRecord(now, r)
			}
		}
		s.resume = resume
		maps.DeleteFunc(s.taken, func(_ string, at time.Time) bool { return at.Before(resume) })
		s.recorded = slices.DeleteFunc(s.recorded, func(r recordedFailure) bool { return resume.Sub(r.At) > sightingLasts })
		s.sighted = slices.DeleteFunc(s.sighted, func(f *cloud.Failure) bool { return resume.Sub(f.Started) > sightingLasts })
		if !g.fleet.options.ReadOnly {
			*s = recordState{resume: resume, recorded: slices.Clone(s.recorded)}
		}
	})
}

// takeRecord runs under locked.
func (g *group) takeRecord(now time.Time, r cloud.Record) {
	s, at := &g.watch.record, clock.Earlier(now, r.At.Add(-g.skew()))
	event := Event{At: at, Kind: Recorded, Machine: r.Machine, Reason: r.Text, FromRecord: true}
	// What an earlier process has logged and counted must not raise an alert again.
	event.Past = !g.fleet.options.ReadOnly || at.Before(g.fleet.startedAt)
	switch r.Kind {
	case cloud.RecordUnexpected:
		g.noteUnexpected(now, r.Text)
		return
	case cloud.RecordLaunch:
		g.watch.failing.succeed(at)
	case cloud.RecordFailure:
		if len(s.recorded) == maxSightings {
			slices.SortFunc(s.recorded, func(a, b recordedFailure) int { return a.At.Compare(b.At) })
			s.recorded = slices.Delete(s.recorded, 0, 1)
		}
		s.recorded = append(s.recorded, recordedFailure{r, event.Past})
		event.Kind, event.Count, event.Failure = CapacityFailed, 1, r.Failure
		if slices.ContainsFunc(s.sighted, r.Covers) {
			g.watch.failing.fail(at, 0) // The record has the better time.
			return
		}
	case cloud.RecordChange:
	}
	g.emit(event)
}

// sight notes a failure from a reading of the group, and says whether the cloud's record has
// told of it already. It runs under locked.
func (g *group) sight(failure *cloud.Failure) (earlier recordedFailure, known bool) {
	s := &g.watch.record
	if i := slices.IndexFunc(s.recorded, func(r recordedFailure) bool { return r.Covers(failure) }); i >= 0 {
		return s.recorded[i], true
	}
	if s.resume.IsZero() || g.fleet.options.ReadOnly {
		s.sighted = append(s.sighted[max(0, len(s.sighted)+1-maxSightings):], failure)
	}
	return earlier, false
}

// skew is how far the cloud's clock is ahead of ours. It runs under locked.
func (g *group) skew() time.Duration {
	if skew := cmp.Or(g.last.Now, g.readAt).Sub(g.readAt); skew.Abs() >= leastSkew {
		return skew
	}
	return 0
}

// CloudNow is the time on the cloud's clock. It may lag.
func (f *Fleet) CloudNow() (latest time.Time) {
	for _, g := range f.all() {
		g.locked(func(now time.Time) { latest = clock.Later(latest, now.Add(g.skew())) })
	}
	return cmp.Or(latest, time.Now())
}

func (f *Fleet) noteRecordError(err error) {
	if err == nil {
		f.recordFinding.Store(nil)
		return
	}
	finding := cloud.Finding{
		Severity: cloud.Info,
		Problem:  "the cloud's record cannot be read, so the history lacks what happened before scaleshim started: " + brief(err),
		Remedy:   "if it lasts, run scaleshim doctor",
	}
	if f.options.ReadOnly {
		finding.Severity = cloud.Warning
		finding.Problem = "the cloud's record cannot be read, so a failure that is cleaned up between two listings goes unseen: " + brief(err)
	}
	if errors.Is(err, cloud.ErrDenied) {
		finding.Remedy = "grant the permission that the error names"
	}
	if f.recordFinding.Swap(&finding) == nil {
		f.publish(Event{At: time.Now(), Kind: Found, Finding: finding})
	}
}
