package server

import (
	"context"
	"fmt"

	"github.com/scaleshim/scaleshim/internal/core/fit"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// maxMisfits for a group are enough to go on with. A pod can have any number.
const maxMisfits = 8

func (d *debugger) Why(_ context.Context, request *debug.WhyRequest) (*debug.WhyResponse, error) {
	if request.GetName() == "" {
		return nil, statusOf(invalid("it names no pod"))
	}
	why, err := d.fleet.Why(request.GetNamespace(), request.GetName())
	if err != nil {
		return nil, statusOf(fmt.Errorf("explaining the pod %q: %w", text.Clip(request.GetName(), maxEcho), err))
	}
	response := &debug.WhyResponse{
		Namespace: why.Pod.Namespace, Name: why.Pod.Name, Ignored: why.Pod.Ignored,
		NotJudged: fit.NotJudged, UsedAndNotJudged: why.Pod.Unjudged, ClusterHealth: describeHealth(why.Health),
		Remarks: why.Remarks,
	}
	share := maxStatusText / max(1, len(why.Groups)) / (maxMisfits + 1)
	for _, group := range why.Groups {
		response.Groups = append(response.Groups, describeFit(group, min(share, maxErrorText)))
	}
	for _, group := range why.LeftOut {
		response.Groups = append(response.Groups, &debug.GroupFit{Id: group.ID, Fits: "unknown", CannotGrow: string(report.LeftOut)})
	}
	return response, nil
}

func describeFit(group fleet.GroupFit, textBytes int) *debug.GroupFit {
	described := &debug.GroupFit{
		Id: group.ID, Fits: "yes", CannotGrow: string(group.CannotGrow), Upcoming: size(group.Booting + group.Placeholders),
	}
	switch {
	case !group.HasTemplate:
		described.Fits = "unknown"
	case len(group.Misfits) > 0:
		described.Fits = "no"
	}
	for _, misfit := range group.Misfits[:min(len(group.Misfits), maxMisfits)] {
		described.Misfits = append(described.Misfits, text.Clip(misfit, textBytes))
	}
	// A failure that is over explains nothing.
	if group.LastFailure != nil && (group.Failing.Count > 0 || group.CannotGrow == report.BackedOff) {
		described.Failure = describeFailure(group.LastFailure, textBytes)
		described.Failure.Age = since(group.LastFailureAt)
	}
	return described
}

func describeHealth(health *fleet.Health) *debug.ClusterHealth {
	if health == nil {
		return nil
	}
	return &debug.ClusterHealth{Halted: health.Halted, Nodes: size(health.Nodes), Unready: size(health.Unready), Estimated: health.Estimated}
}
