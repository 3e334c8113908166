package cloud

import "context"

// Pods tells a cluster's pending pods why capacity failed. No decision depends on it.
type Pods interface {
	// Tell returns at once, and leaves the work to Run.
	Tell(notice Notice)
	// Run works until ctx ends. It reports the outcome of each attempt, which is nil if it went well.
	Run(ctx context.Context, report func(error))
	// Check returns an ErrDenied if a permission is missing.
	Check(ctx context.Context) error
}

// Notice is a failure of a group, as anyone in the cluster may read it.
type Notice struct {
	Group, Reason string
	// Pods are pending, and fit the group.
	Pods []PodID
	// InBackoff says that the autoscaler is known to avoid the group for it.
	InBackoff bool
}

// PodID names one pod.
type PodID struct{ Namespace, Name, UID string }
