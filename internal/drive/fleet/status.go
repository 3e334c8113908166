package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/price"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Status is what an operator can learn about the Fleet.
type Status struct {
	Groups  []GroupStatus
	LeftOut []LeftOut
	// Sources is empty unless Options.Sources were given.
	Sources []SourceStatus
	// ListError is why the last attempt to list the groups failed, in each source where it did, or empty.
	ListError string
	// Findings are about the autoscaler, the sources, the notes or the pods' events, and not about any one group.
	Findings []cloud.Finding
	// NotesOwner is the sidecar that owns the Store, or empty.
	NotesOwner string
	ReadOnly   bool
	// CalledAt is when an autoscaler last began a loop, or zero.
	CalledAt time.Time
	// Health is nil without a view of the cluster.
	Health *Health
}

// LeftOut is a group that is not served.
type LeftOut struct{ ID, Reason string }

// GroupStatus is the state of one group.
type GroupStatus struct {
	group.Status
	report.Troubles
	Totals      report.Totals
	CannotGrow  report.Obstacle
	HasTemplate bool
	// SourceDown says that its source cannot be read, while others may be.
	SourceDown bool
	// Opinion is from the autoscaler's own status, or zero. ClusterHalted says that it scales nothing.
	Opinion       mirror.GroupStatus
	ClusterHalted bool
	Price         lookup.Price
	Findings      []cloud.Finding
}

// Overview is the part of the Status that is about no group.
func (f *Fleet) Overview() Status {
	status := Status{Findings: f.currentClient().findings(), ReadOnly: f.options.ReadOnly}
	status.Health = f.cluster.health.Load()
	status.Findings = append(status.Findings, f.clusterFindings()...)
	for _, s := range f.sources {
		status.Findings = append(status.Findings, s.findings()...)
	}
	if finding := f.podsFinding.Load(); finding != nil {
		status.Findings = append(status.Findings, *finding)
	}
	if notes, hasStore := f.notesStatus(); hasStore {
		status.NotesOwner = notes.Owner
		status.Findings = append(status.Findings, notes.Findings...)
	}
	if at := f.calledAt.Load(); at != nil {
		status.CalledAt = *at
	}
	return status
}

// Status describes every group. It changes nothing that the autoscaler is shown.
func (f *Fleet) Status() Status {
	status, client, estimator := f.Overview(), f.currentClient().Caller, f.estimator()
	for _, d := range f.all() {
		d.locked(func(now time.Time) { status.Groups = append(status.Groups, d.status(now, client, estimator)) })
	}
	status.LeftOut = f.leftOut()
	if len(f.options.Sources) > 0 {
		for _, s := range f.sources {
			status.Sources = append(status.Sources, s.status())
		}
	}
	status.ListError = f.listErrors()
	return status
}

func (f *Fleet) leftOut() (groups []LeftOut) {
	reasons := make(map[string]string)
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, s := range f.sources {
		maps.Copy(reasons, s.leftOut)
	}
	for _, id := range slices.Sorted(maps.Keys(reasons)) {
		groups = append(groups, LeftOut{ID: id, Reason: reasons[id]})
	}
	return groups
}

// GroupStatus describes one group, with its slots and machines.
func (f *Fleet) GroupStatus(id string) (status GroupStatus, entries []placeholder.Entry, err error) {
	d, err := f.group(id)
	if err != nil {
		return GroupStatus{}, nil, err
	}
	client, estimator := f.currentClient().Caller, f.estimator()
	d.locked(func(now time.Time) { status, entries = d.status(now, client, estimator), d.core.Entries(now, client) })
	return status, entries, nil
}

// History returns what has happened, also to groups that are no longer served. The caller
// must not change the events.
func (f *Fleet) History(q report.HistoryQuery) (page report.HistoryPage, err error) {
	page, known := f.reporter.History(q)
	if !known {
		_, err = f.group(q.Group)
	}
	return page, err
}

// status runs under locked.
func (d *driver) status(now time.Time, client placeholder.Caller, estimator *price.Estimator) GroupStatus {
	status := d.growth(now, client)
	status.Price, status.Totals = d.offer.Price(now, estimator), d.journal.Totals()
	status.Findings = append(d.findings(now), status.Unexpected...)
	if status.ReadErr != nil {
		status.Findings = append(status.Findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  "the group cannot be read, so the autoscaler is shown its last known state: " + text.Brief(status.ReadErr),
			Remedy:   "if it lasts, run scaleshim doctor",
		})
	}
	return status
}

// findings are those that are logged as they appear. It runs under locked.
func (d *driver) findings(now time.Time) []cloud.Finding {
	findings := append(d.core.Findings(d.fleet.nodesDenied()), d.offer.Findings(now)...)
	findings = append(findings, d.sightFindings()...)
	findings = append(findings, d.book.Findings()...)
	if now.Sub(d.panickedAt) < timers.Shown {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Error,
			Problem:  "scaleshim met a bug while working on the group, and may be wrong about it",
			Remedy:   "report the stack trace in the log, and restart scaleshim if the bug recurs",
		})
	}
	return findings
}
