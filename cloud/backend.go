// Package cloud is the seam between scaleshim's rules and a cloud's API.
//
// A Backend reports what it sees and does what it is told. Reporting takes judgement: it infers
// from the cloud's own records which launch has failed and why, which machines have left, and
// whether a listing may lack one (Group.Shrinkable). It never chooses a write, or what the
// autoscaler is shown: scaleshim's core does that, once, for every cloud.
package cloud

import (
	"context"
	"time"
)

// Backend is one cloud. Its methods are called concurrently, but Resize and
// Delete never overlap for one group, and no other method may write. Callers do not modify returned values,
// and a backend must not modify them after it has returned them.
type Backend interface {
	// Traits returns constants and makes no call.
	Traits() Traits

	// List discovers and reads every group, within the call budget. An error
	// means that the set of groups is unknown; trouble with one group goes in
	// its Reading. A group that several Lists in a row omit is no longer served.
	// Parts may come from a cache, but are never older than the last Read.
	List(ctx context.Context) ([]Reading, error)

	// Read reads groups that List has returned, bypassing any cache. It returns
	// one Reading for each ID, in the same order.
	Read(ctx context.Context, purpose Purpose, ids []string) []Reading

	// Resize sets the desired size of a group that was just read, in units, and returns
	// once the cloud has accepted. It returns ErrConflict if the cloud can tell
	// that the group changed after that read. A request is sent again only if it
	// certainly had no effect; when in doubt the error is ErrAmbiguous.
	Resize(ctx context.Context, group Group, size int) error

	// Delete ends machines of a group that was just read, and returns once the
	// cloud has accepted, with one result for each removal, in the same order.
	// The retry rule is that of Resize. If the cloud accepts and then drops the
	// request, later readings say so in Machine.DeleteDropped.
	Delete(ctx context.Context, group Group, removals []Removal) []RemovalResult

	// Shape describes the machine that the group would launch next. It runs in
	// the background and may be slow. With an error it still returns whatever it
	// learned, so that resource tags can stand in for a denied lookup.
	Shape(ctx context.Context, group Group) (Shape, error)

	// Examine checks the identity and each read permission. It never writes.
	Examine(ctx context.Context) []Finding
}

// Protector is a Backend that can keep the cloud from picking certain machines in a
// scale-in. Two calls of Protect never overlap for one group, but a slow one may outlast
// the start of a Resize or a Delete.
type Protector interface {
	// Protect sets or clears the flags of machines. The retry rule is that of Resize. If it
	// has set all but those of machines that are not in service, the error is a
	// NotInServiceError.
	Protect(ctx context.Context, group Group, machines []Machine, on bool) error
}

// Traits are a backend's constants.
type Traits struct {
	// Name is the value of --cloud-provider.
	Name string
	// GPULabel marks nodes that have a GPU, and GPUTypes are its known values.
	GPULabel string
	GPUTypes []string
	// ListEvery is the pause between two calls of List.
	ListEvery time.Duration
	// PollEvery is the usual time between the starts of two polls of a group that
	// has capacity in flight. One may come early, to share a call with others.
	PollEvery time.Duration
	// StaleFor is how long after a write a read may still show the state before
	// it. It is zero for a cloud whose reads follow its writes.
	StaleFor time.Duration
	// TriesOnce says that the cloud works by operations. It works on a gap only during one, which
	// each increase starts anew. It lowers the size for a deleted machine by itself, and ends
	// machines as soon as the size is below them.
	// ListingLag is how long after an operation a reading may still lack its effects.
	TriesOnce  bool
	ListingLag time.Duration
	// DeleteBatch and ProtectBatch are the most machines that Delete and Protect can send at
	// once. Zero means any number.
	DeleteBatch, ProtectBatch int
}

// Purpose tells a backend how urgent and how thorough a Read must be.
type Purpose int

const (
	// Poll follows capacity in flight. It waits for the call budget.
	Poll Purpose = iota
	// Check needs only sizes and machines, now. It goes ahead of the call budget, and may
	// leave out what only the cloud's operations and launches tell.
	Check
	// Grow precedes an increase or a delete. It goes ahead of the call budget, and reports
	// the latest Failure even if no capacity is missing, so that it is known to
	// be older than the increase.
	Grow
	// Shrink precedes lowering the size. It waits for the call budget before it
	// starts. Other purposes may leave Shrinkable unset.
	Shrink
)

// Reading is the outcome of reading one group.
type Reading struct {
	// Group has only its ID set when Err is not nil.
	Group Group
	// Err wraps ErrNotFound, ErrDeselected or ErrUnsupported for a group that cannot be served.
	// Any other error is taken as passing, and the last good state stands.
	Err error
}

// Removal asks for one machine to be ended.
type Removal struct {
	Machine Machine
	// KeepSize asks that the desired size stay as it is, because the group is at
	// the cloud's minimum or the machine is surplus. A cloud that offers no such
	// choice ignores it.
	KeepSize bool
	// Abandoned is closed once nobody waits for the result: the autoscaler has
	// untainted the node by then, and pods may be moving back in. An attempt that
	// is under way carries on, but none may start, and the result is
	// context.Canceled. It may be nil.
	Abandoned <-chan struct{}
}

// Wanted reports whether an attempt to end the machine may still start.
func (r Removal) Wanted() bool {
	select {
	case <-r.Abandoned:
		return false
	default:
		return true
	}
}

// RemovalResult is what became of a Removal.
type RemovalResult struct {
	// Err wraps ErrNotFound if the machine had gone already.
	Err error
	// Lowered says that the desired size fell by the machine's units as the cloud accepted.
	// It is false for a cloud that lowers the size in its own time.
	Lowered bool
}

// Call describes one finished HTTP attempt, for metrics.
type Call struct {
	// Operation comes from a small fixed set, such as "SetDesiredCapacity".
	Operation string
	Duration  time.Duration
	Write     bool
	Failed    bool
	// Throttled implies Failed.
	Throttled bool
}

// Severity ranks a Finding.
type Severity int

// The severities, from harmless to fatal.
const (
	Info Severity = iota
	Warning
	Error
)

// String returns "info", "warning" or "error".
func (s Severity) String() string {
	switch s {
	case Info:
		return "info"
	case Warning:
		return "warning"
	}
	return "error"
}

// Finding is something that an operator should know.
type Finding struct {
	Severity Severity
	// Problem says what was found, in a sentence that stays the same while the
	// cause does, since it is logged once.
	Problem string
	// Remedy says how to fix it. Only Info may leave it empty.
	Remedy string
}
