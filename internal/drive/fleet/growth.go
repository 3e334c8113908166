package fleet

import (
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/placeholder"
)

// obstacle is the one answer to whether a group that is served can grow. Of several reasons, it
// gives the one that would outlast the others.
func (s GroupStatus) obstacle() report.Obstacle {
	denied := func(e news.Event) bool {
		return e.Write.Kind == news.WriteIncrease && errors.Is(e.Err, cloud.ErrDenied)
	}
	switch {
	case s.Foreign:
		return report.OtherCluster
	case s.Pause.ScaleUp:
		return report.Paused
	case s.Frozen != "":
		return report.Suspended
	case errors.Is(s.ReadErr, cloud.ErrDenied) || slices.ContainsFunc(s.FailedWrites, denied):
		return report.Denied
	case s.SourceDown || s.Unreadable:
		return report.SourceDown
	case !s.HasTemplate && s.Running == 0:
		return report.NoTemplate
	case s.ClusterHalted:
		return report.ClusterUnhealthy
	case s.Target >= s.Max:
		return report.AtMaximum
	case !s.BackoffEnd.IsZero() || s.OwesBackoff || s.Opinion.State == mirror.BackedOff:
		return report.BackedOff
	case s.Opinion.State == mirror.Unhealthy:
		return report.Unhealthy
	}
	return ""
}

// growth is the part of the status that says whether the group can grow. It runs under locked, and
// after every step, so that the journal can add up the time.
func (d *driver) growth(now time.Time, client placeholder.Caller) GroupStatus {
	_, noTemplate := d.offer.Template(0)
	status := GroupStatus{Status: d.core.Status(now, client), Troubles: d.journal.Troubles(now), HasTemplate: noTemplate == nil}
	status.SourceDown = d.source.wouldRefuse(now)
	d.addAutoscalersOpinion(now, &status)
	status.CannotGrow = status.obstacle()
	d.journal.NoteObstacle(now, status.CannotGrow)
	return status
}

// GroupReport is what one group has done, for someone who plans capacity.
type GroupReport struct {
	ID string
	report.Totals
	MedianWait time.Duration
	// Shortfalls are kept only by a read-only Fleet.
	Shortfalls []report.Shortfall
}

// Report covers the groups being served, from when the Fleet began.
func (f *Fleet) Report() (since time.Time, groups []GroupReport) {
	client := f.currentClient().Caller
	for _, d := range f.all() {
		d.locked(func(now time.Time) {
			d.growth(now, client)
			groups = append(groups, GroupReport{d.id, d.journal.Totals(), d.journal.MedianWait(), d.journal.Shortfalls(now)})
		})
	}
	return f.startedAt, groups
}
