package vmss

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

const (
	activityLogVersion = "2015-04-01"
	// logLag is the longest that Azure says an entry usually takes to show.
	logLag = 20 * time.Minute
	// maxLogPages and maxLogEntries bound one reading of a busy resource group.
	maxLogPages   = 50
	maxLogEntries = 3000
	// logSlack allows for the log's clock and the compute provider's being apart.
	logSlack = 2 * time.Second

	setType = "/providers/microsoft.compute/virtualmachinescalesets/"
)

var (
	// notLaunches are the codes of a write that never came to launch anything.
	notLaunches = []string{
		"OperationPreempted", "PreconditionFailed", "Conflict", "ConflictingConcurrentWriteNotAllowed", "AnotherOperationInProgress",
	}

	_ cloud.Historian = (*backend)(nil)
)

// logEntry is one step of an operation in the activity log, such as its start or its end.
type logEntry struct {
	EventDataID, CorrelationID, ResourceID string
	EventTimestamp                         time.Time
	OperationName, Status                  struct{ Value armapi.State }
	// StatusMessage holds the operation's error as JSON.
	Properties struct{ StatusMessage string }

	// set is the scale set that ResourceID names, as it is served.
	set string
}

// History implements cloud.Historian. The activity log is the only place that tells of
// another writer's operation once its VMs have gone.
func (b *backend) History(ctx context.Context, ids []string, since, now time.Time) (cloud.History, error) {
	entries, err := listActivity(ctx, b.client, ids, since, now)
	if err != nil {
		return cloud.History{}, fmt.Errorf("reading the activity log of resource group %q: %w", b.client.ResourceGroup, err)
	}
	slices.SortStableFunc(entries, func(a, b logEntry) int { return a.EventTimestamp.Compare(b.EventTimestamp) })
	type operationKey struct{ set, correlation string }
	history, began := cloud.History{Resume: now.Add(-logLag)}, map[operationKey]time.Time{}
	for _, e := range entries {
		if key := (operationKey{e.set, e.CorrelationID}); !e.Status.Value.Terminal() && began[key].IsZero() {
			began[key] = e.EventTimestamp
		}
	}
	for _, e := range entries {
		if key := (operationKey{e.set, e.CorrelationID}); e.Status.Value.Terminal() {
			history.Records = append(history.Records, e.record(began[key]))
			delete(began, key)
		}
	}
	// The start of an operation that is still running is needed again when it ends.
	for _, at := range began {
		if now.Sub(at) < followFor {
			history.Resume = clock.Earlier(history.Resume, at)
		}
	}
	return history, nil
}

// record is for an entry that ends an operation. began is zero if its start was not read.
func (e logEntry) record(began time.Time) cloud.Record {
	r := cloud.Record{ID: text.OneLine(e.EventDataID), Group: e.set, At: e.EventTimestamp}
	isWrite, what := e.OperationName.Value.Is(armapi.UpdateSetAPI.Permission), "a delete of VMs"
	if isWrite {
		what = "a write to the scale set"
	}
	r.Text = what + " ended as " + string(e.Status.Value)
	if !e.Status.Value.Is(armapi.StateFailed) {
		return r
	}
	var status struct{ Error armapi.AzureError }
	if json.Unmarshal([]byte(e.Properties.StatusMessage), &status) != nil {
		status.Error.Message = e.Properties.StatusMessage
	}
	failure := status.Error.Failure()
	// A throttled write shares its code with one that is over quota.
	throttled := slices.ContainsFunc(status.Error.Details, func(d armapi.AzureError) bool { return d.Code == "TooManyRequests" })
	// A delete that took over from an increase also reports how its launches went.
	if throttled || isAmong(failure.Code, notLaunches) || !isWrite && failure.Class != cloud.OutOfResources {
		r.Text += ": " + failure.Error()
		return r
	}
	if began.IsZero() || began.After(r.At) {
		began = r.At
	}
	failure.ID, failure.Started = r.ID, began.Add(-logSlack)
	r.Kind, r.Failure, r.Batch, r.Text = cloud.RecordFailure, failure, true, ""
	return r
}

// listActivity keeps only the writes and deletes of the given sets. Azure sends the newest first.
func listActivity(ctx context.Context, c *armapi.Client, ids []string, since, now time.Time) (entries []logEntry, err error) {
	sets := make(map[string]string, len(ids))
	for _, id := range ids {
		sets[strings.ToLower(id)] = id
	}
	target := c.URL("/providers/Microsoft.Insights/eventtypes/management/values", activityLogVersion, url.Values{
		"$filter": {fmt.Sprintf("eventTimestamp ge '%s' and eventTimestamp le '%s' and resourceGroupName eq '%s'",
			since.UTC().Format(time.RFC3339), now.Add(time.Minute).UTC().Format(time.RFC3339), c.ResourceGroup)},
		"$select": {"eventDataId,correlationId,resourceId,eventTimestamp,operationName,status,properties"},
	})
	pages := 0
	err = armapi.FollowPages(target, maxLogPages, func(link string) (string, error) {
		if err := c.Pacer.AwaitCall(ctx); err != nil {
			return "", err
		}
		page, err := armapi.ReadPage[logEntry](ctx, c, armapi.Call{API: armapi.ListActivityAPI}, link)
		for _, e := range page.Value {
			_, name, _ := strings.Cut(strings.ToLower(e.ResourceID), setType)
			e.set, e.ResourceID = sets[name], ""
			if operation := e.OperationName.Value; e.set != "" && (operation.Is(armapi.UpdateSetAPI.Permission) || operation.Is(armapi.DeleteVMsAPI.Permission)) {
				entries = append(entries, e)
			}
		}
		pages++
		if pages == maxLogPages || len(entries) >= maxLogEntries {
			return "", err
		}
		return page.NextLink, err
	})
	return entries, err
}
