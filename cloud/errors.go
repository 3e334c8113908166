package cloud

import (
	"errors"
	"fmt"
	"time"
)

// Errors that callers act on. Backends wrap them with the group, the operation
// and what to do about it.
var (
	// ErrNotFound means that the group, machine or machine size does not exist.
	ErrNotFound = errors.New("not found")
	// ErrUnsupported means that the group exists but cannot be served safely.
	ErrUnsupported = errors.New("not supported")
	// ErrDenied means that a permission is missing. The message names it.
	ErrDenied = errors.New("permission denied")
	// ErrRefused means that the cloud considered a write and turned it down, for a
	// reason that none of the others covers. Asking again soon would not help.
	ErrRefused = errors.New("refused")
	// ErrThrottled means that the request had no effect and may work later.
	ErrThrottled = errors.New("throttled")
	// ErrConflict means that the request had no effect because the group had
	// changed or was busy. It may work after a fresh read.
	ErrConflict = errors.New("conflict")
	// ErrAmbiguous means that a write may or may not have taken effect.
	ErrAmbiguous = errors.New("outcome unknown")
)

// Error lets a write return the Failure with which the cloud turned it down.
func (f *Failure) Error() string { return f.Code + ": " + f.Message }

// ThrottledError is an ErrThrottled that says how long it will last.
type ThrottledError struct {
	// Until is on our clock.
	Until time.Time
}

func (e ThrottledError) Error() string {
	return fmt.Sprintf("%v: the cloud asked for no such call in the next %v", ErrThrottled, time.Until(e.Until).Round(time.Second))
}

// Unwrap returns ErrThrottled.
func (ThrottledError) Unwrap() error { return ErrThrottled }
