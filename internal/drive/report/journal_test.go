package report_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/failing"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/report"
)

var start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }

func newJournal() *report.Journal {
	return &report.Journal{JournalConfig: report.JournalConfig{Group: "g", StartedAt: start}}
}

// failureAt is the same on each call.
func failureAt(n int) *cloud.Failure {
	return &cloud.Failure{ID: fmt.Sprint("attempt", n), Started: minute(n), Code: "SoldOut", Class: cloud.OutOfResources}
}

func recordOf(minutes ...int) (records []cloud.Record) {
	for _, n := range minutes {
		records = append(records, cloud.Record{ID: fmt.Sprint(n), Kind: cloud.RecordFailure, At: minute(n), Failure: failureAt(n)})
	}
	return records
}

// published returns the size of the history, and the log.
func published(j *report.Journal) (entries int, log string) {
	var lines strings.Builder
	reporter := report.New(slog.New(slog.NewTextHandler(&lines, nil)))
	reporter.Publish(j.Take()...)
	page, _ := reporter.History(report.HistoryQuery{})
	return len(page.Entries), lines.String()
}

func TestAFailureThatIsSeenAndRecordedCountsOnce(t *testing.T) {
	see := func(j *report.Journal) {
		j.Add(minute(1), news.Event{Kind: news.CapacityFailed, Count: 1, Failure: failureAt(1)})
	}
	record := func(j *report.Journal) { j.AddRecords(minute(1), recordOf(1), minute(1)) }
	for _, order := range [][]func(*report.Journal){{see, record}, {record, see}} {
		j := newJournal()
		order[0](j)
		order[1](j)
		entries, log := published(j)
		if run := j.Troubles(minute(2)).Failing; run.Count != 1 || entries != 1 || strings.Count(log, "capacity failed") != 1 {
			t.Errorf("the run is %+v, with %d entries and the log:\n%s", run, entries, log)
		}
	}
}

func TestAnInheritedRunIsShownAndRaisesNoAlert(t *testing.T) {
	for _, records := range [][]cloud.Record{nil, recordOf(-30, -20, -10)} {
		j, want := newJournal(), failing.Run{Since: minute(-30), Last: minute(-10), Count: 3}
		j.Inherit(failing.Summary{Failure: failureAt(-10), At: minute(-10), Run: want})
		j.AddRecords(start, records, start)
		entries, log := published(j)
		if got := j.Troubles(start).Failing; got != want || entries != max(1, len(records)) || log != "" {
			t.Errorf("the run is %+v, with %d entries and the log:\n%s", got, entries, log)
		}
	}
}

func TestAFindingIsPublishedAgainOnlyAfterItHasGone(t *testing.T) {
	j := newJournal()
	for _, problems := range [][]string{{"i-1 is odd"}, {"i-2 is odd"}, {}, {"i-2 is odd"}} {
		var findings []cloud.Finding
		for _, problem := range problems {
			findings = append(findings, cloud.Finding{Problem: problem})
		}
		j.NoteFindings(start, findings)
	}
	if entries, log := published(j); entries != 2 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestTheEstimatedBackoffDoublesAndGoesWithItsAutoscaler(t *testing.T) {
	j, now := newJournal(), start
	for _, want := range []time.Duration{5 * time.Minute, 10 * time.Minute, 20 * time.Minute, timers.LongestBackoff} {
		j.NoteIncrease(now, 7, 1, timers.Provision, errors.New("refused"))
		if got := j.Troubles(now).BackoffEnd.Sub(now); got != want {
			t.Errorf("it lasts %s, want %s", got, want)
		}
		now = now.Add(time.Minute)
	}
	if j.Forget(7); !j.Troubles(now).BackoffEnd.IsZero() {
		t.Error("it outlasts the connection")
	}
}

func TestANoisyGroupPushesOutOnlyItsOwnHistory(t *testing.T) {
	reporter := report.New(slog.New(slog.DiscardHandler))
	reporter.Publish(news.Event{At: start, Group: "quiet", Kind: news.Requested})
	for i := range 5000 {
		reporter.Publish(news.Event{At: minute(i), Group: "noisy", Kind: news.Requested, Reason: strings.Repeat("x", 500)})
	}
	var oldest, newest time.Time
	query := report.HistoryQuery{Group: "noisy"}
	for page := (report.HistoryPage{More: true}); page.More; query.After = page.Next {
		page, _ = reporter.History(query)
		if oldest.IsZero() {
			oldest = page.Entries[0].At
		}
		newest = page.Entries[len(page.Entries)-1].At
		if page.DroppedUntil.Add(time.Minute) != oldest {
			t.Errorf("entries were dropped until %s, and the oldest is from %s", page.DroppedUntil, oldest)
		}
	}
	if quiet, _ := reporter.History(report.HistoryQuery{Group: "quiet"}); len(quiet.Entries) != 1 || newest != minute(4999) {
		t.Errorf("the quiet group has %d entries, and the noisy one ends at %s", len(quiet.Entries), newest)
	}
}
