package vmss

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/text"
)

// maxMessage is the most of Azure's text that is kept, in bytes.
const maxMessage = 1024

// azureError is the error object of a reply or of an operation.
type azureError struct {
	Code    string       `json:"code"`
	Message string       `json:"message"`
	Target  string       `json:"target"`
	Details []azureError `json:"details"`
}

// cause looks through the errors that only say that something inside them failed.
func (e azureError) cause() azureError {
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
func classify(e azureError) cloud.Class {
	switch strings.ToLower(e.Code) {
	case "allocationfailed", "zonalallocationfailed",
		"overconstrainedallocationrequest", "overconstrainedzonalallocationrequest",
		"skunotavailable", "quotaexceeded", "subnetisfull", "insufficientsubnetsize":
		return cloud.OutOfResources
	case "operationnotallowed":
		if strings.Contains(strings.ToLower(e.Message), "quota") {
			return cloud.OutOfResources
		}
	}
	return cloud.Other
}

// failure leaves ID and Started to the caller.
func (e azureError) failure() *cloud.Failure {
	cause := e.cause()
	return &cloud.Failure{
		Code:    cmp.Or(oneLine(cause.Code), "ProvisioningFailed"),
		Message: cmp.Or(oneLine(cause.Message), "Azure gives no reason: see the scale set's activity log"),
		Class:   classify(cause),
	}
}

// oneLine returns a short copy of a message that may be long and have line breaks.
func oneLine(message string) string {
	return strings.Join(strings.Fields(text.Clip(message, maxMessage)), " ")
}

// replyError is a reply with a status other than success.
type replyError struct {
	status int
	body   azureError
	// permission is the one that the call needs.
	permission string
}

func newReplyError(reply *http.Response, permission string) *replyError {
	// A throttling reply may lack the wrapper, and one from a proxy is not JSON.
	var body struct {
		azureError
		Wrapped *azureError `json:"error"`
	}
	if payload, err := runtime.Payload(reply); err == nil && json.Unmarshal(payload, &body) == nil && body.Wrapped != nil {
		body.azureError = *body.Wrapped
	}
	e := &replyError{status: reply.StatusCode, body: body.azureError, permission: permission}
	if e.body.Code == "" && len(e.body.Details) == 0 {
		e.body.Code = fmt.Sprintf("HTTP%d", e.status)
		e.body.Message = cmp.Or(e.body.Message, http.StatusText(e.status))
	}
	return e
}

func (e *replyError) Error() string {
	reason := e.body.failure().Error()
	switch kind := e.kind(); {
	case e.status == http.StatusForbidden && e.body.Code == "AuthorizationFailed":
		return fmt.Sprintf("%v: grant the identity %s (%s)", kind, e.permission, reason)
	case kind != nil:
		return fmt.Sprintf("%v (%s)", kind, reason)
	}
	return reason
}

// Unwrap gives the error of package cloud that the reply amounts to, and its
// Failure if Azure considered the request and turned it down.
func (e *replyError) Unwrap() []error {
	switch kind := e.kind(); {
	case e.status == http.StatusForbidden:
		return []error{kind, e.body.failure()}
	case kind != nil:
		return []error{kind}
	case e.conclusive():
		return []error{e.body.failure()}
	}
	return nil
}

func (e *replyError) kind() error {
	switch e.status {
	case http.StatusTooManyRequests:
		return cloud.ErrThrottled
	case http.StatusForbidden:
		return cloud.ErrDenied
	case http.StatusPreconditionFailed:
		return cloud.ErrConflict
	case http.StatusConflict:
		switch e.body.Code {
		case "Conflict", "ConflictingConcurrentWriteNotAllowed", "AnotherOperationInProgress", "OperationPreempted":
			return cloud.ErrConflict
		}
	case http.StatusNotFound:
		// A proxy's 404, or one about the set's image, does not mean that it has gone.
		switch e.body.Code {
		case "ResourceNotFound", "ParentResourceNotFound", "ResourceGroupNotFound":
			return cloud.ErrNotFound
		}
	}
	return nil
}

// namesUnknownVM reports whether a batch was refused for a VM that is not in the set.
func (e *replyError) namesUnknownVM() bool {
	return e.body.Code == "InvalidParameter" && strings.EqualFold(e.body.Target, "instanceIds")
}

// conclusive reports whether the request certainly had no effect.
func (e *replyError) conclusive() bool {
	return e.status >= http.StatusBadRequest && e.status < http.StatusInternalServerError && e.status != http.StatusRequestTimeout
}
