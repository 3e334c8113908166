package kubeview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

const (
	// DefaultStatus and defaultNamespace are the defaults of the autoscaler's --status-config-map-name and --namespace.
	DefaultStatus    = "cluster-autoscaler-status"
	defaultNamespace = "kube-system"
	// statusEvery is half of the default scan interval. The usual role may get the ConfigMap, but not watch it.
	statusEvery = 5 * time.Second
	// statusTime is how the autoscaler writes the time of its loop.
	statusTime = "2006-01-02 15:04:05.999999999 -0700"
)

// ParseStatusName returns the places in which to look for the status that is given as [NAMESPACE/]NAME. The
// official chart keeps it in the pod's own namespace.
func ParseStatusName(given, podNamespace string) (places []types.NamespacedName, err error) {
	name := given
	namespaces := slices.Compact([]string{cmp.Or(podNamespace, defaultNamespace), defaultNamespace})
	if namespace, rest, hasNamespace := strings.Cut(given, "/"); hasNamespace {
		name = rest
		namespaces = []string{namespace}
	}
	if len(validation.IsDNS1123Label(namespaces[0]))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%.100q names no ConfigMap: give NAME or NAMESPACE/NAME", given)
	}
	for _, namespace := range namespaces {
		places = append(places, types.NamespacedName{Namespace: namespace, Name: name})
	}
	return places, nil
}

// followStatus also tells whether the API server answers.
func (c *Cluster) followStatus(ctx context.Context, m *mirror.Mirror) {
	parsed := ""
	for ctx.Err() == nil {
		text, err := c.readStatus(ctx)
		m.SetErr(mirror.Server, err)
		if err == nil && text != parsed {
			m.SetAutoscalerStatus(parseStatus(text))
			parsed = text
		}
		_ = wait.Sleep(ctx, statusEvery) // The loop's condition sees the same.
	}
}

// readStatus returns no text and no error if there is no status that we may read.
func (c *Cluster) readStatus(ctx context.Context) (text string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timers.Call)
	defer cancel()
	for _, place := range c.statuses {
		var configMap corev1.ConfigMap
		err := c.core.Get().Namespace(place.Namespace).Resource("configmaps").Name(place.Name).Do(ctx).Into(&configMap)
		switch {
		case err == nil:
			return configMap.Data["status"], nil
		case !isAbsent(err):
			return "", fmt.Errorf("asking the API server: %w", err)
		}
	}
	return "", nil
}

// statusDocument is the part of the status that is used.
type statusDocument struct {
	Time        string
	ClusterWide struct {
		Health struct {
			Status     string
			NodeCounts struct {
				Registered struct {
					Total   int
					Unready struct{ Total int }
				}
			}
		}
	}
	NodeGroups []struct {
		Name    string
		ScaleUp struct {
			Status      string
			BackoffInfo struct{ ErrorCode string }
		}
	}
}

var groupStates = map[string]mirror.GroupState{
	"InProgress": mirror.Growing, "Unhealthy": mirror.Unhealthy, "Backoff": mirror.BackedOff, "NoActivity": mirror.Idle,
}

// parseStatus returns nil for text that is no status. scaleshim then estimates.
func parseStatus(text string) *mirror.AutoscalerStatus {
	var document statusDocument
	if yaml.Unmarshal([]byte(text), &document) != nil {
		return nil
	}
	// The name of the zone follows the offset, and adds nothing.
	at, err := time.Parse(statusTime, document.Time[:max(0, strings.LastIndexByte(document.Time, ' '))])
	if err != nil {
		return nil
	}
	health := document.ClusterWide.Health
	nodes := health.NodeCounts.Registered
	status := &mirror.AutoscalerStatus{
		At:     at,
		Health: mirror.Health{Halted: health.Status == "Unhealthy", Nodes: nodes.Total, Unready: nodes.Unready.Total},
		Groups: make(map[string]mirror.GroupStatus, len(document.NodeGroups)),
	}
	for _, group := range document.NodeGroups {
		status.Groups[group.Name] = mirror.GroupStatus{State: groupStates[group.ScaleUp.Status], Code: group.ScaleUp.BackoffInfo.ErrorCode}
	}
	return status
}
