package e2e

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func TestGrowthFromZeroWithoutTags(t *testing.T) {
	cluster.RequireAutoscaler(t)
	shim := cluster.BuildShim(t)
	clusters := newPool(t)
	defer clusters.wait()
	selectsTeam := corev1.PodSpec{NodeSelector: map[string]string{"team": "ml"}}
	wantSize := func(t *testing.T, cloud rig.Rig, group string, want int) {
		t.Helper()
		if got := cloud.State(group).Desired; got != want {
			t.Errorf("%s has the size %d, want %d", group, got, want)
		}
	}

	for _, cloudName := range rig.Clouds {
		clusters.run("a learned label on "+cloudName, func(t *testing.T, c *cluster.Cluster) {
			cloud, err := rig.New(cloudName)
			must(t, err)
			afterOneNode(t, c, shim, cloud).watchPod(selectsTeam, nil)
			wantSize(t, cloud, scenario.First, 1)
		})
	}

	clusters.run("learned memory", func(t *testing.T, c *cluster.Cluster) {
		cloud := rig.NewAWS()
		cloud.AddTemplateVersion("large", awssim.Machine{InstanceType: "m5.xlarge", Image: awssim.LinuxImage})
		cloud.AddGroupWith(sim.GroupSpec{Name: scenario.Second, Max: 10}, func(group *awssim.Settings) { group.Template.Name = "large" })
		afterOneNode(t, c, shim, cloud).watchPod(corev1.PodSpec{}, corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("7500Mi")})
		wantSize(t, cloud, scenario.First, 0)
		wantSize(t, cloud, scenario.Second, 1)
	})

	clusters.run("a label in the user data", func(t *testing.T, c *cluster.Cluster) {
		cloud := rig.NewAWS()
		cloud.AddTemplateVersion("own", awssim.Machine{
			InstanceType: "m5.large", Image: awssim.LinuxImage, UserData: "#!/bin/sh\n/etc/eks/bootstrap.sh prod --kubelet-extra-args --node-labels=team=ml\n",
		})
		cloud.AddGroupWith(sim.GroupSpec{Name: scenario.First, Max: 10}, func(group *awssim.Settings) { group.Template.Name = "own" })
		newWorld(t, c, shim, cloud, patient, false).watchPod(selectsTeam, nil)
		wantSize(t, cloud, scenario.First, 1)
	})
}

// afterOneNode returns a world in which First has had a Node and is empty again, and whose pod has gone with its files.
func afterOneNode(t *testing.T, c *cluster.Cluster, shim string, cloud rig.Rig) *world {
	cloud.AddGroup(sim.GroupSpec{Name: scenario.First, Max: 10, Running: 1})
	w := newWorld(t, c, shim, cloud, patient, false, "--kubeconfig="+notesAccount(t, c), "--state-configmap="+notesName)
	size := corev1.ResourceList{"cpu": resource.MustParse("1930m"), "memory": resource.MustParse("7100Mi"), "pods": resource.MustParse("29")}
	w.create("/api/v1/nodes", &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "first", Labels: map[string]string{"team": "ml"}},
		Spec:       corev1.NodeSpec{ProviderID: cloud.State(scenario.First).Machines[0].ProviderID},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	})
	w.Start()
	w.leader.shim.Await(t, func() error {
		var notes corev1.ConfigMap
		_ = c.Do(http.MethodGet, notesPath, nil, &notes) // There may be none yet.
		for _, value := range notes.Data {
			if strings.Contains(value, `"team":"ml"`) {
				return nil
			}
		}
		return errors.New("the ConfigMap lacks the label")
	})
	w.KillAutoscaler()
	w.KillShim()
	cloud.SetDesired(scenario.First, 0)
	w.RemoveNode("first")
	w.shimEnv = append(w.shimEnv, "XDG_STATE_HOME="+t.TempDir())
	return w
}
