package server

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/capacity"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/placeholder"
)

var errInvalid = errors.New("invalid request")

func invalid(reason string) error { return fmt.Errorf("%w: %s", errInvalid, reason) }

// errorCodes is searched in order, so a cause comes before those that it may wrap.
var errorCodes = []struct {
	cause error
	code  codes.Code
}{
	{errInvalid, codes.InvalidArgument},
	{fleet.ErrReadOnly, codes.FailedPrecondition},
	{errReadsOnly, codes.PermissionDenied},
	{fleet.ErrWrongGroup, codes.InvalidArgument},
	{fleet.ErrUnknownGroup, codes.NotFound},
	{fleet.ErrNotReady, codes.Unavailable},
	{fleet.ErrBlind, codes.Unavailable},
	{fleet.ErrSourceDown, codes.Unavailable},
	{fleet.ErrNoView, codes.FailedPrecondition},
	{fleet.ErrUnknownPod, codes.NotFound},
	{fleet.ErrAmbiguousPod, codes.InvalidArgument},
	{fleet.ErrPanicked, codes.Internal},
	// Any other code would end autoscaler 1.30's loop for every group.
	{lookup.ErrNoTemplate, codes.Unimplemented},
	{lookup.ErrNoPrices, codes.Unimplemented},

	{placeholder.ErrPastMaximum, codes.OutOfRange},
	{placeholder.ErrUnknownMachine, codes.NotFound},
	{placeholder.ErrBelowMinimum, codes.FailedPrecondition},
	{placeholder.ErrFrozen, codes.FailedPrecondition},
	{placeholder.ErrNoOpenSlots, codes.FailedPrecondition},
	{placeholder.ErrMayBeWorking, codes.FailedPrecondition},
	{placeholder.ErrForeignGroup, codes.FailedPrecondition},
	{placeholder.ErrUnknownAge, codes.FailedPrecondition},
	{group.ErrPaused, codes.FailedPrecondition},
	{capacity.ErrPastLimit, codes.OutOfRange},

	{cloud.ErrAmbiguous, codes.Unknown},
	{cloud.ErrNotFound, codes.NotFound},
	{cloud.ErrDeselected, codes.NotFound},
	{cloud.ErrDenied, codes.PermissionDenied},
	{cloud.ErrUnsupported, codes.FailedPrecondition},
	{cloud.ErrConflict, codes.Aborted},
	{cloud.ErrThrottled, codes.Unavailable},
	{context.Canceled, codes.Canceled},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
}

func codeOf(err error) codes.Code {
	for _, known := range errorCodes {
		if errors.Is(err, known.cause) {
			return known.code
		}
	}
	switch failure, refused := errors.AsType[*cloud.Failure](err); {
	case !refused:
		return codes.Unavailable
	case failure.Class == cloud.OutOfResources:
		return codes.ResourceExhausted
	}
	return codes.FailedPrecondition
}

// statusOf turns an error, which must not be nil, into what the caller is sent.
func statusOf(err error) error {
	return status.Error(codeOf(err), text.Clip(err.Error(), maxErrorText))
}

// groupStatus names the operation and the group. The autoscaler puts the text in
// the events of pending pods.
func groupStatus(operation, group string, err error) error {
	return statusOf(fmt.Errorf("%s %q: %w", operation, text.Clip(group, maxEcho), err))
}
