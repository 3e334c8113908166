package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// noticeEvery is how often pods that have come during a backoff are told of it.
	noticeEvery = timers.Loop / 2
	// maxEvents at one time fit in the queue of client-go's recorder. Further pods are told the next time.
	maxEvents = 500
)

// notices has the latest failure of each group, for as long as a first backoff lasts.
type notices struct {
	wake    wait.Signal
	mu      sync.Mutex
	byGroup map[string]*notice
}

type notice struct {
	reason string
	at     time.Time
	// refused says that an increase was answered with an error, so that the backoff has begun.
	refused bool
	// told belongs to noticeLoop. It is nil until the pods that were waiting have been told.
	told map[cloud.PodID]bool
}

// tellPods follows what the autoscaler is told, so a standby says nothing. It leaves the work to noticeLoop.
func (f *Fleet) tellPods(group string, failure *cloud.Failure, refused bool) {
	if f.options.Pods == nil || failure == nil {
		return
	}
	f.notices.mu.Lock()
	defer f.notices.mu.Unlock()
	f.notices.byGroup[group] = &notice{reason: report.ForTenants(failure), at: time.Now(), refused: refused}
	f.notices.wake.Send()
}

// current drops the old ones, and returns the rest.
func (n *notices) current() map[string]*notice {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.byGroup, func(_ string, old *notice) bool { return time.Since(old.at) > timers.FirstBackoff })
	return maps.Clone(n.byGroup)
}

func (f *Fleet) noticeLoop(ctx context.Context) {
	for wait.SleepOr(ctx, noticeEvery, f.notices.wake) == nil {
		current := f.notices.current()
		view, err := f.cluster.view()
		if len(current) == 0 || err != nil {
			continue
		}
		room := maxEvents
		for _, p := range f.prospects() {
			if n := current[p.ID]; n != nil {
				room -= f.giveNotice(view, p, n, room)
			}
		}
	}
}

// giveNotice tells some of the pending pods that fit the group, once each, and returns how many.
func (f *Fleet) giveNotice(view *mirror.Mirror, group prospect, n *notice, most int) int {
	isLater := n.told != nil
	if isLater && group.CannotGrow != report.BackedOff {
		return 0
	}
	pods := slices.DeleteFunc(view.PendingFor(group.templates), func(pod cloud.PodID) bool { return n.told[pod] })
	pods = pods[:min(len(pods), most)]
	if !isLater {
		n.told = make(map[cloud.PodID]bool)
	}
	for _, pod := range pods {
		n.told[pod] = true
	}
	if len(pods) > 0 {
		f.options.Pods.Tell(cloud.Notice{Group: group.ID, Reason: n.reason, Pods: pods, InBackoff: n.refused || isLater})
	}
	return len(pods)
}

// refusalOf is nil unless the error of an increase has a cause in the cloud.
func refusalOf(err error) *cloud.Failure {
	failure, _ := errors.AsType[*cloud.Failure](err)
	switch {
	case errors.Is(err, placeholder.ErrFrozen):
		return &cloud.Failure{Code: cloud.LaunchSuspended}
	case errors.Is(err, cloud.ErrDenied):
		return &cloud.Failure{Code: cloud.PermissionDenied}
	}
	return failure
}

func (f *Fleet) podsLoop(ctx context.Context) {
	if f.options.Pods == nil {
		return
	}
	f.spawn(func() { f.noticeLoop(ctx) })
	f.options.Pods.Run(ctx, func(err error) {
		if err == nil {
			f.podsFinding.Store(nil)
			return
		}
		finding := PodsFinding(err)
		if previous := f.podsFinding.Swap(&finding); previous == nil {
			f.reporter.Publish(news.Event{At: time.Now(), Kind: news.Found, Finding: finding})
		}
	})
}

// PodsFinding is for an error of a cloud.Pods.
func PodsFinding(err error) cloud.Finding {
	return cloud.Finding{
		Severity: cloud.Warning,
		Problem:  "pending pods are not told why capacity failed: " + text.Brief(err),
		Remedy:   "let the pod's service account create and patch events; or set --pod-events=false",
	}
}
