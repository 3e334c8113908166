package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/text"
)

const (
	// These reads go ahead of the call budget, and the account's limit is shared
	// with a running autoscaler. So they keep a pace of their own.
	groupsPerRead   = 10
	groupsPerSecond = 5

	maxFailures     = 5
	maxMessageBytes = 2000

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

// readFailures fills in the groups' failures, and returns what it could not read.
func readFailures(ctx context.Context, backend cloud.Backend, groups []Group) []cloud.Finding {
	pace, unread := rate.NewLimiter(groupsPerSecond, groupsPerRead), len(groups)
	for batch := range slices.Chunk(groups, groupsPerRead) {
		if pace.WaitN(ctx, len(batch)) != nil {
			return []cloud.Finding{{
				Severity: cloud.Warning, Problem: fmt.Sprintf("time ran out before the recent failures of %d groups were read", unread), Remedy: retryRemedy,
			}}
		}
		var ids []string
		for _, group := range batch {
			ids = append(ids, group.ID)
		}
		for i, reading := range backend.Read(ctx, cloud.Grow, ids) {
			batch[i].Failures = failuresOf(reading.Group)
			if reading.Err != nil {
				batch[i].Findings = append(batch[i].Findings, cloud.Finding{
					Severity: cloud.Warning, Problem: fmt.Sprintf("its recent failures cannot be read: %v", reading.Err), Remedy: retryRemedy,
				})
			}
		}
		unread -= len(batch)
	}
	return nil
}

// failuresOf keeps the newest of each code, since a stock-out fails many machines alike.
func failuresOf(group cloud.Group) (failures []Failure) {
	all := []*cloud.Failure{group.Failure}
	for _, machine := range group.Machines {
		all = append(all, machine.Failure)
	}
	all = slices.DeleteFunc(all, func(f *cloud.Failure) bool { return f == nil })
	slices.SortStableFunc(all, func(a, b *cloud.Failure) int { return b.Started.Compare(a.Started) })
	for _, found := range all {
		if len(failures) < maxFailures && !slices.ContainsFunc(failures, func(f Failure) bool { return f.Code == found.Code }) {
			failure := Failure{*found, max(0, group.Now.Sub(found.Started)).Round(time.Second)}
			failure.Message = text.Clip(failure.Message, maxMessageBytes)
			failures = append(failures, failure)
		}
	}
	return failures
}
