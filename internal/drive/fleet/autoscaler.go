package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

// Health is whether the autoscaler takes the cluster for healthy enough to scale.
type Health struct {
	mirror.Health
	// Estimated says that the autoscaler's own status cannot be read, so that this goes by its default flags.
	Estimated bool
}

// IsHalted takes nil, which is a health that is not known.
func (h *Health) IsHalted() bool { return h != nil && h.Halted }

func (h *Health) findings() []cloud.Finding {
	if !h.IsHalted() {
		return nil
	}
	problem := fmt.Sprintf("the autoscaler has stopped all scaling, since %d of %d Nodes are unready", h.Unready, h.Nodes)
	if h.Estimated {
		problem += " (an estimate, from its default flags)"
	}
	return []cloud.Finding{{
		Severity: cloud.Error, Problem: problem,
		Remedy: "repair or delete those Nodes, or raise the autoscaler's --max-total-unready-percentage",
	}}
}

// autoscalerStatus is nil unless the autoscaler's own status can be read. It may still be about other groups.
func (c *cluster) autoscalerStatus(now time.Time) *mirror.AutoscalerStatus {
	if c.mirror == nil || c.isOthers.Load() {
		return nil
	}
	return c.mirror.AutoscalerStatus(now)
}

// judgeHealth returns nil if there is nothing to go by.
func (f *Fleet) judgeHealth(now time.Time) *Health {
	if status := f.cluster.autoscalerStatus(now); status != nil {
		isNamed := func(d *driver) bool {
			_, named := status.Groups[d.id]
			return named
		}
		// A cluster can have several autoscalers, each with its own groups and limits.
		if slices.ContainsFunc(f.all(), isNamed) {
			return &Health{Health: status.Health}
		}
	}
	view, err := f.cluster.view()
	if err != nil {
		return nil
	}
	return &Health{Health: view.EstimateHealth(now), Estimated: true}
}

// autoscalersOpinion is what the autoscaler's own status says of the group, and when it did. It is zero if the
// status does not name the group.
func (d *driver) autoscalersOpinion(now time.Time) (opinion mirror.GroupStatus, at time.Time) {
	if status := d.fleet.cluster.autoscalerStatus(now); status != nil {
		return status.Groups[d.id], status.At
	}
	return opinion, at
}

// addAutoscalersOpinion lets the autoscaler's own word replace the estimate of its backoff. It runs under locked.
func (d *driver) addAutoscalersOpinion(now time.Time, status *GroupStatus) {
	opinion, at := d.autoscalersOpinion(now)
	status.Opinion = opinion
	status.ClusterHalted = d.fleet.cluster.health.Load().IsHalted()
	// A status from before the failure says nothing of its backoff.
	if opinion.State == mirror.Idle && at.After(status.BackoffStart) {
		status.BackoffEnd = time.Time{}
	}
}
