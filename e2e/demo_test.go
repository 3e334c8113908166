package e2e

import (
	"fmt"
	"path"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// TestTheDemoHoldsOnARealAutoscaler has one do, against the demo's own server and cloud, what the script has just done.
func TestTheDemoHoldsOnARealAutoscaler(t *testing.T) {
	const preferred, fallback, pods = "preferred", "fallback", 2
	cluster.RequireAutoscaler(t)
	c, binary := cluster.Start(t), cluster.BuildShim(t)
	for cloudName, code := range map[string]string{"aws": "InsufficientInstanceCapacity", "azure": "ZonalAllocationFailed"} {
		t.Run(cloudName, func(t *testing.T) {
			c.Reset(t)
			c.Prefer(t, preferred, fallback)
			demo := cluster.StartDemo(t, binary, cloudName)
			conn, err := grpc.NewClient(demo.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			w := &world{
				t: t, cluster: c, leader: replica{shim: demo, conn: conn},
				autoscalerArgs: []string{"--expander=priority", "--scan-interval=" + scenario.Brisk.Scan.String()},
			}

			// The script's own machines get their pods first. The next ones are there before the first loop, which sees them all.
			w.AddPods(pods, "")
			w.joinUntilPlaced(fallback)
			w.AddPods(pods, "")
			w.Start()
			w.joinUntilPlaced(fallback)
			w.awaitLoops(count(w.Events(), camodel.LoopStarted) + 3)

			// It may ask the fallback once more, since an increase first adopts the script's young machines.
			events := slices.DeleteFunc(slices.Clone(w.Events()), func(e camodel.Event) bool { return e.Kind == camodel.Asked && e.Group == fallback })
			var got []string
			for _, event := range events {
				if event.Kind == camodel.Asked || event.Kind == camodel.BackedOff || event.Kind == camodel.LoopAborted {
					got = append(got, event.Group+": "+event.Text)
				}
			}
			if want := []string{preferred + ": 2", preferred + ": " + code}; !slices.Equal(got, want) {
				t.Errorf("the autoscaler's increases and backoffs are %q, want %q", got, want)
			}
			if w.Target(preferred) != 0 || w.Target(fallback) != 2*pods {
				t.Errorf("the targets are %d and %d", w.Target(preferred), w.Target(fallback))
			}
		})
	}
}

// joinUntilPlaced plays the kubelets of a group's running machines, until no pod is pending.
func (w *world) joinUntilPlaced(group string) {
	w.t.Helper()
	client := externalgrpc.NewCloudProviderClient(w.leader.conn)
	w.leader.shim.Await(w.t, func() error {
		listing, err := client.NodeGroupNodes(w.t.Context(), &externalgrpc.NodeGroupNodesRequest{Id: group})
		if err != nil {
			return err
		}
		for _, instance := range listing.GetInstances() {
			name := "node-" + path.Base(instance.GetId())
			if isRunning := instance.GetStatus().GetInstanceState() == externalgrpc.InstanceStatus_instanceRunning; isRunning && !slices.Contains(w.NodeNames(), name) {
				w.AddNode(camodel.Node{Name: name, ProviderID: instance.GetId(), Ready: true})
			}
		}
		if pending := w.Pending(); pending > 0 {
			return fmt.Errorf("%d pods are pending", pending)
		}
		return nil
	})
}
