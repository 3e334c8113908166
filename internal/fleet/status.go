package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/price"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Status is what an operator can learn about the Fleet.
type Status struct {
	Groups  []GroupStatus
	LeftOut []LeftOut
	// ListError is why the last attempt to list the groups failed, or empty.
	ListError string
	// Findings are about the autoscaler or the cloud's record, and not about any one group.
	Findings []cloud.Finding
	ReadOnly bool
	// CalledAt is when an autoscaler last began a loop, or zero.
	CalledAt time.Time
}

// LeftOut is a group that is not served.
type LeftOut struct{ ID, Reason string }

// GroupStatus is the state of one group.
type GroupStatus struct {
	Bounds
	placeholder.Summary
	ReadAt        time.Time
	HasTemplate   bool
	Parks         bool
	Price         Price
	LastFailure   *cloud.Failure
	LastFailureAt time.Time
	Findings      []cloud.Finding
	Failing       Failing
	// BackoffEnd estimates when the autoscaler will try the group again, or is zero.
	BackoffEnd time.Time
	// FailedWrites has the latest write of each kind, if it failed.
	FailedWrites []*Entry
}

// Overview is the part of the Status that is about no group.
func (f *Fleet) Overview() Status {
	status := Status{Findings: f.currentClient().findings(), ReadOnly: f.options.ReadOnly}
	if finding := f.recordFinding.Load(); finding != nil {
		status.Findings = append(status.Findings, *finding)
	}
	if at := f.calledAt.Load(); at != nil {
		status.CalledAt = *at
	}
	return status
}

// Status describes every group. It changes nothing that the autoscaler is shown.
func (f *Fleet) Status() Status {
	status := f.Overview()
	client := f.currentClient().Caller
	estimator := f.estimator()
	for _, g := range f.all() {
		g.locked(func(now time.Time) { status.Groups = append(status.Groups, g.status(now, client, estimator)) })
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, id := range slices.Sorted(maps.Keys(f.leftOut)) {
		status.LeftOut = append(status.LeftOut, LeftOut{ID: id, Reason: f.leftOut[id]})
	}
	if f.listing.err != nil {
		status.ListError = brief(f.listing.err)
	}
	return status
}

// GroupStatus describes one group, with its slots and machines.
func (f *Fleet) GroupStatus(id string) (status GroupStatus, entries []placeholder.Entry, err error) {
	g, err := f.group(id)
	if err != nil {
		return GroupStatus{}, nil, err
	}
	client := f.currentClient().Caller
	estimator := f.estimator()
	g.locked(func(now time.Time) {
		status, entries = g.status(now, client, estimator), g.ledger.Entries(now, g.callerFor(client))
	})
	return status, entries, nil
}

// status runs under locked.
func (g *group) status(now time.Time, client placeholder.Caller, estimator *price.Estimator) GroupStatus {
	if g.watch.failing.Count > 0 {
		g.noteLaunches()
	}
	status := GroupStatus{
		Bounds: g.bounds(), Summary: g.ledger.Summarize(now, g.callerFor(client)),
		ReadAt: g.readAt, HasTemplate: g.template.encoded != nil, Parks: g.parks(), Price: g.price(now, estimator),
		LastFailure: g.watch.lastFailure.Failure, LastFailureAt: g.watch.lastFailure.At, Findings: g.findings(now),
		Failing: g.watch.failing.at(now), BackoffEnd: g.watch.told.backoffEnd(now),
	}
	for _, write := range recent(g.watch.failedWrites, now) {
		status.FailedWrites = append(status.FailedWrites, entryOf(write))
	}
	for _, surprise := range recent(g.watch.unexpected, now) {
		status.Findings = append(status.Findings, surprise.Finding)
	}
	if g.readErr != nil {
		status.Findings = append(status.Findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  "the group cannot be read, so the autoscaler is shown its last known state: " + brief(g.readErr),
			Remedy:   "if it lasts, run scaleshim doctor",
		})
	}
	return status
}
