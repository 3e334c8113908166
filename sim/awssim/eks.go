package awssim

import (
	"encoding/json"
	"net/http"
	"strings"
)

// Nodegroup is an EKS managed node group. A group belongs to it through the
// tags eks:cluster-name and eks:nodegroup-name.
type Nodegroup struct {
	Cluster      string            `json:"clusterName"`
	Name         string            `json:"nodegroupName"`
	Version      string            `json:"version,omitempty"`
	AMIType      string            `json:"amiType,omitempty"`
	CapacityType string            `json:"capacityType,omitempty"`
	DiskGiB      int               `json:"diskSize,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []Taint           `json:"taints,omitempty"`
	Tags         map[string]string `json:"tags,omitempty"`
	// Source is the user's launch template, of which EKS gives the group a copy.
	Source SourceTemplate `json:"launchTemplate,omitzero"`
}

// SourceTemplate is a version of a launch template.
type SourceTemplate struct {
	ID      string `json:"id"`
	Version string `json:"version"`
}

// Taint has its effect in EKS's spelling, such as NO_SCHEDULE.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

type nodegroupKey struct {
	cluster, name string
}

// PutNodegroup adds or replaces a managed node group.
func (c *Cloud) PutNodegroup(ng Nodegroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodegroups[nodegroupKey{ng.Cluster, ng.Name}] = ng
}

func (c *Cloud) describeNodegroup(r *request) *apiError {
	cluster, name, _ := strings.Cut(strings.TrimPrefix(r.path, "/clusters/"), "/node-groups/")
	ng, exists := c.nodegroups[nodegroupKey{cluster, name}]
	if !exists {
		return &apiError{http.StatusNotFound, "ResourceNotFoundException", "No node group found for name: " + name + "."}
	}
	reply := struct {
		Nodegroup Nodegroup `json:"nodegroup"`
	}{ng}
	if json.NewEncoder(&r.out).Encode(reply) != nil {
		return serverError
	}
	return nil
}
