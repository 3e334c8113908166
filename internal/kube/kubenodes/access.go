package kubenodes

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	reviewKind = "SelfSubjectAccessReview"
	reviewPath = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
)

// accessReview is the part of a SelfSubjectAccessReview that Check needs.
type accessReview struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Attributes struct {
			Verb     string `json:"verb"`
			Resource string `json:"resource"`
		} `json:"resourceAttributes"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status,omitzero"`
}

// Check implements cloud.Nodes. It asks the authorizer, which knows nothing of admission policies.
func (c *Client) Check(ctx context.Context) error {
	var denied []string
	for _, verb := range []string{"get", "delete"} {
		allowed, err := c.allows(ctx, verb, resource)
		if err != nil {
			return fmt.Errorf("checking access to Nodes: %w", err)
		}
		if !allowed {
			denied = append(denied, verb)
		}
	}
	if len(denied) > 0 {
		return fmt.Errorf("%w: Kubernetes does not let scaleshim %s nodes: %s", cloud.ErrDenied, strings.Join(denied, " or "), roleRemedy)
	}
	return nil
}

func (c *Client) allows(ctx context.Context, verb, resource string) (bool, error) {
	api, err := c.connect()
	if err != nil {
		return false, err
	}
	question := accessReview{APIVersion: "authorization.k8s.io/v1", Kind: reviewKind}
	question.Spec.Attributes.Verb, question.Spec.Attributes.Resource = verb, resource
	body, err := json.Marshal(question)
	if err != nil {
		return false, err
	}
	var answer accessReview
	if err := decode(withJSON(api.Post().AbsPath(reviewPath), body).Do(ctx), &answer); err != nil {
		return false, explain(err, "create selfsubjectaccessreviews", "bind its account to the ClusterRole system:basic-user")
	}
	if answer.Kind != reviewKind {
		return false, errStrangeReply
	}
	return answer.Status.Allowed, nil
}
