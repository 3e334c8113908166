package doctor

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// oneNode is a cluster with a Node on that machine, a DRA driver and a strict CSI driver.
type oneNode string

func (providerID oneNode) Watch(_ context.Context, m *mirror.Mirror) {
	m.SetNode(mirror.TrimNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{"team": "ml", "tier": "gold"}},
		Spec:       corev1.NodeSpec{ProviderID: string(providerID)},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("7000Mi")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}))
	m.SetSlice(mirror.Slice{Name: "slice", Node: "node", Driver: "gpu.nvidia.com"})
	m.SetVolumeDriver(mirror.VolumeDriver{Name: "ebs.csi.aws.com", IsStrict: true})
	m.SetLoaded()
}

func TestATemplateShowsItsOriginsFromAnyPlaceThatKnowsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := rig.NewAWS()
		cloud.AddGroup(sim.GroupSpec{Name: "a", Max: 5, Running: 1, Labels: map[string]string{"tier": "silver"}})
		backend, err := cloud.Backend(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		cluster, store, folder := oneNode(cloud.State("a").Machines[0].ProviderID), &sim.Store{}, t.TempDir()
		shim := shimtest.Start(t, backend, server.Options{Cluster: cluster, Store: store.Client(), StateDir: folder, ReadOnly: true})
		time.Sleep(time.Minute)
		client := debug.NewDebugClient(shim.Dial().GRPC)
		writes := store.Writes()

		for name, options := range map[string]Options{
			"the cluster":   {Cluster: cluster},
			"the ConfigMap": {Store: store.Client()},
			"the files":     {StateDir: folder},
			"the server": {Server: func(ctx context.Context, group string) (*debug.StatusResponse, error) {
				return client.Status(ctx, &debug.StatusRequest{Id: group})
			}},
		} {
			wanted := []string{"team=ml (learned)", "memory=7000Mi (learned)", "tier=silver (tagged)", "os=linux (predicted)", `Nodes have the value "gold"`}
			if options.Cluster != nil {
				wanted = append(wanted, "DRA resource claim", "preventPodSchedulingIfMissing")
			}
			text := Examine(t.Context(), backend, options).String()
			for _, want := range wanted {
				if !strings.Contains(text, want) {
					t.Errorf("from %s, %q is not in:\n%s", name, want, text)
				}
			}
		}
		if store.Writes() != writes {
			t.Error("doctor wrote to the ConfigMap")
		}
		if text := Examine(t.Context(), backend, Options{}).String(); strings.Contains(text, "set the tag") {
			t.Errorf("it asks for a tag that the first Node makes needless:\n%s", text)
		}
	})
}
