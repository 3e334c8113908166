package armapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// AzureError is the error object of a reply or of an operation.
type AzureError struct {
	Code    string       `json:"code"`
	Message string       `json:"message"`
	Target  string       `json:"target"`
	Details []AzureError `json:"details"`
}

// cause looks through the errors that only say that something inside them failed.
func (e AzureError) cause() AzureError {
	if classify(e) == cloud.OutOfResources {
		return e
	}
	for _, detail := range e.Details {
		if inner := detail.cause(); classify(inner) == cloud.OutOfResources {
			return inner
		}
	}
	switch e.Code {
	case "", "ResourceOperationFailure", "ResourceDeploymentFailure", "DeploymentFailed", "MultipleErrorsOccurred":
		if len(e.Details) > 0 {
			return e.Details[0].cause()
		}
	}
	return e
}

// classify must not be given a throttling reply, which shares its code with quota.
func classify(e AzureError) cloud.Class {
	switch strings.ToLower(e.Code) {
	case "allocationfailed", "zonalallocationfailed",
		"overconstrainedallocationrequest", "overconstrainedzonalallocationrequest",
		"skunotavailable", "quotaexceeded", "subnetisfull", "insufficientsubnetsize", "publicipcountlimitreached":
		return cloud.OutOfResources
	case "operationnotallowed":
		if text.ContainsAny(strings.ToLower(e.Message), "quota", "exceeds the total limit") {
			return cloud.OutOfResources
		}
	}
	return cloud.Other
}

// Failure leaves ID and Started to the caller.
func (e AzureError) Failure() *cloud.Failure {
	cause := e.cause()
	return &cloud.Failure{
		Code:    cmp.Or(text.OneLine(cause.Code), "ProvisioningFailed"),
		Message: cmp.Or(text.OneLine(cause.Message), "Azure gives no reason: see the scale set's activity log"),
		Class:   classify(cause),
	}
}

// ReplyError is a reply with a status other than success.
type ReplyError struct {
	status int
	Body   AzureError
	// permission is the one that the call needs.
	permission string
}

func newReplyError(reply *http.Response, permission string) *ReplyError {
	// A throttling reply may lack the wrapper, and one from a proxy is not JSON.
	var body struct {
		AzureError
		Wrapped *AzureError `json:"error"`
	}
	if payload, err := runtime.Payload(reply); err == nil && json.Unmarshal(payload, &body) == nil && body.Wrapped != nil {
		body.AzureError = *body.Wrapped
	}
	e := &ReplyError{status: reply.StatusCode, Body: body.AzureError, permission: permission}
	if e.Body.Code == "" && len(e.Body.Details) == 0 {
		e.Body.Code = fmt.Sprintf("HTTP%d", e.status)
		e.Body.Message = cmp.Or(e.Body.Message, http.StatusText(e.status))
	}
	return e
}

func (e *ReplyError) Error() string {
	reason := e.Body.Failure().Error()
	switch kind := e.kind(); {
	case e.status == http.StatusForbidden && e.Body.Code == "AuthorizationFailed":
		return fmt.Sprintf("%v: grant the identity %s (%s)", kind, e.permission, reason)
	case kind != nil:
		return fmt.Sprintf("%v (%s)", kind, reason)
	}
	return reason
}

// Unwrap gives the error of package cloud that the reply amounts to, and its
// Failure if Azure considered the request and turned it down.
func (e *ReplyError) Unwrap() []error {
	switch kind := e.kind(); {
	case e.status == http.StatusForbidden:
		return []error{kind, e.Body.Failure()}
	case kind != nil:
		return []error{kind}
	case e.Conclusive():
		return []error{e.Body.Failure()}
	}
	return nil
}

func (e *ReplyError) kind() error {
	switch e.status {
	case http.StatusTooManyRequests:
		return cloud.ErrThrottled
	case http.StatusForbidden:
		return cloud.ErrDenied
	case http.StatusPreconditionFailed:
		return cloud.ErrConflict
	case http.StatusConflict:
		switch e.Body.Code {
		case "Conflict", "ConflictingConcurrentWriteNotAllowed", "AnotherOperationInProgress", "OperationPreempted":
			return cloud.ErrConflict
		}
	case http.StatusNotFound:
		// A proxy's 404, or one about the set's image, does not mean that it has gone.
		switch e.Body.Code {
		case "ResourceNotFound", "ParentResourceNotFound", "ResourceGroupNotFound":
			return cloud.ErrNotFound
		}
	}
	return nil
}

// NamesUnknownVM reports whether a batch was refused for a VM that is not in the set.
func (e *ReplyError) NamesUnknownVM() bool {
	return e.Body.Code == "InvalidParameter" && strings.EqualFold(e.Body.Target, "instanceIds")
}

// NamesCapacity reports whether a write was refused for the capacity that it asked for.
func (e *ReplyError) NamesCapacity() bool { return strings.EqualFold(e.Body.Target, "sku.capacity") }

// Conclusive reports whether the request certainly had no effect.
func (e *ReplyError) Conclusive() bool {
	return e.status >= http.StatusBadRequest && e.status < http.StatusInternalServerError && e.status != http.StatusRequestTimeout
}
