package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// recordLoop fills the history with what the cloud remembers of the groups.
func (s *source) recordLoop(ctx context.Context) {
	select {
	case <-s.fleet.ready:
	case <-ctx.Done():
	}
	// The first pause lets the first listing's polls have the call budget.
	for pause, failures := timers.Moment, 0; wait.Sleep(ctx, pause) == nil; {
		if !s.listed.Load() {
			pause = timers.Call // It has no groups to ask about yet.
			continue
		}
		readCtx, cancel := context.WithTimeout(ctx, timers.Listing+time.Duration(len(s.all()))*timers.Moment)
		err := s.readRecord(readCtx)
		cancel()
		failures++
		if err == nil {
			failures = 0
		}
		pause = timers.Backoff(failures, timers.Loop, timers.Provision)
		if ctx.Err() == nil {
			s.noteRecordError(err)
		}
	}
}

// ReadRecord reads the cloud's record of the groups that need it. Run does so by itself.
func (f *Fleet) ReadRecord(ctx context.Context) error {
	return f.onEachSource(func(s *source) error { return s.readRecord(ctx) })
}

func (s *source) readRecord(ctx context.Context) error {
	historian, able := s.backend.(cloud.Historian)
	if !able {
		return nil
	}
	cloudNow := s.cloudNow()
	var ids []string
	earliest, due := cloudNow, make(map[*driver]time.Time)
	for _, d := range s.all() {
		d.locked(func(time.Time) {
			if since, wanted := d.journal.RecordDue(cloudNow); wanted {
				ids, due[d], earliest = append(ids, d.id), since, clock.Earlier(earliest, since)
			}
		})
	}
	if len(ids) == 0 {
		return nil
	}
	history, err := historian.History(ctx, s.namesOf(ids), earliest, cloudNow)
	if err != nil {
		return err
	}
	slices.SortStableFunc(history.Records, func(a, b cloud.Record) int { return a.At.Compare(b.At) })
	for d, since := range due {
		own := slices.DeleteFunc(slices.Clone(history.Records), func(r cloud.Record) bool { return s.idOf(r.Group) != d.id || r.At.Before(since) })
		d.addRecords(own, clock.Later(since, history.Resume))
	}
	return nil
}

func (d *driver) addRecords(records []cloud.Record, resume time.Time) {
	defer d.containPanic()
	d.locked(func(now time.Time) { d.journal.AddRecords(now, records, resume) })
}

func (s *source) recognizes(failure cloud.Failure) bool {
	historian, able := s.backend.(cloud.Historian)
	return !able || historian.Recognizes(failure)
}

// CloudNow is the time on the clock of a group's source. It may lag.
func (f *Fleet) CloudNow(id string) time.Time { return f.sourceOf(id).cloudNow() }

func (s *source) cloudNow() (latest time.Time) {
	for _, d := range s.all() {
		latest = clock.Later(latest, query(d, d.journal.CloudNow))
	}
	return cmp.Or(latest, time.Now())
}

func (s *source) noteRecordError(err error) {
	f := s.fleet
	if err == nil {
		s.recordFinding.Store(nil)
		return
	}
	finding := cloud.Finding{
		Severity: cloud.Info,
		Problem:  "the cloud's record cannot be read, so the history lacks what happened before scaleshim started: " + text.Brief(s.named(err)),
		Remedy:   "if it lasts, run scaleshim doctor",
	}
	if f.options.ReadOnly {
		finding.Severity = cloud.Warning
		finding.Problem = "the cloud's record cannot be read, so a failure that is cleaned up between two listings goes unseen: " + text.Brief(s.named(err))
	}
	if errors.Is(err, cloud.ErrDenied) {
		finding.Remedy = "grant the permission that the error names"
	}
	previous := s.recordFinding.Swap(&finding)
	if previous == nil {
		f.reporter.Publish(news.Event{At: time.Now(), Kind: news.Found, Finding: finding})
	}
}
