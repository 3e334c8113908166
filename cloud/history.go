package cloud

import (
	"context"
	"time"
)

// Historian is a Backend whose cloud keeps a record of what happened to its groups,
// whoever caused it. Nothing that the autoscaler is told depends on that record.
type Historian interface {
	// History reads the record of groups that List has returned, within the call budget.
	// Both times are on the cloud's clock. If there is too much, the newest part is kept.
	History(ctx context.Context, ids []string, since, now time.Time) (History, error)
	// Recognizes reports whether the failure's class comes from a rule, and is no default.
	Recognizes(failure Failure) bool
}

// History is one reading of the cloud's record.
type History struct {
	// Records are in no order.
	Records []Record
	// Resume is where the next reading must start, so as to miss nothing that is still
	// running or that the cloud has yet to write down.
	Resume time.Time
}

// Record is something that has finished happening to a group.
type Record struct {
	// ID is the same on every reading.
	ID, Group string
	Kind      RecordKind
	// At is on the cloud's clock.
	At time.Time
	// Machine is the cloud's own name for the machine concerned, if there is one.
	Machine string
	// Text says what happened, for all kinds but RecordFailure.
	Text    string
	Failure *Failure
	// Batch says that the record stands for every launch from Failure.Started until At.
	Batch bool
}

// RecordKind says what a Record is.
type RecordKind uint8

// The kinds of record.
const (
	// RecordChange is anything that has no kind of its own.
	RecordChange RecordKind = iota
	// RecordLaunch is a launch that succeeded.
	RecordLaunch
	// RecordFailure is a launch that failed.
	RecordFailure
	// RecordUnexpected is something that the backend has no rule for.
	RecordUnexpected
)

// Covers reports whether a failure from a reading of the group is this one.
func (r Record) Covers(f *Failure) bool {
	return r.Failure.ID == f.ID || r.Batch && !f.Started.Before(r.Failure.Started) && !f.Started.After(r.At)
}

// Unexpected is the finding for something that a real cloud did, and that scaleshim has no
// rule for. The problem should say what scaleshim does about it.
func Unexpected(problem string) Finding {
	return Finding{Severity: Warning, Problem: "unexpected: " + problem, Remedy: "report this line to scaleshim's maintainers"}
}
