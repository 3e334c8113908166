package fleet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/drive/report"
)

// prospect is a group as a pending pod meets it.
type prospect struct {
	GroupStatus
	// templates is empty if the group has none.
	templates []*corev1.Node
}

func (f *Fleet) prospects() (all []prospect) {
	client := f.currentClient().Caller
	for _, d := range f.all() {
		status := query(d, func(now time.Time) GroupStatus { return d.growth(now, client) })
		all = append(all, prospect{GroupStatus: status, templates: d.offer.Nodes()})
	}
	return all
}

// isHopeless reports whether a pod would wait in vain for the group.
func (p prospect) isHopeless() bool {
	// A group that keeps failing can grow after each backoff, and fails again.
	isComing := p.Booting+p.Placeholders > 0
	if p.Failing.Count > 0 && (isComing || time.Since(p.Failing.Last) <= timers.LongestBackoff) {
		return true
	}
	isFillingUp := p.CannotGrow == report.AtMaximum && isComing
	return p.CannotGrow != "" && !isFillingUp
}

// fitsAny reports whether the pods fit one of the groups.
func fitsAny(crowd mirror.Crowd, groups []prospect) bool {
	return slices.ContainsFunc(groups, func(p prospect) bool { return crowd.Fits(p.templates) })
}

// PendingPods divides the pods that the autoscaler would buy for, by what they can expect.
type PendingPods struct {
	// Hopeful fit a group that can deliver, Blocked only groups that cannot, and Unfit none.
	Hopeful, Blocked, Unfit int
}

// pendingPods reports false while there is no view.
func (f *Fleet) pendingPods() (pods PendingPods, known bool) {
	view, err := f.cluster.view()
	if err != nil {
		return pods, false
	}
	crowds := view.Pending()
	if len(crowds) == 0 {
		return pods, true
	}
	all := f.prospects()
	hopeful := slices.DeleteFunc(slices.Clone(all), prospect.isHopeless)
	for _, crowd := range crowds {
		switch {
		case fitsAny(crowd, hopeful):
			pods.Hopeful += crowd.Count
		case fitsAny(crowd, all):
			pods.Blocked += crowd.Count
		default:
			pods.Unfit += crowd.Count
		}
	}
	return pods, true
}
