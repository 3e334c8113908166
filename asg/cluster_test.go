package asg_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// client makes single calls to a whole shim, and fails the test on an error.
type client struct {
	*world
	conn *shimtest.Conn
}

func (w *world) serve() client {
	w.t.Helper()
	c := client{w, shimtest.Start(w.t, w.backend, server.Options{}).Dial()}
	_, err := c.conn.Refresh(w.t.Context(), &pb.RefreshRequest{})
	c.must(err)
	return c
}

func (c client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c client) groups() (ids []string) {
	c.t.Helper()
	reply, err := c.conn.NodeGroups(c.t.Context(), &pb.NodeGroupsRequest{})
	c.must(err)
	for _, g := range reply.GetNodeGroups() {
		ids = append(ids, g.GetId())
	}
	return ids
}

func (c client) target(id string) int {
	c.t.Helper()
	reply, err := c.conn.NodeGroupTargetSize(c.t.Context(), &pb.NodeGroupTargetSizeRequest{Id: id})
	c.must(err)
	return int(reply.GetTargetSize())
}

func (c client) instances(id string) []*pb.Instance {
	c.t.Helper()
	reply, err := c.conn.NodeGroupNodes(c.t.Context(), &pb.NodeGroupNodesRequest{Id: id})
	c.must(err)
	return reply.GetInstances()
}

// placeholders are the listed IDs that belong to no machine.
func (c client) placeholders(id string) (ids []string) {
	c.t.Helper()
	machines := c.State(id).Machines
	for _, instance := range c.instances(id) {
		if !slices.ContainsFunc(machines, func(m sim.Machine) bool { return m.ProviderID == instance.GetId() }) {
			ids = append(ids, instance.GetId())
		}
	}
	return ids
}

func (c client) hasFailure(id string) bool {
	c.t.Helper()
	return slices.ContainsFunc(c.instances(id), func(i *pb.Instance) bool { return i.GetStatus().GetErrorInfo().GetErrorCode() != "" })
}

func (c client) increase(id string, delta int32) error {
	_, err := c.conn.NodeGroupIncreaseSize(c.t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: delta})
	return err
}

// see asks about a machine's real Node, which also shows that the pool is this cluster's.
func (c client) see(m sim.Machine) {
	c.t.Helper()
	_, err := c.conn.NodeGroupForNode(c.t.Context(), &pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{Name: "node", ProviderID: m.ProviderID}})
	c.must(err)
}

// deleteUnregistered names the pool's instances in the way the autoscaler does when they have no Node.
func (c client) deleteUnregistered(instances ...string) error {
	request := &pb.NodeGroupDeleteNodesRequest{Id: pool}
	for _, instance := range instances {
		request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{
			ProviderID: instance, Name: instance,
			Annotations: map[string]string{"k8s.io/cluster-autoscaler/fake-node-reason": "unregistered"},
		})
	}
	_, err := c.conn.NodeGroupDeleteNodes(c.t.Context(), request)
	return err
}

func (c client) node(id string) *corev1.Node {
	c.t.Helper()
	reply, err := c.conn.NodeGroupTemplateNodeInfo(c.t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: id})
	c.must(err)
	var node corev1.Node
	c.must(node.Unmarshal(reply.GetNodeBytes()))
	return &node
}

// cluster is the model of the autoscaler in front of a whole shim. Every machine
// becomes a Node as soon as it runs.
type cluster struct {
	client
	camodel.Cluster
	autoscaler *camodel.Autoscaler
	priority   []string

	mu     sync.Mutex
	events []camodel.Event
}

// startCluster prefers the groups in the order given.
func (w *world) startCluster(priority ...string) *cluster {
	c := &cluster{client: w.serve(), priority: priority}
	c.autoscaler = camodel.New(c.conn, &c.Cluster, camodel.Config{
		Priority: priority, UnneededTime: 24 * time.Hour,
		OnEvent: func(event camodel.Event) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.events = append(c.events, event)
		},
	})
	c.register()
	ctx, stop := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.autoscaler.Run(ctx) })
	w.t.Cleanup(func() {
		stop()
		running.Wait()
		c.autoscaler.Stop()
	})
	return c
}

func (c *cluster) register() {
	for _, group := range c.priority {
		for _, m := range c.State(group).Working() {
			name := m.ProviderID[strings.LastIndex(m.ProviderID, "/")+1:]
			c.AddNode(camodel.Node{Name: name, ProviderID: m.ProviderID, Pool: group, Ready: true})
		}
	}
}

// pass lets time go by, and fails the test if a loop was aborted.
func (c *cluster) pass(d time.Duration) {
	c.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second) {
		c.register()
	}
	if aborted := c.saw(camodel.LoopAborted, ""); len(aborted) > 0 {
		c.t.Fatalf("loops were aborted: %v", aborted)
	}
}

// saw returns the events of a kind, in one group or in any.
func (c *cluster) saw(kind camodel.Kind, group string) []camodel.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.events), func(e camodel.Event) bool {
		return e.Kind != kind || group != "" && e.Group != group
	})
}

// wantSize checks the cloud's size, and that no machine has been ended.
func (w *world) wantSize(group string, desired, machines int) {
	w.t.Helper()
	state := w.State(group)
	if state.Desired != desired || len(state.Machines) != machines || len(state.Working()) != machines {
		w.t.Errorf("%s has the size %d, and %d of its %d machines work; want %d, and all of %d",
			group, state.Desired, len(state.Working()), len(state.Machines), desired, machines)
	}
}
