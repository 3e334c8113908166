package kubenodes

import (
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/scaleshim/scaleshim/cloud"
)

const roleRemedy = "apply deploy/parking.yaml, set the chart's scaleshim.parking, or run scaleshim inject --parking"

var errStrangeReply = errors.New("the reply is not the API server's: check the cluster's address, and any proxy on the way")

func withJSON(request *rest.Request, body []byte) *rest.Request {
	return request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
}

func decode(result rest.Result, into any) error {
	body, err := result.Raw()
	if err != nil {
		// Unlike Raw, this reads the server's own Status.
		return result.Error()
	}
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("%w (%w)", errStrangeReply, err)
	}
	return nil
}

// isGone says that the API server itself has no such Node. client-go makes up the same
// Status for any 404, such as a proxy's, and marks that one as unexpected.
func isGone(err error, name string) bool {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	status := failure.Status()
	return status.Reason == metav1.StatusReasonNotFound && status.Details != nil && status.Details.Kind == resource && status.Details.Name == name
}

// explain maps a failure to the errors of cloud. The remedy is for a missing permission.
func explain(err error, permission, remedy string) error {
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w: Kubernetes rejected the credentials with which scaleshim tried to %s (%w): "+
			"check the service account's token, or --kubeconfig", cloud.ErrDenied, permission, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: Kubernetes does not let scaleshim %s (%w): %s", cloud.ErrDenied, permission, err, remedy)
	case apierrors.IsConflict(err):
		return fmt.Errorf("%w: %w", cloud.ErrConflict, err)
	case apierrors.IsTooManyRequests(err):
		return fmt.Errorf("%w: %w", cloud.ErrThrottled, err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w (%w)", errStrangeReply, err)
	}
	return err
}
