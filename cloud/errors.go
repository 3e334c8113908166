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
	// ErrDeselected means that a reply shows the group, and shows that it is not ours to scale.
	ErrDeselected = errors.New("no longer selected")
	// ErrUnsupported means that the group exists but cannot be served safely.
	ErrUnsupported = errors.New("not supported")
	// ErrDenied means that a permission is missing. The message names it.
	ErrDenied = errors.New("permission denied")
	// ErrRefused means that the cloud considered a write and turned it down, for a
	// reason that none of the others covers. Asking again soon would not help.
	ErrRefused = errors.New("refused")
	// ErrThrottled means that the request had no effect and may work later.
	ErrThrottled = errors.New("throttled")
	// ErrUnreachable means that the request was never sent, for want of a connection.
	ErrUnreachable = errors.New("cannot connect")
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

// TooLargeError is the refusal of a whole increase, of which the cloud might grant a part: it is
// past a quota, a subnet or a limit of the group.
type TooLargeError struct {
	// Err wraps the cloud's Failure.
	Err error
	// Excess is by how many units the size was too large, or zero if the cloud does not say.
	Excess int
}

func (e TooLargeError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e TooLargeError) Unwrap() error { return e.Err }

// NotInServiceError names the machines that the cloud would not protect.
type NotInServiceError struct{ ProviderIDs []string }

func (e NotInServiceError) Error() string {
	return fmt.Sprintf("%d machines are not in service", len(e.ProviderIDs))
}

// MayPass reports whether a call had no effect, and the next may do better.
func MayPass(err error) bool {
	return !errors.Is(err, ErrAmbiguous) && (errors.Is(err, ErrThrottled) || errors.Is(err, ErrConflict) || errors.Is(err, ErrUnreachable))
}

// WasSent reports whether a write has taken effect, or may have.
func WasSent(err error) bool { return err == nil || errors.Is(err, ErrAmbiguous) }

// IsRefusal reports whether the cloud considered a write and turned it down. Any other
// error, such as a connection that failed, says nothing about the next attempt.
func IsRefusal(err error) bool {
	_, hasReason := errors.AsType[*Failure](err)
	return hasReason || errors.Is(err, ErrRefused) || errors.Is(err, ErrDenied) || errors.Is(err, ErrUnsupported)
}

// The codes of the failures that scaleshim reports itself, where the cloud gives no reason.
const (
	// LaunchTimeout is on a placeholder for which no machine came.
	LaunchTimeout = "LaunchTimeout"
	// RegistrationTimeout is on a machine for which no Node came.
	RegistrationTimeout = "RegistrationTimeout"
	// NodeNotUsable is for a machine whose Node did not become Ready, or did not offer a device. No instance is listed with it.
	NodeNotUsable = "NodeNotUsable"
	// CapacityWithdrawn is on a placeholder that the cloud's size no longer has room for.
	CapacityWithdrawn = "CapacityWithdrawn"
	// MachinesLost is on a placeholder whose machines keep ending before they join.
	MachinesLost = "MachinesLost"
	// StartCancelled is on a placeholder whose parked machine stayed off.
	StartCancelled = "StartCancelled"
	// LaunchSuspended is for an increase of a group that is Frozen.
	LaunchSuspended = "LaunchSuspended"
	// PermissionDenied is what pods are told of an increase that met ErrDenied.
	PermissionDenied = "PermissionDenied"
	// WriteFailed is on a placeholder whose increase failed after it had been answered.
	WriteFailed = "WriteFailed"
)
