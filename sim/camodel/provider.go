package camodel

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

const (
	// inventedAnnotation marks a Node made up for an instance that has none.
	inventedAnnotation = "k8s.io/cluster-autoscaler/fake-node-reason"
	// startupTime is how long a NotReady Node counts as still starting.
	startupTime = 15 * time.Minute
	// unreadyTime is how long an unready Node must be empty to be removed.
	unreadyTime = 20 * time.Minute
)

// provider makes the RPCs and reports them. Its caches last from one Refresh to
// the next, and belong to the loop's goroutine.
type provider struct {
	client pb.CloudProviderClient
	config Config

	groups  []*pb.NodeGroup
	owners  map[nodeKey]string
	options map[string]options

	// reporting keeps OnCall and OnEvent from overlapping.
	reporting sync.Mutex
}

type nodeKey struct{ name, providerID string }

// options are the timers that apply to one group.
type options struct {
	provision, startup, unneeded, unready time.Duration
}

func newProvider(client pb.CloudProviderClient, config Config) *provider {
	return &provider{client: client, config: config, owners: map[nodeKey]string{}, options: map[string]options{}}
}

func call[Req, Resp proto.Message](ctx context.Context, p *provider, rpc func(context.Context, Req, ...grpc.CallOption) (Resp, error), req Req) (Resp, error) {
	ctx, cancel := context.WithTimeout(ctx, p.config.CallTimeout)
	defer cancel()
	started := time.Now()
	resp, err := rpc(ctx, req)
	if p.config.OnCall != nil {
		record := Call{Started: started, Ended: time.Now(), Request: req, Err: err}
		if err == nil {
			record.Response = resp
		}
		p.reporting.Lock()
		defer p.reporting.Unlock()
		p.config.OnCall(record)
	}
	return resp, err
}

func (p *provider) emit(event Event) {
	if p.config.OnEvent == nil {
		return
	}
	event.At = time.Now()
	p.reporting.Lock()
	defer p.reporting.Unlock()
	p.config.OnEvent(event)
}

func (p *provider) refresh(ctx context.Context) error {
	p.groups = nil
	clear(p.owners)
	clear(p.options)
	_, err := call(ctx, p, p.client.Refresh, &pb.RefreshRequest{})
	return err
}

// nodeGroups reads an error as "no groups".
func (p *provider) nodeGroups(ctx context.Context) []*pb.NodeGroup {
	if p.groups == nil {
		resp, _ := call(ctx, p, p.client.NodeGroups, &pb.NodeGroupsRequest{})
		p.groups = resp.GetNodeGroups()
	}
	return p.groups
}

// groupOf returns the ID of a node's group. No group and an error both give the
// empty string, which is not cached.
func (p *provider) groupOf(ctx context.Context, node *pb.ExternalGrpcNode) string {
	key := nodeKey{node.GetName(), node.GetProviderID()}
	if p.owners[key] == "" {
		resp, _ := call(ctx, p, p.client.NodeGroupForNode, &pb.NodeGroupForNodeRequest{Node: node})
		p.owners[key] = resp.GetNodeGroup().GetId()
	}
	return p.owners[key]
}

// optionsOf asks once after each reading of the target, where the real client asks for
// every node.
func (p *provider) optionsOf(ctx context.Context, id string) options {
	if cached, ok := p.options[id]; ok {
		return cached
	}
	opts := options{p.config.ProvisionTime, startupTime, p.config.UnneededTime, unreadyTime}
	resp, _ := call(ctx, p, p.client.NodeGroupGetOptions, &pb.NodeGroupAutoscalingOptionsRequest{
		Id: id,
		Defaults: &pb.NodeGroupAutoscalingOptions{
			ScaleDownUtilizationThreshold:    0.5,
			ScaleDownGpuUtilizationThreshold: 0.5,
			MaxNodeProvisionDuration:         durationpb.New(opts.provision),
			ScaleDownUnneededDuration:        durationpb.New(opts.unneeded),
			ScaleDownUnreadyDuration:         durationpb.New(opts.unready),
		},
	})
	if own := resp.GetNodeGroupAutoscalingOptions(); own != nil {
		// The startup time is not on the wire, so any reply leaves it at zero.
		opts = options{
			provision: own.GetMaxNodeProvisionDuration().AsDuration(),
			unneeded:  own.GetScaleDownUnneededDuration().AsDuration(),
			unready:   own.GetScaleDownUnreadyDuration().AsDuration(),
		}
	}
	p.options[id] = opts
	return opts
}

func (p *provider) hasTemplate(ctx context.Context, id string) bool {
	resp, _ := call(ctx, p, p.client.NodeGroupTemplateNodeInfo, &pb.NodeGroupTemplateNodeInfoRequest{Id: id})
	return len(resp.GetNodeBytes()) > 0
}

func (p *provider) targetSize(ctx context.Context, id string) (int, error) {
	delete(p.options, id)
	resp, err := call(ctx, p, p.client.NodeGroupTargetSize, &pb.NodeGroupTargetSizeRequest{Id: id})
	return int(resp.GetTargetSize()), err
}

func (p *provider) instances(ctx context.Context, id string) ([]*pb.Instance, error) {
	resp, err := call(ctx, p, p.client.NodeGroupNodes, &pb.NodeGroupNodesRequest{Id: id})
	return resp.GetInstances(), err
}

func (p *provider) increase(ctx context.Context, id string, by int) error {
	_, err := call(ctx, p, p.client.NodeGroupIncreaseSize, &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: int32(by)})
	return err
}

func (p *provider) decrease(ctx context.Context, id string, by int) error {
	_, err := call(ctx, p, p.client.NodeGroupDecreaseTargetSize, &pb.NodeGroupDecreaseTargetSizeRequest{Id: id, Delta: int32(-by)})
	return err
}

func (p *provider) deleteNodes(ctx context.Context, id string, nodes ...*pb.ExternalGrpcNode) error {
	_, err := call(ctx, p, p.client.NodeGroupDeleteNodes, &pb.NodeGroupDeleteNodesRequest{Id: id, Nodes: nodes})
	return err
}

func (n Node) wire() *pb.ExternalGrpcNode {
	labels := map[string]string{"kubernetes.io/hostname": n.Name}
	if n.GPULabel != "" {
		labels[n.GPULabel] = "gpu"
	}
	return &pb.ExternalGrpcNode{Name: n.Name, ProviderID: n.ProviderID, Labels: labels}
}

func invent(id, reason string) *pb.ExternalGrpcNode {
	return &pb.ExternalGrpcNode{Name: id, ProviderID: id, Annotations: map[string]string{inventedAnnotation: reason}}
}
