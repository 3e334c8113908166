package cloud

import (
	"context"
	"time"
)

// Parker is a Backend that can take a machine's hardware away and keep its disks. A parked
// machine stays in Group.Machines and in the desired size. Neither method overlaps with
// another write to the same group, and the retry rule is that of Resize.
type Parker interface {
	// Park deallocates machines of a group that was just read, and is otherwise like
	// Delete: it returns once the cloud has accepted, and later readings say in
	// Machine.DeleteDropped if the cloud then gave up. No result is Lowered.
	Park(ctx context.Context, group Group, removals []Removal) []RemovalResult

	// Start starts deallocated machines of a group that was just read, and returns once
	// the cloud has accepted. From then on, and after ErrAmbiguous, readings show them as
	// Starting until they have power or the attempt has ended. If it ended badly they are
	// Deallocated again, with the reason in Machine.Failure and not in Group.Failure.
	Start(ctx context.Context, group Group, machines []Machine) error
}

// Parking is what a reading of a group that parks says about one machine. It is the
// zero value in any other group.
type Parking struct {
	Power Power
	// Changed is when the last operation on the machine ended, or the time of the reading
	// while one is running. It is zero if the cloud does not say.
	Changed time.Time
	// Outdated says that its image or its size is not what the group would launch now.
	Outdated bool
	// Exempt says that the cloud would not park it.
	Exempt bool
}

// Power is whether a machine holds hardware.
type Power uint8

const (
	// Allocated also covers a machine that is merely switched off, and any doubt.
	Allocated Power = iota
	// Deallocating is giving its hardware up, and may still be running.
	Deallocating
	// Deallocated has none, and no operation is running on it.
	Deallocated
	// Starting has none yet, and an operation that may give it some is running.
	Starting
)

// Nodes is the access to Kubernetes that parking needs: a started machine's kubelet would
// otherwise take over its old Node, with the autoscaler's taint on it.
type Nodes interface {
	// Check wraps ErrDenied if Get or Delete is not allowed, or no cluster is configured.
	Check(ctx context.Context) error
	// Get wraps ErrNotFound only if the cluster says that it has no such Node.
	Get(ctx context.Context, name string) (Node, error)
	// Delete deletes a Node as Get returned it. It wraps ErrConflict if the Node has
	// changed since, and succeeds if it has gone.
	Delete(ctx context.Context, node Node) error
}

// Node is one reading of a Kubernetes Node.
type Node struct {
	Name, ProviderID string
	// UID and Version are the preconditions of a delete.
	UID, Version string
	// Tainted says that it has the autoscaler's taint ToBeDeletedByClusterAutoscaler.
	Tainted bool
	// Ready says that its Ready condition is True.
	Ready bool
}
