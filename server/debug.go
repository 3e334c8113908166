package server

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/proto/debug"
)

const (
	// maxStatusInstances keeps one group's status inside a gRPC reply, and
	// maxStatusText, which the groups share, that of them all.
	maxStatusInstances = 2000
	maxStatusText      = 2 << 20
)

// debugger is the Debug service.
type debugger struct {
	debug.UnimplementedDebugServer
	debug.UnimplementedRecordsServer
	fleet       *fleet.Fleet
	commandLine *CommandLine
}

func (d *debugger) Flags(context.Context, *debug.FlagsRequest) (*debug.FlagsResponse, error) {
	if d.commandLine == nil {
		return nil, status.Error(codes.Unimplemented, "this server was not started by scaleshim serve, so it has no flags to give")
	}
	return &debug.FlagsResponse{Flags: d.commandLine.Flags}, nil
}

func (d *debugger) Status(_ context.Context, request *debug.StatusRequest) (*debug.StatusResponse, error) {
	overview := d.fleet.Overview()
	response := &debug.StatusResponse{
		CloudProvider: d.fleet.Traits().Name, ReadOnly: overview.ReadOnly, Findings: describeFindings(overview.Findings, maxErrorText),
		Time: timestamp(time.Now()), AutoscalerLastCall: timestamp(overview.CalledAt), ClusterHealth: describeHealth(overview.Health),
	}
	response.NotesOwner = text.Clip(overview.NotesOwner, maxEcho)
	if id := request.GetId(); id != "" {
		status, entries, err := d.fleet.GroupStatus(id)
		if err != nil {
			return nil, groupStatus("describing", id, err)
		}
		group := describeGroup(status, maxStatusText/8)
		for _, entry := range entries[:min(len(entries), maxStatusInstances)] {
			group.Instances = append(group.Instances, describeInstance(entry))
		}
		group.Template = describeTemplate(d.fleet.TemplateOf(id))
		response.Groups = []*debug.Group{group}
		return response, nil
	}

	status := d.fleet.Status()
	share := maxStatusText / max(1, len(status.Groups)+len(status.LeftOut))
	response.ListError = text.Clip(status.ListError, maxErrorText)
	for _, source := range status.Sources {
		response.Sources = append(response.Sources, describeSource(source))
	}
	for _, group := range status.Groups {
		response.Groups = append(response.Groups, describeGroup(group, share))
	}
	for _, group := range status.LeftOut {
		response.LeftOut = append(response.LeftOut, &debug.LeftOut{Id: group.ID, Reason: text.Clip(group.Reason, share)})
	}
	return response, nil
}

// describeGroup spends at most textBytes on the cloud's and the tags' words.
func describeGroup(status fleet.GroupStatus, textBytes int) *debug.Group {
	group := &debug.Group{
		Id: status.ID, MinSize: size(status.Min), MaxSize: size(status.Max),
		Target: size(status.Target), Desired: size(status.Desired),
		Running: size(status.Running), Booting: size(status.Booting),
		Failed: size(status.Failed), Deleting: size(status.Deleting),
		Parks: status.Parks, Parked: size(status.Parked), Starting: size(status.Starting),
		Placeholders: size(status.Placeholders), WrittenOff: size(status.WrittenOff),
		CannotGrow: string(status.CannotGrow), Paused: status.Pause.String(),
		OwesBackoff: status.OwesBackoff, SnapshotAge: since(status.ReadAt), Price: describePrice(status.Price),
		FailingSince: timestamp(status.Failing.Since), FailureCount: size(status.Failing.Count), EstimatedBackoffEnd: timestamp(status.BackoffEnd),
	}
	share := min(textBytes/(1+2*len(status.Findings)+len(status.FailedWrites)), maxErrorText)
	group.AutoscalerBackoffCode = text.Clip(status.Opinion.Code, share)
	group.LastFailure = describeFailure(status.LastFailure, share)
	if group.LastFailure != nil {
		group.LastFailure.Age = since(status.LastFailureAt)
	}
	for _, write := range status.FailedWrites {
		group.FailedWrites = append(group.FailedWrites, describeEvent(write, share))
	}
	group.Findings = describeFindings(status.Findings, share)
	return group
}

func describeFindings(findings []cloud.Finding, textBytes int) (described []*debug.Finding) {
	for _, finding := range findings {
		described = append(described, &debug.Finding{
			Severity: finding.Severity.String(), Problem: text.Clip(finding.Problem, textBytes), Remedy: text.Clip(finding.Remedy, textBytes),
		})
	}
	return described
}

func describeInstance(entry placeholder.Entry) *debug.Instance {
	instance := &debug.Instance{
		Id: entry.ID, State: string(entry.Phase), Registered: entry.Registered, WaitsFor: entry.WaitsFor, HeldBack: entry.HeldBack,
		Failure: describeFailure(entry.Failure, maxStatusText/maxStatusInstances),
	}
	if !entry.Deadline.IsZero() {
		instance.TimeLeft = durationpb.New(max(0, time.Until(entry.Deadline)).Round(time.Second))
	}
	return instance
}

func describeFailure(failure *cloud.Failure, textBytes int) *debug.Failure {
	if failure == nil {
		return nil
	}
	return &debug.Failure{
		Code: failure.Code, Message: text.Clip(failure.Message, textBytes), OutOfResources: failure.Class == cloud.OutOfResources,
	}
}

func since(t time.Time) *durationpb.Duration { return seconds(time.Since(t)) }
