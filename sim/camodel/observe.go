package camodel

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// relistEvery is the age at which the instance cache is refreshed.
const relistEvery = 2 * time.Minute

// group is what the autoscaler knows about a node group.
type group struct {
	id       string
	min, max int
	target   int
	// hasTemplate says that there is a node to simulate a scale-up with.
	hasTemplate bool

	// instances is the cached listing, valid while listed is set.
	instances []*pb.Instance
	listed    bool
	// errored is this loop's instances with an error, and knownErrors has the IDs
	// of the previous loop's.
	errored     []*pb.Instance
	knownErrors map[string]bool
	// unregisteredSince has the loop that first saw each instance without a Node.
	unregisteredSince map[string]time.Time

	census
	request  request
	backoff  backoff
	mismatch mismatch
}

// census sorts a group's Nodes and instances, as of one loop.
type census struct {
	// Each of nodes is ready, starting, unready, or tainted for deletion.
	nodes                    []Node
	ready, starting, unready int
	// Instances with neither a Node nor an error are young, and then overdue.
	young   int
	overdue []*pb.ExternalGrpcNode
}

// upcoming is how many more nodes the target promises.
func (g *group) upcoming() int { return g.target - g.ready - g.unready - len(g.overdue) }

func (a *Autoscaler) group(id string) *group {
	if a.groups[id] == nil {
		a.groups[id] = &group{id: id}
	}
	return a.groups[id]
}

// Relist refreshes the instance cache, as a background timer does in the real
// autoscaler. A listing that fails is cached as an empty group.
func (a *Autoscaler) Relist(ctx context.Context) {
	for _, listed := range a.provider.nodeGroups(ctx) {
		g := a.group(listed.GetId())
		g.instances, _ = a.provider.instances(ctx, g.id)
		g.listed = true
	}
	a.nextRelist = time.Now().Add(relistEvery)
}

// observe reads the groups and takes their census. An error about any one group
// ends the loop for all.
func (a *Autoscaler) observe(ctx context.Context, now time.Time, nodes []Node) ([]*group, error) {
	var groups []*group
	for _, listed := range a.provider.nodeGroups(ctx) {
		g := a.group(listed.GetId())
		g.min, g.max = int(listed.GetMinSize()), int(listed.GetMaxSize())
		groups = append(groups, g)
		// Judged on the previous loop's figures, since this one has none yet.
		if a.scalingUp(g) {
			g.listed = false
		}
	}

	// A group that is not served has nothing upcoming, which closes its request.
	for _, g := range a.groups {
		if !slices.Contains(groups, g) {
			g.request, g.listed = request{}, false
		}
	}

	members := map[string][]Node{}
	registered := map[string]bool{}
	for _, node := range nodes {
		id := a.provider.groupOf(ctx, node.wire())
		if id == "" && node.awaitsGPU() {
			return nil, fmt.Errorf("the Node %s has the GPU label, no GPU and no group, so the cluster's GPUs cannot be counted", node.Name)
		}
		members[id] = append(members[id], node)
		registered[node.ProviderID] = true
	}
	for _, g := range groups {
		sample := slices.ContainsFunc(members[g.id], func(n Node) bool { return n.Ready && !n.Tainted })
		g.hasTemplate = sample || a.provider.hasTemplate(ctx, g.id)
	}
	if err := a.readTargets(ctx, groups); err != nil {
		return nil, err
	}
	for _, g := range groups {
		if g.listed {
			continue
		}
		instances, err := a.provider.instances(ctx, g.id)
		if err != nil {
			return nil, fmt.Errorf("listing the instances of %s: %w", g.id, err)
		}
		g.instances, g.listed = instances, true
	}

	for _, g := range groups {
		g.census = census{nodes: members[g.id]}
		a.countNodes(ctx, now, g)
		a.countInstances(ctx, now, g, registered)
	}
	a.countGroupless(ctx, now, groups, members[""])
	return groups, nil
}

func (a *Autoscaler) readTargets(ctx context.Context, groups []*group) error {
	targets := make([]int, len(groups))
	for i, g := range groups {
		var err error
		if targets[i], err = a.provider.targetSize(ctx, g.id); err != nil {
			return fmt.Errorf("reading the target of %s: %w", g.id, err)
		}
	}
	for i, g := range groups {
		g.target = targets[i]
	}
	return nil
}

func (a *Autoscaler) countNodes(ctx context.Context, now time.Time, g *group) {
	for _, node := range g.nodes {
		switch startup := a.provider.optionsOf(ctx, g.id).startup; {
		case node.Tainted:
		case node.Ready && !node.awaitsGPU():
			g.ready++
		case now.Sub(node.Created) < startup:
			g.starting++
		default:
			g.unready++
		}
	}
}

func (a *Autoscaler) countInstances(ctx context.Context, now time.Time, g *group, registered map[string]bool) {
	g.knownErrors = map[string]bool{}
	for _, instance := range g.errored {
		g.knownErrors[instance.GetId()] = true
	}
	g.errored = nil
	earlier := g.unregisteredSince
	g.unregisteredSince = map[string]time.Time{}

	for _, instance := range g.instances {
		id, state := instance.GetId(), instance.GetStatus().GetInstanceState()
		failed := state != pb.InstanceStatus_unspecified && errorOf(instance).GetErrorCode() != ""
		if failed && state == pb.InstanceStatus_instanceCreating {
			// Even if it has a Node: the autoscaler does not check.
			g.errored = append(g.errored, instance)
		}
		if failed || registered[id] || state == pb.InstanceStatus_instanceDeleting {
			continue
		}
		since, ok := earlier[id]
		if !ok {
			since = now
		}
		g.unregisteredSince[id] = since
		switch node := invent(id, "unregistered"); {
		case a.provider.groupOf(ctx, node) != g.id:
		case now.Sub(since) > a.provider.optionsOf(ctx, g.id).provision:
			g.overdue = append(g.overdue, node)
		default:
			g.young++
		}
	}
}

func errorOf(instance *pb.Instance) *pb.InstanceErrorInfo {
	return instance.GetStatus().GetErrorInfo()
}

// countGroupless takes the worst case. The real autoscaler gives a Node of no group the startup time of the Node
// before it, in a list that has no order.
func (a *Autoscaler) countGroupless(ctx context.Context, now time.Time, groups []*group, nodes []Node) {
	startup := startupTime
	for _, g := range groups {
		if len(g.nodes) > 0 {
			startup = min(startup, a.provider.optionsOf(ctx, g.id).startup)
		}
	}
	a.grouplessUnready = 0
	for _, node := range nodes {
		if !node.Ready && !node.Tainted && now.Sub(node.Created) >= startup {
			a.grouplessUnready++
		}
	}
}

func (a *Autoscaler) health(groups []*group, nodes []Node) mirror.Health {
	health := mirror.Health{Nodes: len(nodes), Unready: a.grouplessUnready}
	for _, g := range groups {
		health.Unready += g.unready
	}
	health.Halted = tooMany(health.Unready, health.Nodes)
	return health
}

// tooMany is the test for an unhealthy group or cluster: over 3, and over 45%.
func tooMany(broken, of int) bool { return broken > 3 && broken*100 > of*45 }
