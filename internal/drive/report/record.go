package report

import (
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// maxMatched bounds the failures that a group keeps for matching.
const maxMatched = 256

// recordState is a group's place in the cloud's record. Times are on the cloud's clock.
type recordState struct {
	// resume is where the next reading starts. It is zero before the first.
	resume time.Time
	// taken has the times of the records that the next reading may bring again.
	taken map[string]time.Time
	// A failure can show in a reading of the group and in the record, in either order.
	// seen are the latest of the first sort, and recorded of the second.
	seen     []*cloud.Failure
	recorded []recordedFailure
	// countedUntil is on our clock. An earlier process has counted the failures before it.
	countedUntil time.Time
}

type recordedFailure struct {
	cloud.Record
	// past says that it went to the history alone.
	past bool
}

// RecordDue returns from when the cloud's record is to be read, if it is. A new group needs it
// once. A read-only process goes on reading: another writer can cause a failure, and clean up
// after it, between two listings.
func (j *Journal) RecordDue(cloudNow time.Time) (since time.Time, due bool) {
	return clock.Later(j.record.resume, cloudNow.Add(-timers.Shown)), j.followsRecord()
}

func (j *Journal) followsRecord() bool { return j.record.resume.IsZero() || j.ReadOnly }

// AddRecords takes in a reading of the record, oldest first.
func (j *Journal) AddRecords(now time.Time, records []cloud.Record, resume time.Time) {
	s := &j.record
	if s.resume.IsZero() {
		// The run of failures may have begun already, and can only be traced backwards.
		slices.Reverse(records)
		s.taken = make(map[string]time.Time)
	}
	for _, r := range records {
		if _, known := s.taken[r.ID]; !known {
			s.taken[r.ID] = r.At
			j.addRecord(now, r)
		}
	}
	s.resume = resume
	maps.DeleteFunc(s.taken, func(_ string, at time.Time) bool { return at.Before(resume) })
	s.recorded = slices.DeleteFunc(s.recorded, func(r recordedFailure) bool { return resume.Sub(r.At) > timers.BackoffReset })
	s.seen = slices.DeleteFunc(s.seen, func(f *cloud.Failure) bool { return resume.Sub(f.Started) > timers.BackoffReset })
	if !j.ReadOnly {
		*s = recordState{resume: resume, recorded: slices.Clone(s.recorded)}
	}
}

func (j *Journal) addRecord(now time.Time, r cloud.Record) {
	s, at := &j.record, clock.Earlier(now, r.At.Add(-j.failures.Skew()))
	event := news.Event{At: at, Kind: news.Recorded, Machine: r.Machine, Reason: r.Text, FromRecord: true}
	// What an earlier process has logged and counted must not raise an alert again.
	event.Past = !j.ReadOnly || at.Before(j.StartedAt)
	switch r.Kind {
	case cloud.RecordUnexpected:
		j.noteUnexpected(now, r.Text)
		return
	case cloud.RecordLaunch:
		j.failures.Launched(at)
	case cloud.RecordFailure:
		if len(s.recorded) == maxMatched {
			slices.SortFunc(s.recorded, func(a, b recordedFailure) int { return a.At.Compare(b.At) })
			s.recorded = slices.Delete(s.recorded, 0, 1)
		}
		s.recorded = append(s.recorded, recordedFailure{r, event.Past})
		event.Kind, event.Count, event.Failure = news.CapacityFailed, 1, r.Failure
		if slices.ContainsFunc(s.seen, r.Covers) {
			j.failures.Redate(at) // The record has the better time.
			return
		}
	case cloud.RecordChange:
	}
	j.Add(now, event)
}

func (j *Journal) noteSeen(failure *cloud.Failure) {
	if s := &j.record; j.followsRecord() {
		s.seen = append(s.seen[max(0, len(s.seen)+1-maxMatched):], failure)
	}
}
