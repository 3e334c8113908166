package mirror

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// AutoscalerStatus is what the autoscaler has written in its status ConfigMap. It does not change.
type AutoscalerStatus struct {
	// At is the start of the loop that wrote it.
	At     time.Time
	Health Health
	Groups map[string]GroupStatus
}

// Health is the autoscaler's opinion of the whole cluster.
type Health struct {
	// Halted says that it scales nothing, since too many of the Nodes are unready.
	Halted         bool
	Nodes, Unready int
}

// GroupStatus is the autoscaler's opinion of one group.
type GroupStatus struct {
	State GroupState
	// Code is the reason of a backoff.
	Code string
}

// GroupState says whether the autoscaler would grow a group.
type GroupState int

// The states. The autoscaler gives the first that applies, so Growing and Unhealthy can hide a backoff.
const (
	Growing GroupState = iota
	Unhealthy
	BackedOff
	Idle
)

// The defaults of the autoscaler's --ok-total-unready-count and --max-total-unready-percentage.
const (
	toleratedUnready = 3
	toleratedPercent = 45
)

// SetAutoscalerStatus takes nil if there is none that can be read.
func (m *Mirror) SetAutoscalerStatus(status *AutoscalerStatus) { m.status.Store(status) }

// AutoscalerStatus is nil unless an autoscaler has written one lately.
func (m *Mirror) AutoscalerStatus(now time.Time) *AutoscalerStatus {
	status := m.status.Load()
	// Any backoff that an older one shows may be over.
	if status == nil || now.Sub(status.At) > timers.FirstBackoff {
		return nil
	}
	return status
}

// EstimateHealth judges the Nodes as an autoscaler with the default flags would.
func (m *Mirror) EstimateHealth(now time.Time) Health {
	m.mu.RLock()
	defer m.mu.RUnlock()
	health := Health{Nodes: len(m.nodes)}
	for _, node := range m.nodes {
		starting := now.Sub(node.Created) < timers.NodeStartup
		if node.NotReady != "" && !starting && !node.IsBeingDeleted() {
			health.Unready++
		}
	}
	health.Halted = health.Unready > toleratedUnready && health.Unready*100 > health.Nodes*toleratedPercent
	return health
}
