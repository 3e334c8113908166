package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/drive/report"
)

const (
	maxFailures = 5
	retryRemedy = "run doctor again; for many groups or a slow cloud, raise --timeout"
)

// Failure is the latest failed launch of one kind.
type Failure struct {
	cloud.Failure
	// Age is by the cloud's clock. It means nothing if Started is zero.
	Age time.Duration
}

func (f Failure) String() string {
	if f.Started.IsZero() {
		return f.Code + ": " + f.Message
	}
	return fmt.Sprintf("%s, %s ago: %s", f.Code, f.Age, f.Message)
}

// readFailures fills in the groups' failures as a restarted server would, and returns
// what it could not read.
func readFailures(ctx context.Context, all *fleet.Fleet, groups []Group) (findings []cloud.Finding) {
	if err := all.ReadRecord(ctx); err != nil {
		finding := cloud.Finding{
			Severity: cloud.Warning, Remedy: retryRemedy,
			Problem: fmt.Sprintf("the cloud's record cannot be read, so only failures that are still listed are shown: %v", err),
		}
		if errors.Is(err, cloud.ErrDenied) {
			finding.Remedy = "grant the permission that the error names; scaleshim events and --read-only need it too"
		}
		findings = append(findings, finding)
	}
	for i := range groups {
		groups[i].Failures = failuresOf(all, groups[i].ID, all.CloudNow(groups[i].ID))
	}
	return findings
}

// failuresOf keeps the newest of each code, since a stock-out fails many machines alike.
func failuresOf(groups *fleet.Fleet, id string, now time.Time) (failures []Failure) {
	var all []*cloud.Failure
	for page := (report.HistoryPage{More: true}); page.More; {
		page, _ = groups.History(report.HistoryQuery{Group: id, After: page.Next}) // The group is known.
		for _, entry := range page.Entries {
			if entry.Kind == news.CapacityFailed {
				all = append(all, entry.Failure)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *cloud.Failure) int { return b.Started.Compare(a.Started) })
	for _, found := range all {
		if len(failures) < maxFailures && !slices.ContainsFunc(failures, func(f Failure) bool { return f.Code == found.Code }) {
			failures = append(failures, Failure{*found, max(0, now.Sub(found.Started)).Round(time.Second)})
		}
	}
	return failures
}
