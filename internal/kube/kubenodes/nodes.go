package kubenodes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

// Taint is the key of the taint that the autoscaler puts on a Node before it removes it.
const Taint = mirror.DeletionTaint

const resource = "nodes"

// Get implements cloud.Nodes.
func (c *Client) Get(ctx context.Context, name string) (cloud.Node, error) {
	node, err := c.get(ctx, name)
	if err != nil {
		return cloud.Node{}, fmt.Errorf("reading Node %s: %w", name, err)
	}
	return cloud.Node{
		Name: node.Name, ProviderID: node.Spec.ProviderID, UID: string(node.UID), Version: node.ResourceVersion,
		Tainted: slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == Taint }),
		Ready: slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
			return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
		}),
	}, nil
}

func (c *Client) get(ctx context.Context, name string) (*corev1.Node, error) {
	api, err := c.connect()
	if err != nil {
		return nil, err
	}
	var node corev1.Node
	switch err := decode(api.Get().Resource(resource).Name(name).Do(ctx), &node); {
	case isGone(err, name):
		return nil, cloud.ErrNotFound
	case err != nil:
		return nil, explain(err, "get nodes", roleRemedy)
	case node.Kind != "Node" || node.Name != name:
		return nil, errStrangeReply
	}
	return &node, nil
}

// Delete implements cloud.Nodes. A Node that a finalizer keeps has not gone, so that is an error.
func (c *Client) Delete(ctx context.Context, node cloud.Node) error {
	if err := c.delete(ctx, node); err != nil {
		return fmt.Errorf("deleting Node %s: %w", node.Name, err)
	}
	return nil
}

func (c *Client) delete(ctx context.Context, node cloud.Node) error {
	if node.UID == "" || node.Version == "" {
		return errors.New("its UID or resource version is unknown, so another Node of that name could be deleted")
	}
	api, err := c.connect()
	if err != nil {
		return err
	}
	options, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:      metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions: &metav1.Preconditions{UID: new(types.UID(node.UID)), ResourceVersion: &node.Version},
	})
	if err != nil {
		return err
	}
	// The reply is a Status or the Node.
	var reply metav1.PartialObjectMetadata
	switch err := decode(withJSON(api.Delete().Resource(resource).Name(node.Name), options).Do(ctx), &reply); {
	case isGone(err, node.Name):
	case err != nil:
		return explain(err, "delete nodes", roleRemedy+", whose policy allows only Nodes with the taint "+Taint)
	case reply.Kind != "Status" && reply.Kind != "Node":
		return errStrangeReply
	case len(reply.Finalizers) > 0:
		return fmt.Errorf("it stays until its finalizers are removed: %s", strings.Join(reply.Finalizers, ", "))
	}
	return nil
}
