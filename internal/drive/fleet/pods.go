package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/placeholder"
)

// tellPods follows what the autoscaler is told, so a standby says nothing.
func (f *Fleet) tellPods(group string, failure *cloud.Failure, refused bool) {
	if f.options.Pods != nil && failure != nil {
		f.options.Pods.Tell(cloud.Notice{Group: group, Reason: report.ForTenants(failure), Refused: refused})
	}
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
		Remedy:   "let the pod's service account list pods, and list, create and patch events; or set --pod-events=false",
	}
}
