package awsapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// MaxText bounds any text of AWS's that we keep, in bytes.
const MaxText = 1024

// ErrCredentials means that a call had no effect, for want of them.
var ErrCredentials = errors.New("no valid credentials")

var (
	deniedCodes = []string{"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
	// The messages that go with these may quote the request, session token and all.
	credentialCodes = []string{
		"AuthFailure", "ExpiredToken", "ExpiredTokenException", "IncompleteSignature", "InvalidClientTokenId",
		"InvalidSignatureException", "SignatureDoesNotMatch", "UnrecognizedClientException",
	}
)

// NoResult is for a reply that has no list at all. Taken for an empty one, it would say
// that everything has gone.
func NoResult(a Action) error { return &Error{action: a, detail: "the reply has no result"} }

// CredentialsRemedy goes with ErrCredentials.
const CredentialsRemedy = "check the pod's IAM role (IRSA or Pod Identity) or the AWS_* variables"

// Error is a failed call. Its text has no request ID, so that it stays the
// same while the cause does.
type Error struct {
	action Action
	// kind is the sentinel that callers act on, or nil.
	kind error
	// Code is AWS's, or empty if AWS did not answer.
	Code   string
	detail string
	// refused says that AWS answered, and found fault with the request itself.
	refused bool
}

func (e *Error) Error() string {
	if e.kind == nil {
		return fmt.Sprintf("%s: %s", e.action, e.detail)
	}
	return fmt.Sprintf("%s: %v: %s", e.action, e.kind, e.detail)
}

func (e *Error) Unwrap() error { return e.kind }

// Is makes a refusal of no other kind a cloud.ErrRefused.
func (e *Error) Is(target error) bool {
	return target == cloud.ErrRefused && e.refused && e.kind == nil
}

// explain sorts an error of the SDK. A write counts as having had no effect only
// if it was never sent or AWS turned it down.
func explain(a Action, sent bool, err error) *Error {
	e := &Error{action: a, detail: summarize(err)}
	api, answered := errors.AsType[smithy.APIError](err)
	dial, dialled := errors.AsType[*net.OpError](err)
	switch {
	case !sent && contextError(err) == nil:
		e.kind, e.detail = ErrCredentials, e.detail+"; "+CredentialsRemedy
	case !sent:
		e.kind = contextError(err)
	case answered:
		e.sortAnswer(api, err)
	case dialled && dial.Op == "dial":
		e.kind, e.detail = cloud.ErrUnreachable, e.detail+"; check the region and the route to its endpoint"
	case a.write:
		e.kind = cloud.ErrAmbiguous
	default:
		e.kind = contextError(err)
	}
	return e
}

func (e *Error) sortAnswer(api smithy.APIError, err error) {
	e.Code, e.refused = api.ErrorCode(), isRefusal(err) && !isThrottle(err)
	message := strings.ToLower(api.ErrorMessage())
	switch {
	case isThrottle(err):
		e.kind, e.detail = cloud.ErrThrottled, e.detail+"; if this lasts, lower --call-budget"
	case slices.Contains(deniedCodes, e.Code):
		e.kind, e.detail = cloud.ErrDenied, fmt.Sprintf("allow %s in the IAM policy (%s)", e.action, e.detail)
	case slices.Contains(credentialCodes, e.Code):
		e.kind, e.detail = ErrCredentials, text.Clip(e.Code, MaxText)+"; "+CredentialsRemedy
	case e.Code == "ResourceContention":
		e.kind = cloud.ErrConflict
	case e.action.write && !e.refused:
		e.kind = cloud.ErrAmbiguous
	case strings.Contains(e.Code, "NotFound"), e.Code == "InvalidInstanceType", e.Code == "InvalidAMIID.Unavailable":
		e.kind = cloud.ErrNotFound
	case e.Code == "ScalingActivityInProgress" && e.action == SetDesiredCapacity:
		// Not so for a termination: a launch hook can hold an instance for hours,
		// and the autoscaler must not be kept asking for that long.
		e.kind = cloud.ErrConflict
	case e.Code != "ValidationError":
	case strings.Contains(message, "not found"):
		e.kind = cloud.ErrNotFound
	case text.ContainsAny(message, "above max value", "below min value", "min size constraint"):
		// We kept to the bounds that we read, so the group has changed since.
		e.kind = cloud.ErrConflict
	}
}

func isThrottle(err error) bool {
	return err != nil && retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// isRefusal reports whether the reply says that the request was not carried out.
func isRefusal(err error) bool {
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return false
	}
	status := reply.HTTPStatusCode()
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError && status != http.StatusRequestTimeout
}

func contextError(err error) error {
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, cause) {
			return cause
		}
	}
	return nil
}

// summarize leaves out the SDK's wrapping, and whatever may hold a secret.
func summarize(err error) string {
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return "the profile's credential_process failed" // Its error may quote its output.
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		message, _, _ := strings.Cut(api.ErrorMessage(), "\n")
		message, _, _ = strings.Cut(message, " Encoded authorization failure message")
		return text.Clip(api.ErrorCode()+": "+message, MaxText)
	}
	if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return text.Clip(send.Err.Error(), MaxText)
	}
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		err = operation.Err
	}
	return text.Clip(err.Error(), MaxText)
}

// IsPermanent reports whether asking again would get the same answer.
func IsPermanent(err error) bool {
	return errors.Is(err, cloud.ErrDenied) || errors.Is(err, cloud.ErrNotFound)
}

// WasRefused reports whether AWS turned a call down for what it asked.
func WasRefused(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.refused
}
