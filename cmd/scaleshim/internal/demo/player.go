package demo

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

// The speakers.
const (
	autoscaler = "autoscaler"
	shim       = "scaleshim"
	simulator  = "cloud"
)

type player struct {
	out     io.Writer
	client  pb.CloudProviderClient
	cloud   sim.Cloud
	started time.Time
}

func (p *player) say(speaker, format string, args ...any) {
	fmt.Fprintf(p.out, "%5.1fs  %-10s  %s\n", time.Since(p.started).Seconds(), speaker, fmt.Sprintf(format, args...))
}

func (p *player) stockOut(ctx context.Context) error {
	if err := p.grow(ctx, Preferred); err != nil {
		return err
	}
	failed, err := p.awaitAll(ctx, Preferred, func(s *pb.InstanceStatus) bool { return s.GetErrorInfo() != nil })
	if err != nil {
		return err
	}
	reason := failed[0].GetStatus().GetErrorInfo()
	p.say(shim, "%d instances of %s now carry the cloud's error, %s:", len(failed), Preferred, reason.GetErrorCode())
	p.say(shim, "  %.76s...", reason.GetErrorMessage())

	p.say(autoscaler, "backs off from %s, and deletes the failed instances", Preferred)
	request := &pb.NodeGroupDeleteNodesRequest{Id: Preferred}
	for _, instance := range failed {
		request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{ProviderID: instance.GetId(), Name: instance.GetId()})
	}
	if _, err := p.client.NodeGroupDeleteNodes(ctx, request); err != nil {
		return err
	}
	size, err := p.client.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: Preferred})
	if err == nil {
		p.say(shim, "the target of %s is back at %d", Preferred, size.GetTargetSize())
	}
	return err
}

func (p *player) fallback(ctx context.Context) error {
	if err := p.grow(ctx, Fallback); err != nil {
		return err
	}
	machines, err := p.awaitAll(ctx, Fallback, func(s *pb.InstanceStatus) bool {
		return s.GetInstanceState() == pb.InstanceStatus_instanceRunning
	})
	if err != nil {
		return err
	}
	for _, machine := range machines {
		node := &pb.ExternalGrpcNode{ProviderID: machine.GetId(), Name: "node-" + path.Base(machine.GetId())}
		reply, err := p.client.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: node})
		if err != nil {
			return err
		}
		p.say(shim, "%s has joined %s", node.GetName(), reply.GetNodeGroup().GetId())
	}
	return nil
}

func (p *player) tidyUp(ctx context.Context) error {
	for p.cloud.State(Preferred).Desired > 0 {
		if err := p.nextLoop(ctx); err != nil {
			return err
		}
	}
	for _, group := range []string{Preferred, Fallback} {
		state := p.cloud.State(group)
		p.say(simulator, "%s: desired size %d, %d machines", group, state.Desired, len(state.Working()))
	}
	return nil
}

func (p *player) grow(ctx context.Context, group string) error {
	if err := p.nextLoop(ctx); err != nil {
		return err
	}
	p.say(autoscaler, "has %d pending pods, and asks %s for %d nodes", pods, group, pods)
	if _, err := p.client.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: pods}); err != nil {
		return err
	}
	p.say(simulator, "accepts: the desired size of %s is %d", group, p.cloud.State(group).Desired)
	listing, err := p.client.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: group})
	for _, instance := range listing.GetInstances() {
		p.say(shim, "lists %s as %s", instance.GetId(), instance.GetStatus().GetInstanceState())
	}
	return err
}

// awaitAll loops until the group has instances, and all of them match.
func (p *player) awaitAll(ctx context.Context, group string, match func(*pb.InstanceStatus) bool) ([]*pb.Instance, error) {
	differs := func(instance *pb.Instance) bool { return !match(instance.GetStatus()) }
	for {
		if err := p.nextLoop(ctx); err != nil {
			return nil, err
		}
		listing, err := p.client.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: group})
		if instances := listing.GetInstances(); err != nil || (len(instances) > 0 && !slices.ContainsFunc(instances, differs)) {
			return instances, err
		}
	}
}

func (p *player) nextLoop(ctx context.Context) error {
	if err := wait.Sleep(ctx, loopEvery); err != nil {
		return err
	}
	_, err := p.client.Refresh(ctx, &pb.RefreshRequest{})
	return err
}
